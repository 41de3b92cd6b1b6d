package protocol

import (
	"encoding/gob"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

func init() { gob.Register(KeptFiles{}) }

// Pins stands for the files that each set had at one moment, in a form that only the workers' store reads.
// The pin of a set without files is empty. If no set has a pin, Pins is nil.
type Pins [][]byte

// KeptFiles is what the driver keeps of the files on one disk, so that all attempts read the same.
// The coordinator sends it twice, once with each part, as soon as it knows that.
type KeptFiles struct {
	// Disk is the HostIndex if data is local, and otherwise 0.
	Disk int
	Pins Pins
	// Marks has a hash of each Partition of each set that has a pin.
	Marks [][]uint64
}

// ListRequest has a worker list the files, unless it has done so before.
type ListRequest struct {
	// Worker is how it is to name itself in a warning about a read.
	Worker job.Placement
	// Recall, if set, has it keep to these files instead.
	Recall Pins
	// Resumed is as in table.Choice.
	Resumed map[string]string
	// SendPins asks for Pins in the reply. A list may be long, so most workers send only its checksum.
	SendPins bool
}

// ListReply describes the list that a worker keeps to, or says why it has none. As in OpenReply, that is no Failure.
type ListReply struct {
	Pins Pins
	// Checksum is the same for workers with the same Pins. Files is the number of files that the worker has listed.
	Checksum string
	Files    int
	Err      *job.Error
	// Missing says that the file which Err names is not there.
	Missing bool
}

// SkimRequest names the worker's part, out of so many parts.
type SkimRequest struct{ Part, Parts int }

// SkimReply has what the worker found in each file, in a form that only the workers' store reads.
type SkimReply struct{ Files map[string][]byte }

// OpenRequest tells a worker what the others have found.
type OpenRequest struct {
	// Skimmed has the Files of every SkimReply from the workers that see the same files.
	Skimmed map[string][]byte
	// Counts has those of their CountReply.
	Counts Counts
	// ChecksumOnly leaves Sets out of the reply, because another worker sends the same.
	ChecksumOnly bool
}

// OpenReply describes the sets as one worker sees them, or says why it cannot.
// The error is no Failure, so that the coordinator can tell whether all workers have it.
type OpenReply struct {
	// Sets ends with the rows that Input.ValidWhere takes from the first, if it is set.
	Sets []Listing
	// Checksum is the same for workers whose Sets have the same Partitions.
	Checksum string
	Err      *job.Error
}

// Listing is the partitions and columns of one set.
type Listing struct {
	Partitions []Partition
	Layout     layout.Layout
	// TextBytes is about how much text each column has in all partitions, as far as they tell.
	TextBytes map[string]int64
	// Files has, for each partition, a path that is the same for all ways to its file, or "" if it is no file.
	Files []string
	// Origins has an entry for each path. It is nil for a frame.
	Origins []table.Origin
}

// Partition identifies one file or frame.
type Partition struct {
	Name, Digest string
	Rows         int64
}

// CensusRequest names the rows to look at, and the column that tells queries apart.
type CensusRequest struct {
	Set    int
	Share  partition.Share
	Column string
}

// Queries lists queries. It converts to and from dmatrix.Queries, which describes the fields.
type Queries struct {
	Keys               signature.Categories
	Sizes, First, Last []int64
}

// Assignment is a worker's rows of one set.
type Assignment struct {
	Share partition.Share
	// Queries, in a job with a group column, selects rows from Share.
	Queries Queries
	// First is the place of the first row in the whole set.
	First int64
	// Stripes, if set, says that the rows are not consecutive in the whole set, and lists the runs that are.
	Stripes []Stripe
	// Sparse says that the features are in layout.SparseColumn.
	Sparse bool
	// Unweighted says that this validation set lacks the job's weights.
	Unweighted bool
	// TextPerRow is the mean number of bytes in the text columns that the job reads.
	TextPerRow int64
}

// Stripe is consecutive rows of a set.
type Stripe struct{ First, Rows int64 }

// Hashes returns the number of each row, which follows from its place in the whole set.
func (a Assignment) Hashes() rowhash.Hashes {
	if a.Stripes == nil {
		return rowhash.Range(a.First, int(a.Rows()))
	}
	hashes := make(rowhash.Hashes, 0, a.Rows())
	for _, stripe := range a.Stripes {
		hashes = append(hashes, rowhash.Range(stripe.First, int(stripe.Rows))...)
	}
	return hashes
}

// Rows returns the number of rows.
func (a Assignment) Rows() int64 {
	if len(a.Queries.Sizes) == 0 {
		return a.Share.Rows()
	}
	var rows int64
	for _, size := range a.Queries.Sizes {
		rows += size
	}
	return rows
}
