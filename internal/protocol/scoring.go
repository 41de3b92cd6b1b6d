package protocol

import (
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/parts"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// ScoreRequest gives a worker its share of a prediction.
type ScoreRequest struct {
	Job     job.PredictJob
	Model   []byte
	Threads int
	Share   partition.Share
	// Keep gives the type that each copied column is to have.
	Keep []layout.Type
	// Columns has the column of each feature, or is nil if they have the features' names.
	Columns []string
	// Direct says that Deliver follows at once, so the scores need not wait on disk.
	Direct bool
}

// DeliverRequest is the request of Deliver.
type DeliverRequest struct{}

// DeliverReply is the next part of an Arrow IPC stream. The last has no Data, and has Unseen.
type DeliverReply struct {
	Data []byte
	// Unseen counts, by column, the values of categories that the model does not know.
	Unseen map[string]int64
}

// CheckFolderRequest names the folder that WriteParts is to fill.
type CheckFolderRequest struct {
	Target parts.Target
	// Host is how the worker is to name its machine in a refusal.
	Host string
}

// WritePartsRequest gives a worker some parts. The Share of Scoring has their rows, one part after the other.
type WritePartsRequest struct {
	Scoring ScoreRequest
	Parts   []parts.Part
}

// WritePartsReply has those parts, as they are written.
type WritePartsReply struct{ Parts []parts.Part }
