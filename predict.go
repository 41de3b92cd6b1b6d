package xgbrun

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/xgbrun/xgbrun/internal/data/frames"
	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/storage"
)

// Predict scores data on workers, and writes or returns the results in the order
// of the input. After a loss it starts over. To score in the caller's own process, see package model.
func Predict(ctx context.Context, j PredictJob, options ...Option) (*PredictResult, error) {
	r, err := start(j.Cluster, options)
	result := &PredictResult{}
	if err == nil {
		err = r.predict(ctx, j, result)
	}
	if err := r.finish(result.Summary, err); err != nil {
		return nil, err
	}
	return result, nil
}

func (r *run) predict(ctx context.Context, j PredictJob, result *PredictResult) error {
	var err error
	j.Text, err = r.setInput(inputOf(j))
	if err := fault.All(checkPredictJob(j), err); err != nil {
		return err
	}
	task := protocol.Predict{Job: j}
	task.Job.Data = withoutRows(j.Data)
	task.Job.ModelBytes = nil
	task.Job.Cluster = Cluster{}
	r.Identity = []any{j.Keep, j.Output, j.BaseMargin, r.Input, j.ByPosition, j.Rounds}

	// The results go to file if the job names one, and otherwise to stream.
	var file *storage.Output
	var stream bytes.Buffer
	defer func() {
		if file != nil {
			file.Discard()
		}
	}()
	prepare := sync.OnceValue(func() (err error) {
		task.Model, err = readModel(ctx, j.Model, j.ModelBytes)
		if j.Out == "" {
			return err
		}
		_, clash := storage.Await(ctx, func() (any, error) { return nil, checkNotAnInput(ctx, j.Out, j.Data.Paths) })
		if err := fault.All(clash, err); err != nil {
			return err
		}
		file, err = storage.Create(ctx, j.Out)
		return err
	})
	r.Task = func() (protocol.Task, int, error) {
		err := prepare()
		// Each attempt starts the results over.
		stream.Reset()
		if file != nil {
			err = file.Rewind()
		}
		return task, 0, err
	}
	r.Chunk = func(data []byte) error {
		if file != nil {
			return file.Append(data)
		}
		_, err := stream.Write(data)
		return err
	}
	r.Deliver = func(done protocol.Done) (err error) {
		if file != nil {
			return file.Commit()
		}
		result.Batches, err = frames.Regroup(&stream, done.Sizes)
		return err
	}
	done, err := r.drive(ctx, j.Data)
	result.Summary = done.Summary
	return err
}

func checkPredictJob(j PredictJob) error {
	var problems []error
	if j.Model == "" && j.ModelBytes == nil {
		problems = append(problems, fault.Input("--model must name a file"))
	}
	if j.Out != "" {
		problems = append(problems, checkExtension(j.Out, ".parquet", ".arrow", ".csv"))
	}
	return fault.All(append(problems, checkSchemes(append([]string{j.Model, j.Out}, storedPaths(j.Data.Paths)...)...))...)
}

// storedPaths leaves out the tables that are named in a catalog, whose files only the workers find.
func storedPaths(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), table.InCatalog)
}

// checkNotAnInput refuses an output that is one of the files under some paths. It leaves errors in those for the workers to find.
func checkNotAnInput(ctx context.Context, out string, paths []string) error {
	if existing, _ := storage.Find(ctx, out, storage.Search{}); len(existing) == 0 {
		return nil
	}
	target := storage.For(out).Resolve(out)
	for _, path := range storedPaths(paths) {
		inputs, _ := storage.Find(ctx, path, storage.Search{Skip: storage.Hidden})
		for _, input := range inputs {
			if storage.For(input.Path).Resolve(input.Path) == target {
				return fault.File(out, "", "the output would replace the input")
			}
		}
	}
	return nil
}
