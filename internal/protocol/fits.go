package protocol

import (
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/schedule"
	"github.com/xgbrun/xgbrun/job"
)

// StageRequest is the request of Stage.
type StageRequest struct{ Model []byte }

// StartRequest describes a fit.
type StartRequest struct {
	// Params includes those that a staged model stores.
	Params params.Values
	// BaseScore has the workers estimate the base score, and ExactGradients has them compute the gradients.
	// Otherwise that is left to the library.
	BaseScore, ExactGradients bool
	// Tallied names the metrics to tally in each round.
	Tallied []string
	// These are as in job.Job.
	CustomObjective string
	CustomMetrics   []string
	TrainMetrics    bool
	// Hooks says which of the custom code is the driver's.
	Hooks Hooks
	// Schedule multiplies eta. Its first round is the one after the InitialRounds, which the job's initial model has.
	Schedule      schedule.Schedule
	InitialRounds int
	// FeatureWeights, if set, has one for each feature. Matrices with twins take none.
	FeatureWeights []float32
}

// BoostRequest is the request of Boost.
type BoostRequest struct {
	// Changes has the parameters that change from this round on.
	Changes map[string]string
}

// BoostReply has an entry for each validation set, and then one for the training set if the fit has TrainMetrics.
type BoostReply struct{ Sets []Evaluation }

// Evaluation is how a round did on a worker's rows of one set.
type Evaluation struct {
	// Tallies has one for each of StartRequest.Tallied.
	Tallies []metric.Tally
	// Sums has those of each custom metric, unless the worker has no rows of the set.
	Sums [][]float64
	// Rows is for a hook's metric of the whole set.
	Rows ScoredRows
}

// SortedRequest asks for up to so many further Rows.
type SortedRequest struct {
	// Start has the worker first sort its rows of a Set, which is a place in BoostReply.Sets, by an Output of the latest round.
	Start       bool
	Set, Output int
	Rows        int
}

// SortedReply is a metric.Scored.
type SortedReply struct{ Scores, Labels, Weights Floats }

// SaveRequest asks for the rounds from one on. They count from 0, and include those of an initial model.
type SaveRequest struct {
	From int
	// Send asks for their bytes, besides the hash of those.
	Send bool
	// Weights asks for the weights of all trees in the model.
	Weights bool
}

// SaveReply has at least one of the rounds, and as many more as make a piece of a handy size.
type SaveReply struct {
	// Model has only those Rounds.
	Model   []byte
	Rounds  int
	Hash    [32]byte
	Weights Floats
	// Repeated counts the bytes that the library had to save besides the trees of those rounds, and would save again for others.
	Repeated int
}

// MeasureRequest is the request of Measure.
type MeasureRequest struct {
	// Release frees the booster and the matrices, to make room for finishing the model.
	Release bool
}

// MeasureReply is the reply to Measure.
type MeasureReply struct{ Usage job.Usage }
