package xgbrun

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/cores"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/internal/train/rolling"
	"github.com/xgbrun/xgbrun/internal/train/search"
	"github.com/xgbrun/xgbrun/job"
)

// mostDefaultWorkers bounds the workers of a TuneJob that names none. Each may hold a copy of all rows.
const mostDefaultWorkers = 4

// Tune searches for the parameters that give the best model, and saves that if the job names a path. If only that
// last step fails, it returns the result along with the error.
//
// A job that names no workers, hosts, threads, memory or storage gets up to four local workers, so that trials can run side by side.
func Tune(ctx context.Context, j TuneJob, options ...Option) (*TuneResult, error) {
	r, err := start(j.Cluster, options)
	result := &TuneResult{}
	if err == nil {
		err = r.tune(ctx, j, result)
	}
	err = r.finish(result.Summary, err)
	if err != nil && result.Model == nil {
		return nil, err
	}
	return result, err
}

func (r *run) tune(ctx context.Context, j TuneJob, result *TuneResult) (err error) {
	began := time.Now()
	if j.Job, err = expandNameFiles(ctx, j.Job); err != nil {
		return err
	}
	j = withTuneDefaults(j)
	if err := checkTuneJob(j); err != nil {
		return err
	}
	task := protocol.Tune{Trials: j.Trials, Seed: j.Seed, Rings: j.Rings, Holdout: holdout.Rule{Fraction: j.ValidFraction}}
	fitted := j.Job
	if j.Folds > 0 {
		task.Holdout = holdout.Rule{Folds: j.Folds, Time: j.Time, Gap: j.Gap}
		fitted.ValidFraction = task.Holdout.Share()
	}
	r.describe(j)
	task.Train, err = r.trainTask(fitted)
	var spaceErr error
	task.Space, spaceErr = search.ParseSpace(j.Search, task.Train.Params)
	if err := fault.All(checkJob(fitted), err, spaceErr, r.addSearchHooks(&task.Train)); err != nil {
		return r.withOtherProblems(ctx, fitted, task.Train, err)
	}
	if err := r.addDefaultWorkers(j, task); err != nil {
		return err
	}
	r.Identity = []any{identityOf(task.Train), task.Space, task.Holdout, task.Seed, task.Trials}

	kept := r.keepCheckpoints(ctx, j.Checkpoint, j.CheckpointEvery)
	r.Model.KeepSearch()
	next := r.attemptsAt(ctx, fitted, task.Train, kept)
	r.Task = func() (_ protocol.Task, _ int, err error) {
		attempt := task
		attempt.Train, err = next()
		attempt.TimeLeft = time.Duration(j.MaxTime) - time.Since(began)
		return attempt, 0, err
	}
	r.Deliver = func(done protocol.Done) (err error) {
		*result = *done.Tune
		r.origin.job = repeatable(j, result)
		if result.Model, err = r.Model.FinishChosen(*done.Chosen); err != nil || j.Model == "" {
			return err
		}
		return r.saveModel(ctx, j.Job, result.Model)
	}
	done, err := r.drive(ctx, append([]Data{j.Data}, j.Valid...)...)
	result.Summary = done.Summary
	if result.Model != nil {
		result.Train = r.origin.again.training(trainingOf(j, result.Best))
	}
	return kept.close(err)
}

func withTuneDefaults(j TuneJob) TuneJob {
	if j.Time != "" {
		j.Folds = cmp.Or(j.Folds, job.DefaultFolds)
	}
	if j.MaxTime > 0 {
		j.Trials = cmp.Or(j.Trials, maxCandidates)
	}
	j.Trials = cmp.Or(j.Trials, job.DefaultTrials)
	return j
}

func checkTuneJob(j TuneJob) error {
	var problems []error
	switch {
	case j.Folds == 0 && !validates(j.Job):
		problems = append(problems,
			fault.Input("trials need rows to be compared on; give --valid, --valid-where, --valid-fraction or --folds"))
	case j.Folds != 0 && validates(j.Job):
		problems = append(problems,
			fault.Input("--folds and --time make their own validation sets, so give none of --valid, --valid-where and --valid-fraction"))
	}
	if j.Trials < 1 || j.Trials > maxCandidates {
		problems = append(problems, fault.Input("--trials must be between 1 and %d", maxCandidates))
	}
	if j.Folds != 0 {
		problems = append(problems, checkFolds(j.Folds))
	}
	return fault.All(append(problems, checkSearch(j.Job, j.Time, j.Gap, j.Rings))...)
}

// addDefaultWorkers gives a job that has left its workers open several local ones, if its trials can run side by side on them.
func (r *run) addDefaultWorkers(j TuneJob, task protocol.Tune) error {
	isOpen := r.Mode.RequireAllWorkers("") == nil && j.Cluster.Workers == 0 && len(j.Cluster.Hosts) == 0 && r.Cluster.Threads == 0
	if !isOpen || j.Cluster.Storage != "" || j.Cluster.Memory != 0 || !isSameOnAnyWorkers(task) {
		return nil
	}
	allotment, err := cores.Own()
	if err != nil {
		return err
	}
	cluster := j.Cluster
	cluster.Workers = min(cores.Divide([]cores.Allotment{allotment})[0], cmp.Or(j.Rings, mostDefaultWorkers), j.Trials*max(j.Folds, 1))
	r.Cluster, err = r.Mode.Complete(cluster)
	return err
}

// isSameOnAnyWorkers reports whether a search surely does not depend on its workers. Only the coordinator can tell for all jobs.
func isSameOnAnyWorkers(task protocol.Tune) bool {
	j, searched := task.Train.Job, task.Space.Describe()
	for _, name := range []string{"num_parallel_tree", "lambdarank_unbiased"} {
		if task.Train.Params.ByName[name] != "" || searched[name] != nil {
			return false
		}
	}
	return j.Sketch == job.SketchGlobal && len(j.CustomMetrics) == 0 && !task.Train.Params.OnGPU()
}

// repeatable returns the job that has just the trials of a result, without a limit of time.
func repeatable(j TuneJob, result *TuneResult) TuneJob {
	j.Trials = len(result.Trials)
	j.Search = map[string][]any{}
	for name, values := range result.Search { // That spells out the default space, which may change.
		for _, value := range values {
			j.Search[name] = append(j.Search[name], value)
		}
	}
	return j
}

// trainingOf returns the job that trains the model of a search's best trial.
func trainingOf(j TuneJob, best job.BestTrial) Job {
	training := j.Job
	training.Params = Params{}
	maps.Copy(training.Params, j.Params)
	for name, value := range best.Params {
		training.Params[name] = value
	}
	training.Rounds, training.EarlyStopping, training.MinDelta = best.Rounds, 0, 0
	return rolling.WithoutTime(training, j.Time)
}
