// Package plugin is the contract between a scheduler and `xgbrun plugin`, a
// hashicorp/go-plugin child process. It builds without cgo.
//
// A scheduler that places ranks itself starts one plugin on each slot, calls
// StartTracker on the first, and then RunRank on all. If that ends in a
// job.ErrorLost, it does both again, with the last checkpoint. A scheduler that
// only wants a job done calls Submit. An Evaluator runs its jobs in both ways too.
//
// runner.proto has the same contract for other languages.
package plugin

import (
	"context"

	"github.com/xgbrun/xgbrun/job"
)

// Runner is one slot. Every error is a *job.Error, and the death of the plugin is
// a job.ErrorLost. Cancelling a context stops that call's work. Calls may overlap.
//
// Methods will be added, so embed a Runner in an implementation of your own.
type Runner interface {
	// Describe tells what the slot has. It fails if there is no libxgboost.
	Describe(context.Context) (Slot, error)
	// StartTracker opens the port at which the ranks of one attempt meet. Call it
	// on the slot of rank 0. It replaces an earlier tracker that no rank 0 has used.
	StartTracker(context.Context, TrackerOptions) (Env, error)
	// RunRank runs one rank of a job, once. All ranks get the same job, and end
	// alike. If its Data has no Paths, all its sets hold only this rank's own rows,
	// which may be none. Events, checkpoints and the model come from rank 0.
	RunRank(context.Context, job.Rank, Task) (*job.Result, error)
	// Submit runs a whole job on the job's own Cluster, with restarts.
	Submit(context.Context, Task) (*job.Result, error)
	// Predict runs a whole scoring job.
	Predict(context.Context, PredictTask) (*job.PredictResult, error)
}

// Evaluator is a slot that judges models and parameters. A Process is one, and so are the Runners that
// Dispense and xgbrun.NewRunner give. A plugin that serves any other Runner refuses these calls.
//
// Without a Rank, a task is a whole job, as in Submit. With one, it is that rank of a job, as in RunRank.
// Methods will be added, so embed an Evaluator in an implementation of your own.
type Evaluator interface {
	// Evaluate judges a model, and compares it with another if the job has one.
	Evaluate(context.Context, EvalTask) (*job.EvalResult, error)
	// CV cross-validates.
	CV(context.Context, CVTask) (*job.CVResult, error)
	// Tune searches for the parameters that give the best model.
	Tune(context.Context, TuneTask) (*job.TuneResult, error)
}

// Slot describes where a plugin runs.
type Slot struct {
	// Version and Library are the releases of xgbrun and libxgboost. All ranks need the same.
	Version, Library string
	Node             string
	// Cores is what the plugin's process may use.
	Cores int
}

// TrackerOptions says where the tracker listens.
type TrackerOptions struct {
	// Listen is "host:port". The default is all addresses, and a port that the system picks.
	Listen string
	// Advertise is the host in Env.Tracker. The default is that of Listen, or else the machine's name.
	Advertise string
}

// Env has the values for the fields of the same names in each job.Rank.
type Env struct{ Tracker, Secret string }

// Task is a training job, and how its caller follows it. The callbacks are
// optional, and are called one at a time.
type Task struct {
	// Job's paths are those of the plugin's machine. Its frames and readers are streamed there.
	Job job.Job
	// Resume is a checkpoint of the same job to go on from. Only rank 0 needs it.
	Resume []byte
	// Hooks run in the host's process, and may run while a callback below does.
	Hooks job.Hooks

	OnEvent func(job.Event)
	// OnCheckpoint gets the state after a round that every rank has confirmed. It may keep data.
	OnCheckpoint func(round int, data []byte)
}

// PredictTask is a scoring job, and how its caller follows it.
type PredictTask struct {
	Job     job.PredictJob
	OnEvent func(job.Event)
}

// EvalTask is the judging of a model, and how its caller follows it.
type EvalTask struct {
	Job     job.EvalJob
	Rank    *job.Rank
	OnEvent func(job.Event)
}

// CVTask is a cross-validation, and how its caller follows it.
type CVTask struct {
	Job     job.CVJob
	Hooks   job.Hooks
	Rank    *job.Rank
	OnEvent func(job.Event)
}

// TuneTask is a search, and how its caller follows it.
type TuneTask struct {
	Job  job.TuneJob
	Rank *job.Rank
	// These are as in Task, but a checkpoint's round is only a count that grows as the search goes on.
	Resume       []byte
	Hooks        job.Hooks
	OnEvent      func(job.Event)
	OnCheckpoint func(round int, data []byte)
}
