package protocol

import (
	"github.com/xgbrun/xgbrun/internal/train/evaluation"
	"github.com/xgbrun/xgbrun/internal/train/exact"
)

// HoldSlackPercent is how far garbage may grow the memory of a worker that holds rows.
const HoldSlackPercent = 30

// HoldRequest gives a worker its rows of an evaluation.
type HoldRequest struct {
	Spec evaluation.Spec
	// Scorings says how each model gives its margins. The first keeps all columns with a role, and the second only any group.
	// Their Share and Threads are left out.
	Scorings []ScoreRequest
	Rows     Assignment
	// FirstQuery counts the queries before the worker's, and AllRows the rows of the whole set.
	FirstQuery, AllRows int64
	Threads             int
}

// HoldReply describes what the worker now holds.
type HoldReply struct {
	Contents evaluation.Contents
	// Negative is the value that the label has besides the positive one, if that was to be found.
	Negative string
	// Unseen has that of a DeliverReply for each model.
	Unseen []map[string]int64
}

// SumsReply has an entry for each part that was asked for.
type SumsReply struct{ Parts []evaluation.PartSums }

// SortedPartsReply is a metric.Scored.
type SortedPartsReply struct {
	Scores, Labels, Weights Floats
	Parts                   []uint16
}

// ExplainRequest asks for the SHAP values of those rows of a share that are in the job's sample.
type ExplainRequest struct {
	Scoring ScoreRequest
	// First is the number of the share's first row, among AllRows.
	First, AllRows int64
	Seed           int64
}

// ExplainReply has, for each feature, the sum of its absolute SHAP values over some Rows and all outputs.
type ExplainReply struct {
	Features []string
	Sums     []exact.Sum
	Rows     int64
	// Refusal says why the model has none.
	Refusal string
}
