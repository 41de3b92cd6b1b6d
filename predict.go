package xgbrun

import (
	"context"
	"os"

	"github.com/xgbrun/xgbrun/internal/driver"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/output"
	"github.com/xgbrun/xgbrun/internal/wire"
)

// PredictResult is what Predict gives.
type PredictResult struct {
	Summary Summary
}

// Predict scores data and writes the results, in the order of the input. After a loss it starts over.
func Predict(ctx context.Context, j PredictJob, options ...Option) (*PredictResult, error) {
	config, err := configure(j.Cluster, options)
	var done wire.Done
	if err == nil {
		done, err = predict(ctx, j, config)
	}
	if err := finish(config, done.Summary, err); err != nil {
		return nil, err
	}
	return &PredictResult{Summary: done.Summary}, nil
}

func predict(ctx context.Context, j PredictJob, config driver.Config) (done wire.Done, err error) {
	if j.Model == "" || j.Out == "" {
		return done, fault.Input("--model and --out must each name a file")
	}
	if err := checkExtension(j.Out, ".parquet", ".arrow", ".csv"); err != nil {
		return done, err
	}
	if j.Data, err = resolve(j.Data, "--data", config.Cluster); err != nil {
		return done, err
	}
	if old, err := os.Stat(j.Out); err == nil {
		for _, path := range j.Data.Paths {
			if input, err := os.Stat(path); err == nil && os.SameFile(old, input) {
				return done, fault.File(j.Out, "", "the output would replace the input")
			}
		}
	}
	j.Cluster = Cluster{}
	task := wire.Predict{Job: j}
	if task.Model, err = readModel(j.Model); err != nil {
		return done, err
	}
	out, err := output.Create(j.Out)
	if err != nil {
		return done, err
	}
	defer out.Discard()
	config.Task = func() (any, int, error) { return task, 0, out.Rewind() }
	config.Chunk = out.Append
	if done, err = driver.Run(ctx, config); err != nil {
		return done, err
	}
	return done, out.Commit()
}
