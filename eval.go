package xgbrun

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/evaluation"
)

// Evaluate judges a model on a set of rows, as a whole and by segment, and compares it with another.
// The workers stream the features, and hold only labels and predictions. After a loss it starts over.
func Evaluate(ctx context.Context, j EvalJob, options ...Option) (*EvalResult, error) {
	r, err := start(j.Cluster, options)
	var done protocol.Done
	if err == nil {
		done, err = r.evaluate(ctx, j)
	}
	if err := r.finish(done.Summary, err); err != nil {
		return nil, err
	}
	result := cmp.Or(done.Eval, &EvalResult{})
	result.Summary = done.Summary
	return result, nil
}

func (r *run) evaluate(ctx context.Context, j EvalJob) (done protocol.Done, err error) {
	r.describe(j)
	j.Text, err = r.setInput(Job{
		Data: j.Data, Text: j.Text, Missing: j.Missing, PlainFiles: j.PlainFiles, Where: j.Where,
		AsOf: j.AsOf, TableVersions: j.TableVersions, AllowMissingColumns: j.AllowMissingColumns,
	})
	if err := fault.All(checkEvalJob(j), err); err != nil {
		return done, err
	}
	task := protocol.NewEval(j)
	r.Identity = []any{
		r.Input, j.ByPosition, j.Drop, j.BaseMargin, j.Rounds, j.AgainstRounds, j.Labels, j.LabelLower, j.LabelUpper, j.Weight, j.Group,
		j.Classes, j.Positive, j.Metrics, j.Threshold, j.By, j.Seed,
	}
	// Under a scheduler only the first rank is asked for the task, so only that one needs the models.
	readModels := sync.OnceValue(func() error {
		model, err := readModel(ctx, j.Model, j.ModelBytes)
		r.describeModel(model)
		task.Models = [][]byte{model}
		if err != nil || !compares(j) {
			return err
		}
		against, err := readModel(ctx, j.Against, j.AgainstBytes)
		r.describeAgainst(against)
		task.Models = append(task.Models, against)
		return err
	})
	r.Task = func() (protocol.Task, int, error) {
		err := readModels()
		return task, 0, err
	}
	return r.drive(ctx, j.Data)
}

func compares(j EvalJob) bool { return j.Against != "" || j.AgainstBytes != nil }

func checkEvalJob(j EvalJob) error {
	var problems []error
	if j.Model == "" && j.ModelBytes == nil {
		problems = append(problems, fault.Input("--model must name a file"))
	}
	if j.AgainstRounds != "" && !compares(j) {
		problems = append(problems, fault.Input("--against-rounds needs a model in --against"))
	}
	if j.Threshold != nil && (math.IsNaN(*j.Threshold) || math.Abs(*j.Threshold) > math.MaxFloat32) {
		problems = append(problems, fault.Input("--threshold must be a finite number"))
	}
	if slices.Contains(slices.Concat(j.Labels, j.By), "") {
		problems = append(problems, fault.Input("--label and --by must name a column"))
	}
	return fault.All(append(problems, evaluation.CheckNames(j.Metrics), checkSchemes(j.Model, j.Against), checkDataPaths(j.Data.Paths))...)
}
