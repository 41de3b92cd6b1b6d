package xgbrun

import (
	"context"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
)

// Call runs a worker.Function on every worker, inside one group, and returns what
// each returned, by rank. The workers' program must have passed it to worker.Main.
//
// The job says where to run, and may give Data for the workers to share. If it
// names a label too, each worker gets its matrices and a booster, as for training.
// After a loss the function is run again only if Cluster.MaxRestarts is set.
func Call(ctx context.Context, j Job, function string, argument []byte, options ...Option) ([][]byte, error) {
	if j.Cluster.MaxRestarts == nil {
		j.Cluster.MaxRestarts = new(0)
	}
	r, err := start(j.Cluster, options)
	var done protocol.Done
	if err == nil {
		done, err = r.call(ctx, j, protocol.Function{Name: function, Argument: argument})
	}
	return done.Returns, r.finish(done.Summary, err)
}

func (r *run) call(ctx context.Context, j Job, task protocol.Function) (done protocol.Done, err error) {
	if err := r.Mode.RequireAllWorkers("Call"); err != nil {
		return done, err
	}
	setsRounds := j.Rounds != 0 || j.ValidFraction != 0 || j.EarlyStopping != 0 || j.MaxTime != 0
	actsOnRounds := j.EtaSchedule != "" || j.TrainMetrics || j.MinDelta != 0
	hasCustomCode := j.CustomObjective != "" || len(j.CustomMetrics) > 0
	if setsRounds || actsOnRounds || hasCustomCode || j.Model != "" || j.Checkpoint != "" {
		return done, fault.Input("the function does its own training, " +
			"so rounds, their schedule and metrics, held-out rows, early stopping, a time limit, " +
			"custom code and outputs do not apply to Call")
	}
	task.Matrices = namesLabel(j)
	var sets []Data
	task.Train, sets, err = r.optionalData(ctx, j)
	if err != nil {
		return done, err
	}
	r.Task = func() (protocol.Task, int, error) { return task, 0, nil }
	return r.drive(ctx, sets...)
}

func namesLabel(j Job) bool { return len(j.Labels) > 0 || j.LabelLower != "" || j.LabelUpper != "" }

// optionalData checks a job that need not have a label, or data. Without data, it returns no task and no sets.
func (r *run) optionalData(ctx context.Context, j Job) (_ *protocol.Train, sets []Data, err error) {
	if j, err = expandNameFiles(ctx, j); err != nil {
		return nil, nil, err
	}
	if namesLabel(j) {
		err = checkJob(j)
	} else if validates(j) {
		err = fault.Input("validation sets become matrices, so they need a label")
	}
	task, taskErr := r.trainTask(j)
	if err := fault.All(err, taskErr); err != nil {
		return nil, nil, r.withOtherProblems(ctx, j, task, err)
	}
	hasData := len(j.Data.Paths) > 0 || len(j.Data.Frame) > 0 || len(j.Data.Readers) > 0
	if !hasData && !namesLabel(j) {
		return nil, nil, nil
	}
	task.InitModel, err = readInitModel(ctx, j)
	return &task, append([]Data{j.Data}, j.Valid...), err
}
