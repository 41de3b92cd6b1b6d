package xgbrun

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

// Train trains a model, and saves it if the job names a path. If only that last
// step fails, it returns the Result along with the error.
func Train(ctx context.Context, j Job, options ...Option) (*Result, error) {
	r, err := start(j.Cluster, options)
	var done protocol.Done
	if err == nil {
		done, err = r.train(ctx, j)
	}
	err = r.finish(done.Summary, err)
	if err != nil && done.Model == nil {
		return nil, err
	}
	return &Result{Model: done.Model, Summary: done.Summary, History: done.History}, err
}

func (r *run) train(ctx context.Context, j Job) (protocol.Done, error) {
	if err := checkJob(j); err != nil {
		return protocol.Done{}, err
	}
	task, err := r.trainTask(j)
	if err != nil {
		return protocol.Done{}, err
	}
	// Ranks must agree on the job, but not on its paths.
	withoutPaths := task.Job
	withoutPaths.Data, withoutPaths.Valid = Data{}, nil
	withoutPaths.Model, withoutPaths.InitModel, withoutPaths.Checkpoint = "", "", ""
	r.Identity = []any{withoutPaths, task.Params, len(j.Valid)}

	kept := &checkpointKeeper{run: r}
	defer kept.close()
	prepare := sync.OnceValue(func() (err error) {
		if j.Model != "" {
			if err := storage.Check(ctx, j.Model); err != nil {
				return err
			}
		}
		task.InitModel, err = readInitModel(ctx, j)
		if err != nil {
			return err
		}
		return kept.open(ctx, j.Checkpoint)
	})
	r.Task = func() (protocol.Task, int, error) {
		err := prepare()
		task.Resume = kept.latest
		return task, task.Resume.Round(), err
	}
	r.Checkpoint = kept.keep
	r.Deliver = func(done protocol.Done) error {
		for _, event := range done.Events {
			r.Emit(event)
		}
		if done.Final != nil && kept.outlivesJob() {
			kept.keep(done.Final)
		}
		if j.Model == "" {
			return nil
		}
		return storage.Write(ctx, j.Model, done.Model)
	}
	return r.drive(ctx, j.Text, append([]Data{j.Data}, j.Valid...)...)
}

// trainTask parses the parameters and fills in the defaults.
func (r *run) trainTask(j Job) (task protocol.Train, err error) {
	task.Params, err = params.Parse(j.Params)
	if err != nil {
		return task, err
	}
	if threads := int(task.Params.Float("nthread", 0)); threads > 0 {
		if r.Cluster.Threads != 0 && r.Cluster.Threads != threads {
			return task, fault.Input("--threads and nthread disagree; give only one")
		}
		r.Cluster.Threads = threads
	}
	task.Params = task.Params.With("nthread", "")

	j.Rounds = cmp.Or(j.Rounds, job.DefaultRounds)
	j.Sketch = cmp.Or(j.Sketch, job.SketchGlobal)
	if j.ValidFraction > 0 {
		j.Valid = []Data{{}} // the rows that are held out
	}
	j.Valid, err = nameValidationSets(j.Valid)
	if err != nil {
		return task, err
	}
	// Workers get these in other ways, or do not need them.
	j.Data = withoutRows(j.Data)
	j.Params = nil
	j.InitModelBytes = nil
	j.Cluster = Cluster{}
	task.Job = j
	return task, nil
}

// nameValidationSets returns the sets without their rows. Those without a name become valid, valid2 and so on, by their place.
func nameValidationSets(given []Data) ([]Data, error) {
	sets := slices.Clone(given)
	for i := range sets {
		set := withoutRows(sets[i])
		if set.Name == "" {
			set.Name = "valid"
			if i > 0 {
				set.Name += fmt.Sprint(i + 1)
			}
		}
		if slices.ContainsFunc(sets[:i], func(other Data) bool { return other.Name == set.Name }) {
			return nil, fault.Input("two validation sets are named %q", set.Name)
		}
		sets[i] = set
	}
	return sets, nil
}

func readInitModel(ctx context.Context, j Job) ([]byte, error) {
	if j.InitModel == "" && j.InitModelBytes == nil {
		return nil, nil
	}
	return readModel(ctx, j.InitModel, j.InitModelBytes)
}

func checkJob(j Job) error {
	bounds := j.LabelLower != "" || j.LabelUpper != ""
	switch {
	case !bounds && (len(j.Labels) == 0 || slices.Contains(j.Labels, "")):
		return fault.Input("--label must name the column to predict")
	case bounds && (len(j.Labels) > 0 || j.LabelLower == "" || j.LabelUpper == ""):
		return fault.Input("give both --label-lower and --label-upper, and then no --label")
	case j.Rounds < 0 || j.EarlyStopping < 0:
		return fault.Input("--rounds and --early-stopping must not be negative")
	case j.ValidFraction != 0 && !(j.ValidFraction >= 1e-12 && j.ValidFraction < 1):
		return fault.Input("--valid-fraction must be between 0 and 1")
	case j.ValidFraction > 0 && len(j.Valid) > 0:
		return fault.Input("give --valid or --valid-fraction, not both")
	case j.SplitBy != "" && (j.ValidFraction == 0 || j.Group != ""):
		return fault.Input("--split-by needs --valid-fraction or cv, and no --group, whose queries stay whole anyway")
	case j.EarlyStopping > 0 && len(j.Valid) == 0 && j.ValidFraction == 0:
		return fault.Input("--early-stopping needs a --valid set to watch")
	case j.Sketch != "" && j.Sketch != job.SketchGlobal && j.Sketch != job.SketchLibrary:
		return fault.Input("unknown sketch %q; use global or library", j.Sketch)
	case j.Model == "":
		return nil
	}
	return checkExtension(j.Model, ".ubj", ".json")
}
