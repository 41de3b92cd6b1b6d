package protocol

import (
	"github.com/xgbrun/xgbrun/internal/train/cuts"
	"github.com/xgbrun/xgbrun/internal/train/densify"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

// ChooseSlotRequest names one of the ScanRequest's Slots. They count from 0.
type ChooseSlotRequest struct {
	Slot int
	// Empty frees what it holds, to make room for a Build.
	Empty bool
}

// CountClassesRequest is the request of CountClasses.
type CountClassesRequest struct{}

// CountClassesReply counts a worker's training rows in each class, up to the last that it has.
type CountClassesReply struct{ Counts []int64 }

// SurveyRequest asks for the optional parts of a survey.
type SurveyRequest struct {
	// Profiles asks for those that serve to cut each feature into MaxBin bins.
	Profiles bool
	MaxBin   int
	// ClassWeights, if set, has one for each class. They weight the training rows in the bins and in the fits on the next Build.
	ClassWeights []float64
}

// SurveyReply describes a worker's encoded rows.
type SurveyReply struct {
	// Profiles has an entry for each feature of the training set.
	Profiles []cuts.Profile
	Sets     []SetStats
}

// SetStats describes a worker's rows of one set.
type SetStats struct {
	// Fingerprints has an entry for each of Roles.Columns, and then one for the queries.
	Fingerprints []uint64
	// Missing counts the missing values of each feature.
	Missing []int64
	// Unseen counts, by column, the values of categories that the training rows lack.
	Unseen map[string]int64
}

// DrawRequest gives a sampling rate for each feature from First on.
type DrawRequest struct {
	First int
	Rates []float64
}

// DrawReply has the sampled values of each feature that was asked for.
type DrawReply struct{ Values []Floats }

// BuildRequest describes the matrices to make.
type BuildRequest struct {
	// Ticket is nil for a lone worker, and for one that is in the ring already.
	Ticket *Ticket
	// MaxBin is the most bins of a feature. Edges has those bins, or is nil if the library is to sketch.
	MaxBin int
	Edges  [][]float32
	// Twins has the features to give twice. The models that the worker loads and saves have them too.
	Twins densify.Plan
	// Reorder lets the worker change the order of its training rows.
	Reorder bool
	// KeepFrames says that a function follows, which may read its share again.
	KeepFrames bool
	// Fits has the parameters of each fit that will follow. The worker leaves memory for the largest.
	Fits []params.Values
}

// BuildReply is the reply to Build.
type BuildReply struct{ Storage job.Storage }
