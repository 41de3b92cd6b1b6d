package xgbrun

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/rolling"
	"github.com/xgbrun/xgbrun/internal/train/search"
	"github.com/xgbrun/xgbrun/job"
)

const (
	maxFolds      = 1000
	maxCandidates = 10_000
)

// CV cross-validates a job, for each combination of the parameters that it searches.
// The workers read their rows once. After a loss, only the last rounds of the fits in progress are trained again.
// A Rank other than the first gets only the Summary.
func CV(ctx context.Context, j CVJob, options ...Option) (*CVResult, error) {
	r, err := start(j.Cluster, options)
	var done protocol.Done
	if err == nil {
		done, err = r.cv(ctx, j)
	}
	if err := r.finish(done.Summary, err); err != nil {
		return nil, err
	}
	result := cmp.Or(done.CV, &CVResult{})
	result.Summary = done.Summary
	return result, nil
}

func (r *run) cv(ctx context.Context, j CVJob) (done protocol.Done, err error) {
	task := protocol.CV{Holdout: holdout.Rule{Folds: cmp.Or(j.Folds, job.DefaultFolds), Time: j.Time, Gap: j.Gap}, Rings: j.Rings}
	if err := fault.All(checkFolds(task.Holdout.Folds), checkSearch(j.Job, j.Time, j.Gap, j.Rings)); err != nil {
		return done, err
	}
	switch {
	case validates(j.Job) || j.Model != "" || j.Checkpoint != "":
		return done, fault.Input("cross-validation makes its own validation sets and keeps no model, so those and checkpoints do not apply")
	case j.MaxTime != 0:
		return done, fault.Input("cross-validation compares whole fits, so max_time does not apply")
	}
	if j.Job, err = expandNameFiles(ctx, j.Job); err != nil {
		return done, err
	}
	r.describe(j)
	j.ValidFraction = task.Holdout.Share()
	var searchErr error
	task.Candidates, searchErr = combinations(j.Search)
	task.Train, err = r.trainTask(j.Job)
	if err := fault.All(checkJob(j.Job), err, searchErr, r.addSearchHooks(&task.Train)); err != nil {
		return done, r.withOtherProblems(ctx, j.Job, task.Train, err)
	}
	r.Identity = []any{identityOf(task.Train), task.Holdout, task.Candidates}

	kept := r.keepCheckpoints(ctx, "", j.CheckpointEvery)
	r.Model.KeepSearch()
	next := r.attemptsAt(ctx, j.Job, task.Train, kept)
	r.Task = func() (_ protocol.Task, _ int, err error) {
		attempt := task
		attempt.Train, err = next()
		return attempt, 0, err
	}
	done, err = r.drive(ctx, j.Data)
	return done, kept.close(err)
}

func checkFolds(folds int) error {
	if folds < 2 || folds > maxFolds {
		return fault.Input("--folds must be between 2 and %d", maxFolds)
	}
	return nil
}

// checkSearch checks the fields that CVJob and TuneJob share.
func checkSearch(j Job, timeColumn, gap string, rings int) error {
	if rings < 0 {
		return fault.Input("--rings must not be negative")
	}
	return rolling.Check(j, timeColumn, gap)
}

// combinations lists every choice of one value for each parameter, as text under the parameter's own name.
func combinations(grid map[string][]any) ([]map[string]string, error) {
	all := []map[string]string{{}}
	for _, name := range slices.Sorted(maps.Keys(grid)) {
		if err := search.CheckSearchable(name); err != nil {
			return nil, err
		}
		if len(grid[name]) == 0 || len(all)*len(grid[name]) > maxCandidates {
			return nil, fault.Input("a search takes from 1 to %d combinations of values", maxCandidates)
		}
		var longer []map[string]string
		for _, chosen := range all {
			for _, value := range grid[name] {
				set, err := params.Parse(Params{name: value})
				if err != nil {
					return nil, err
				}
				maps.Copy(set.ByName, chosen)
				longer = append(longer, set.ByName)
			}
		}
		all = longer
	}
	return all, nil
}
