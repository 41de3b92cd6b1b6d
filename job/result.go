package job

import "github.com/apache/arrow-go/v18/arrow"

// Result is what training gives. A Rank other than the first gets only the Summary.
type Result struct {
	// Model is a stock XGBoost model: in JSON if Job.Model ends in .json, and otherwise in UBJSON.
	Model   []byte  `json:"-"`
	Summary Summary `json:"summary"`
	// History has the metrics of each round, those after the best included.
	History []Metrics `json:"history,omitempty"`
}

// PredictResult is what scoring gives.
type PredictResult struct {
	// Batches is set if the job names no Out. It has one batch for each partition
	// of the input, with the same rows in the same order. They are in Go's
	// memory, so releasing them is optional.
	Batches []arrow.RecordBatch `json:"-"`
	Summary Summary             `json:"summary"`
}
