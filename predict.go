package xgbrun

import (
	"context"
	"slices"
	"sync"

	"github.com/xgbrun/xgbrun/internal/data/parts"
	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/storage"
)

// Predict scores data on workers, and writes or returns the results in the order of the input. After a loss it
// starts over, except that a folder keeps its finished parts. To score in the caller's own process, see package model.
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
	r.describe(j)
	var err error
	j.Text, err = r.setInput(inputOf(j))
	if err := fault.All(checkPredictJob(j), err); err != nil {
		return err
	}
	task := protocol.Predict{Job: j}
	task.Job.Data = withoutRows(j.Data)
	task.Job.ModelBytes = nil
	task.Job.Cluster = Cluster{}
	task.Job.Keep = copiedColumns(j)
	r.Identity = []any{j.Keep, j.Output, j.BaseMargin, r.Input, j.ByPosition, j.Rounds, j.PartitionBy}

	var output scoreOutput
	defer output.close(ctx)
	prepare := sync.OnceValue(func() (err error) {
		task.Model, err = readModel(ctx, j.Model, j.ModelBytes)
		r.describeModel(task.Model)
		_, clash := storage.Await(ctx, func() (any, error) { return nil, checkNotAnInput(ctx, j) })
		if err := fault.All(clash, err); err != nil {
			return err
		}
		return output.open(ctx, j.Out, r.Emit)
	})
	r.Task = func() (protocol.Task, int, error) {
		err := prepare()
		if err == nil {
			err = output.beginAttempt(&task)
		}
		return task, 0, err
	}
	r.Chunk = output.addChunk
	r.Part = output.addPart
	r.Deliver = func(done protocol.Done) error { return output.complete(ctx, done, result) }
	done, err := r.drive(ctx, j.Data)
	result.Summary = done.Summary
	for _, part := range task.Finished { // The summary has the rows of the last attempt's workers.
		result.Summary.Rows += part.Rows
	}
	return err
}

// copiedColumns returns the input columns that go into the output: those to keep, and those that name its folders.
func copiedColumns(j PredictJob) []string {
	columns := slices.Clone(j.Keep)
	for _, name := range j.PartitionBy {
		if !slices.Contains(columns, name) {
			columns = append(columns, name)
		}
	}
	return columns
}

func checkPredictJob(j PredictJob) error {
	var problems []error
	if j.Model == "" && j.ModelBytes == nil {
		problems = append(problems, fault.Input("--model must name a file"))
	}
	if err := storage.CheckScheme(j.Out); err != nil {
		problems = append(problems, err)
	} else if j.Out != "" && !parts.IsFolder(j.Out) && checkExtension(j.Out, ".parquet", ".arrow", ".csv") != nil {
		problems = append(problems,
			fault.File(j.Out, "", "the name must end in .parquet or .arrow or .csv, or in a slash for a folder of Parquet files"))
	}
	if len(j.PartitionBy) > 0 && !parts.IsFolder(j.Out) {
		problems = append(problems, fault.Input("--partition-by needs an --out that is a folder, and so ends in a slash"))
	}
	for i, name := range j.PartitionBy {
		if name == "" {
			problems = append(problems, fault.Input("--partition-by must name a column"))
		} else if slices.Index(j.PartitionBy, name) < i {
			problems = append(problems, fault.File("", name, "--partition-by names column %q twice", name))
		}
	}
	return fault.All(append(problems, checkSchemes(j.Model), checkDataPaths(j.Data.Paths))...)
}

// storedPaths leaves out the tables that are named in a catalog, whose files only the workers find.
func storedPaths(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), table.InCatalog)
}
