package xgbrun

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

// Train trains a model, and saves it if the job names a path. If only that last
// step fails, it returns the Result along with the error.
func Train(ctx context.Context, j Job, options ...Option) (*Result, error) {
	r, err := start(j.Cluster, options)
	result := &Result{}
	if err == nil {
		err = r.train(ctx, j, result)
	}
	err = r.finish(result.Summary, err)
	if err != nil && result.Model == nil {
		return nil, err
	}
	return result, err
}

func (r *run) train(ctx context.Context, j Job, result *Result) error {
	j, err := expandNameFiles(ctx, j)
	if err != nil {
		return err
	}
	r.describe(j)
	task, err := r.trainTask(j)
	if err := fault.All(checkJob(j), err, r.addHooks(&task)); err != nil {
		return r.withOtherProblems(ctx, j, task, err)
	}
	r.Identity = identityOf(task)
	if j.SplitBy != "" && j.ValidFraction == 0 { // That is how tune's model under such folds is trained again.
		const message = "without --valid-fraction, --split-by holds out no rows; it only puts equal values together"
		r.Emit(Event{Kind: job.EventWarning, Message: message})
	}

	kept := r.keepCheckpoints(ctx, j.Checkpoint, j.CheckpointEvery)
	next := r.attemptsAt(ctx, j, task, kept)
	r.MaxTime = time.Duration(j.MaxTime)
	r.Task = func() (protocol.Task, int, error) {
		attempt, err := next()
		return attempt, attempt.Resume.Round(), err
	}
	r.Deliver = func(protocol.Done) (err error) {
		result.Model, result.History, err = r.Model.Finish()
		if err != nil || j.Model == "" {
			return err
		}
		return r.saveModel(ctx, j, result.Model)
	}
	done, err := r.drive(ctx, append([]Data{j.Data}, j.Valid...)...)
	result.Summary = done.Summary
	return kept.close(err)
}

// identityOf returns what ranks must agree on: the job, but not its paths or what only the first one's driver does.
func identityOf(task protocol.Train) any {
	j := task.Job
	j.Data, j.Valid = Data{}, nil
	j.Model, j.InitModel, j.Checkpoint = "", "", ""
	j.MaxTime, j.CheckpointEvery = 0, 0
	return []any{j, task.Params, task.Hooks, len(task.Job.Valid)}
}

// attemptsAt returns a function that completes a task for each attempt. Its first call reads the initial model, checks
// the output and opens the checkpoints. Under a scheduler only the first rank makes that call, so only it needs those files.
func (r *run) attemptsAt(ctx context.Context, j Job, task protocol.Train, kept *checkpoints) func() (protocol.Train, error) {
	prepare := sync.OnceValue(func() (err error) {
		task.InitModel, err = readInitModel(ctx, j)
		r.describeModel(task.InitModel)
		if err = fault.All(checkOutput(ctx, j.Model), err); err == nil {
			err = kept.open(ctx)
		}
		return r.withOtherProblems(ctx, j, task, err)
	})
	return func() (attempt protocol.Train, err error) {
		if err := prepare(); err != nil {
			return task, err
		}
		attempt = task
		attempt.Resume, err = r.Model.Resume()
		return attempt, err
	}
}

// trainTask parses the parameters and fills in the defaults. If that fails, the task has what was in order.
func (r *run) trainTask(j Job) (task protocol.Train, err error) {
	task.Params, err = params.Parse(j.Params)
	problems := []error{err}
	j.Text, err = r.setInput(j)
	problems = append(problems, err)
	if threads := int(task.Params.Float("nthread", 0)); threads > 0 {
		if r.Cluster.Threads != 0 && r.Cluster.Threads != threads {
			problems = append(problems, fault.Input("--threads and nthread disagree; give only one"))
		}
		r.Cluster.Threads = threads
	}
	task.Params = task.Params.With("nthread", "")

	j.Rounds = cmp.Or(j.Rounds, job.DefaultRounds)
	j.Sketch = cmp.Or(j.Sketch, job.SketchGlobal)
	if j.ValidFraction > 0 {
		j.Valid = []Data{{}} // the rows that are held out
	}
	if j.ValidWhere != "" {
		j.Valid = []Data{j.Data} // Workers take its rows from the training set's partitions.
		j.Valid[0].Name = ""
	}
	j.Valid, err = nameValidationSets(j.Valid)
	problems = append(problems, err)
	// Workers get these in other ways, or do not need them.
	j.Data = withoutRows(j.Data)
	j.Params = nil
	j.InitModelBytes = nil
	j.Cluster = Cluster{}
	task.Job = j
	return task, fault.All(problems...)
}

// nameValidationSets returns the sets without their rows. Those without a name become valid, valid2 and so on, by their place.
func nameValidationSets(given []Data) (sets []Data, err error) {
	sets = slices.Clone(given)
	for i := range sets {
		set := withoutRows(sets[i])
		if set.Name == "" {
			set.Name = "valid"
			if i > 0 {
				set.Name += fmt.Sprint(i + 1)
			}
		}
		if slices.ContainsFunc(sets[:i], func(other Data) bool { return other.Name == set.Name }) {
			err = fault.Input("two validation sets are named %q", set.Name)
		}
		sets[i] = set
	}
	return sets, err
}

func readInitModel(ctx context.Context, j Job) ([]byte, error) {
	if j.InitModel == "" && j.InitModelBytes == nil {
		return nil, nil
	}
	return readModel(ctx, j.InitModel, j.InitModelBytes)
}
