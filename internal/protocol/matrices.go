package protocol

import (
	"github.com/xgbrun/xgbrun/internal/train/cuts"
	"github.com/xgbrun/xgbrun/internal/train/densify"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

// SurveyRequest asks for the optional parts of a survey.
type SurveyRequest struct {
	// Profiles asks for those that serve to cut each feature into MaxBin bins.
	Profiles bool
	MaxBin   int
	// Labels asks for the labels and weights of the validation sets.
	Labels bool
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
	Unseen  map[string]int64
	Labels  []Floats
	Weights Floats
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
	// Ticket is nil for a lone worker.
	Ticket *Ticket
	// MaxBin is the most bins of a feature. Edges has those bins, or is nil if the library is to sketch.
	MaxBin int
	Edges  [][]float32
	// Twins has the features to give twice. The models that the worker loads and saves have them too.
	Twins densify.Plan
	// Reorder lets the worker change the order of its training rows.
	Reorder bool
	// Fits has the parameters of each fit that will follow. The worker leaves memory for the largest.
	Fits []params.Values
	// BaseScores asks for the base score of each fit that has none, while the labels are still at hand.
	BaseScores bool
	// CustomObjective and CustomMetrics are as in job.Job. Their code needs a copy of the labels.
	CustomObjective string
	CustomMetrics   []string
}

// BuildReply is the reply to Build.
type BuildReply struct {
	Storage job.Storage
	// BaseScores has the parameter base_score for each fit. It is empty where the library is to choose.
	BaseScores []string
}

// StartRequest describes a fit.
type StartRequest struct {
	// Params has only the metrics that the library is to compute.
	Params params.Values
	// Model, if set, is the one to add to.
	Model []byte
}

// BoostRequest asks for the optional parts of a round's reply.
type BoostRequest struct{ Metrics, Scores bool }

// BoostReply has an entry for each validation set.
type BoostReply struct{ Sets []Evaluation }

// Evaluation is how a round did on one validation set.
type Evaluation struct {
	// Metrics has those of the library, which are over the rows of all workers.
	Metrics []Metric
	// Scores has the predictions for this worker's rows.
	Scores Floats
	// Sums has those of each custom metric, unless the worker has no rows of the set.
	Sums [][]float64
}

// Metric is the value of one of the library's metrics.
type Metric struct {
	Name  string
	Value float64
}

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
