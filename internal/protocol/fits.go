package protocol

import (
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

// StartRequest describes a fit.
type StartRequest struct {
	// Params includes those that Model stores.
	Params params.Values
	// Model, if set, is the one to add to.
	Model []byte
	// BaseScore has the workers estimate the base score, and ExactGradients has them compute the gradients.
	// Otherwise that is left to the library.
	BaseScore, ExactGradients bool
	// Tallied names the metrics to tally in each round.
	Tallied []string
	// CustomObjective and CustomMetrics are as in job.Job.
	CustomObjective string
	CustomMetrics   []string
}

// BoostRequest is the request of Boost.
type BoostRequest struct{}

// BoostReply has an entry for each validation set.
type BoostReply struct{ Sets []Evaluation }

// Evaluation is how a round did on a worker's rows of one validation set.
type Evaluation struct {
	// Tallies has one for each of StartRequest.Tallied.
	Tallies []metric.Tally
	// Sums has those of each custom metric, unless the worker has no rows of the set.
	Sums [][]float64
}

// SortedRequest asks for up to so many further Rows.
type SortedRequest struct {
	// Start has the worker first sort its rows of a validation Set by an Output of the latest round.
	Start       bool
	Set, Output int
	Rows        int
}

// SortedReply is a metric.Scored.
type SortedReply struct{ Scores, Labels, Weights Floats }

// SaveRequest is the request of Save.
type SaveRequest struct {
	// Send asks for the model's bytes, besides their hash.
	Send bool
	// Release frees the booster and the matrices, to make room for finishing the model.
	Release bool
}

// SaveReply is the reply to Save.
type SaveReply struct {
	Hash  [32]byte
	Usage job.Usage
	Model []byte
}
