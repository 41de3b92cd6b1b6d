package protocol

import (
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// SkimRequest names the worker's part, out of so many parts.
type SkimRequest struct{ Part, Parts int }

// SkimReply has what the worker found in each file, in a form that only the workers' store reads.
type SkimReply struct{ Files map[string][]byte }

// OpenRequest tells a worker what the others have found.
type OpenRequest struct {
	// Skimmed has the Files of every SkimReply from the workers that see the same files.
	Skimmed map[string][]byte
	// ChecksumOnly leaves Sets out of the reply, because another worker sends the same.
	ChecksumOnly bool
}

// OpenReply describes the sets as one worker sees them, or says why it cannot.
// The error is no Failure, so that the coordinator can tell whether all workers have it.
type OpenReply struct {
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
	// Sparse says that the features are in layout.SparseColumn.
	Sparse bool
	// Unweighted says that this validation set lacks the job's weights.
	Unweighted bool
	// TextPerRow is the mean number of bytes in the text columns that the job reads.
	TextPerRow int64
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
