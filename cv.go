package xgbrun

import (
	"context"
	"maps"
	"slices"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

const (
	maxFolds      = 1000
	maxCandidates = 10_000
)

// unsearchable has the parameters that must be the same for all candidates.
var unsearchable = []string{"objective", "num_class", "quantile_alpha", "expectile_alpha", "eval_metric", "nthread", "n_jobs", "device"}

// CV cross-validates a job, for each combination of the parameters that it searches.
// The workers read their rows once. After a loss, only the fold in progress is trained again.
func CV(ctx context.Context, j CVJob, options ...Option) (*CVResult, error) {
	r, err := start(j.Cluster, options)
	var done protocol.Done
	if err == nil {
		done, err = r.cv(ctx, j)
	}
	if err := r.finish(done.Summary, err); err != nil {
		return nil, err
	}
	done.CV.Summary = done.Summary
	return done.CV, nil
}

func (r *run) cv(ctx context.Context, j CVJob) (done protocol.Done, err error) {
	task := protocol.CV{Folds: j.Folds, Time: j.Time, Gap: j.Gap}
	if task.Folds == 0 {
		task.Folds = job.DefaultFolds
	}
	if err := r.Mode.RequireAllWorkers("CV"); err != nil {
		return done, err
	}
	switch {
	case task.Folds < 2 || task.Folds > maxFolds:
		return done, fault.Input("--folds must be between 2 and %d", maxFolds)
	case validates(j.Job) || j.Model != "" || j.Checkpoint != "":
		return done, fault.Input("cross-validation makes its own validation sets and keeps no model, so those and checkpoints do not apply")
	case j.MaxTime != 0:
		return done, fault.Input("cross-validation compares whole fits, so max_time does not apply")
	}
	if j.Job, err = expandNameFiles(ctx, j.Job); err != nil {
		return done, err
	}
	r.describe(j)
	j.ValidFraction = 1 / float64(task.Folds)
	var searchErr error
	task.Candidates, searchErr = combinations(j.Search)
	task.Train, err = r.trainTask(j.Job)
	if err := fault.All(checkJob(j.Job), err, searchErr); err != nil {
		return done, r.withOtherProblems(ctx, j.Job, task.Train, err)
	}
	task.Train.InitModel, err = readInitModel(ctx, j.Job)
	if err != nil {
		return done, err
	}
	r.describeModel(task.Train.InitModel)
	r.Trial = func(trial protocol.Trial) { task.Trials = append(task.Trials, trial) }
	r.Task = func() (protocol.Task, int, error) { return task, 0, nil }
	return r.drive(ctx, j.Data)
}

// combinations lists every choice of one value for each parameter, as text under the parameter's own name.
func combinations(search map[string][]any) ([]map[string]string, error) {
	all := []map[string]string{{}}
	for _, name := range slices.Sorted(maps.Keys(search)) {
		switch {
		case slices.Contains(unsearchable, name):
			return nil, fault.Input("parameter %s cannot be searched; give it one value", name)
		case len(search[name]) == 0 || len(all)*len(search[name]) > maxCandidates:
			return nil, fault.Input("a search takes from 1 to %d combinations of values", maxCandidates)
		}
		var longer []map[string]string
		for _, chosen := range all {
			for _, value := range search[name] {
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
