// Package resident lets the plugin score in its own process, if the program has a worker's code. The plugin builds
// without cgo, so it cannot import that code.
package resident

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/job"
)

// Scorer keeps one model loaded. It is safe for concurrent use.
type Scorer interface {
	// Score writes the results for a job's readers, as at least one batch. A job without ModelBytes uses the latest model.
	Score(ctx context.Context, j job.PredictJob, write func(arrow.RecordBatch) error, warn func(string)) error
}

// Own is this program's Scorer. It is nil unless the program imports package worker, which sets it.
var Own Scorer
