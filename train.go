package xgbrun

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/xgbrun/xgbrun/internal/checkpoint"
	"github.com/xgbrun/xgbrun/internal/driver"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/output"
	"github.com/xgbrun/xgbrun/internal/params"
	"github.com/xgbrun/xgbrun/internal/wire"
	"github.com/xgbrun/xgbrun/job"
)

// Result is what Train gives.
type Result struct {
	// Model is a stock XGBoost model: in JSON if Job.Model ends in .json, and otherwise in UBJSON.
	Model   []byte
	Summary Summary
	// History has the metrics of each round, those after the best included.
	History []Metrics
}

// Train trains a model, and saves it if the job names a path. If only that last
// step fails, it returns the Result along with the error.
func Train(ctx context.Context, j Job, options ...Option) (*Result, error) {
	config, err := configure(j.Cluster, options)
	var result *Result
	var summary Summary
	if err == nil {
		if result, err = train(ctx, j, config); err == nil {
			summary = result.Summary
		}
	}
	return result, finish(config, summary, err)
}

func train(ctx context.Context, j Job, config driver.Config) (*Result, error) {
	task, err := trainTask(j, &config.Cluster)
	if err != nil {
		return nil, err
	}
	store := func(*checkpoint.Checkpoint) error { return nil }
	if j.Checkpoint != "" {
		folder, err := checkpoint.Open(j.Checkpoint)
		if err != nil {
			return nil, err
		}
		defer folder.Close()
		task.Resume, err = folder.Latest(func(text string) { config.Emit(Event{Kind: job.EventWarning, Message: text}) })
		if err != nil {
			return nil, err
		}
		if store = folder.Save; task.Resume != nil {
			config.Emit(Event{Kind: job.EventResume, Round: task.Resume.Round()})
		}
	}
	config.Task = func() (any, int, error) { return task, task.Resume.Round(), nil }
	config.Checkpoint = func(c *checkpoint.Checkpoint) error {
		if err := store(c); err != nil { // Losing the work so far would be worse.
			config.Emit(Event{Kind: job.EventWarning, Message: fmt.Sprintf("the checkpoint of round %d is kept only in memory: %v", c.Round(), err)})
		} else {
			config.Emit(Event{Kind: job.EventCheckpoint, Round: c.Round()})
		}
		task.Resume = c
		return nil
	}

	done, err := driver.Run(ctx, config)
	if err != nil {
		return nil, err
	}
	for _, event := range done.Events {
		config.Emit(event)
	}
	if done.Final != nil && j.Checkpoint != "" {
		_ = config.Checkpoint(done.Final)
	}
	result := &Result{Model: done.Model, Summary: done.Summary, History: done.History}
	if j.Model != "" {
		err = output.Write(j.Model, done.Model)
	}
	return result, err
}

// trainTask checks all that can be checked without reading the data, and fills in the defaults.
func trainTask(j Job, cluster *Cluster) (task wire.Train, err error) {
	if err := checkJob(j); err != nil {
		return task, err
	}
	if task.Params, err = params.Parse(j.Params); err != nil {
		return task, err
	}
	if threads := int(task.Params.Float("nthread", 0)); threads > 0 {
		if cluster.Threads != 0 && cluster.Threads != threads {
			return task, fault.Input("--threads and nthread disagree; give only one")
		}
		cluster.Threads = threads
	}
	task.Params = task.Params.With("nthread", "")

	j.Rounds, j.Sketch, j.Params, j.Cluster = cmp.Or(j.Rounds, job.DefaultRounds), cmp.Or(j.Sketch, job.SketchGlobal), nil, Cluster{}
	if j.Data, err = resolve(j.Data, "--data", *cluster); err != nil {
		return task, err
	}
	j.Valid = slices.Clone(j.Valid)
	for i := range j.Valid {
		set := &j.Valid[i]
		if *set, err = resolve(*set, "--valid", *cluster); err != nil {
			return task, err
		}
		if set.Name == "" {
			if set.Name = "valid"; i > 0 {
				set.Name += fmt.Sprint(i + 1)
			}
		}
		if slices.ContainsFunc(j.Valid[:i], func(other Data) bool { return other.Name == set.Name }) {
			return task, fault.Input("two validation sets are named %q", set.Name)
		}
	}
	if task.Job = j; j.InitModel != "" {
		task.InitModel, err = readModel(j.InitModel)
	}
	return task, err
}

func checkJob(j Job) error {
	switch bounds := j.LabelLower != "" || j.LabelUpper != ""; {
	case !bounds && (len(j.Labels) == 0 || slices.Contains(j.Labels, "")):
		return fault.Input("--label must name the column to predict")
	case bounds && (len(j.Labels) > 0 || j.LabelLower == "" || j.LabelUpper == ""):
		return fault.Input("give both --label-lower and --label-upper, and then no --label")
	case j.Rounds < 0 || j.EarlyStopping < 0:
		return fault.Input("--rounds and --early-stopping must not be negative")
	case j.EarlyStopping > 0 && len(j.Valid) == 0:
		return fault.Input("--early-stopping needs a --valid set to watch")
	case j.Sketch != "" && j.Sketch != job.SketchGlobal && j.Sketch != job.SketchLibrary:
		return fault.Input("unknown sketch %q; use global or library", j.Sketch)
	case j.Model == "":
		return nil
	}
	if err := checkExtension(j.Model, ".ubj", ".json"); err != nil {
		return err
	}
	return output.Check(j.Model)
}
