// Package xgbrun trains XGBoost models on partitioned data, across any number of
// worker processes. How the rows are split, and which workers are lost on the
// way, does not change the answer.
//
// The caller's process is the driver. It never holds a rank and never loads
// libxgboost, so this package builds without cgo, and no failure in a job can
// harm the caller. Workers run the caller's own binary if its main starts with
// worker.Main, and otherwise the xgbrun on PATH; see also WithWorkerBinary.
//
// Every error is an *Error. Cancelling the context kills the workers. Jobs may
// run concurrently, and leave nothing behind when they return.
package xgbrun

import (
	"os"

	"github.com/xgbrun/xgbrun/internal/cluster/driver"
	"github.com/xgbrun/xgbrun/internal/cluster/scheduler"
	"github.com/xgbrun/xgbrun/internal/version"
	"github.com/xgbrun/xgbrun/job"
)

// The plain values of a job are documented in package job, which also has their constants.
//
//nolint:revive // A comment on each would only repeat that.
type (
	Job           = job.Job
	PredictJob    = job.PredictJob
	EvalJob       = job.EvalJob
	EvalResult    = job.EvalResult
	ExecJob       = job.ExecJob
	CVJob         = job.CVJob
	CVResult      = job.CVResult
	TuneJob       = job.TuneJob
	TuneResult    = job.TuneResult
	Preview       = job.Preview
	TextFormat    = job.TextFormat
	Data          = job.Data
	Params        = job.Params
	Cluster       = job.Cluster
	Host          = job.Host
	Rank          = job.Rank
	Result        = job.Result
	PredictResult = job.PredictResult
	Event         = job.Event
	Summary       = job.Summary
	Lineage       = job.Lineage
	Metrics       = job.Metrics
	Error         = job.Error
)

// Version returns the release of xgbrun. The driver and its workers must have the same.
func Version() string { return version.Version }

// Option configures how a job is driven, as opposed to what it does.
type Option func(*options)

type options struct {
	emit   func(Event)
	binary string
	mode   driver.Mode
	hooks  job.Hooks
	// A plugin's host keeps the checkpoints itself.
	resume       []byte
	onCheckpoint func(round int, data []byte)
	// origin is what the run has noted for its lineage.
	origin origin
}

// WithEvents calls handle for each event, one at a time. The job waits for it.
func WithEvents(handle func(Event)) Option { return func(o *options) { o.emit = handle } }

// WithWorkerBinary names the program that workers run: xgbrun, or any whose main starts with worker.Main.
func WithWorkerBinary(path string) Option { return func(o *options) { o.binary = path } }

// WithRank makes the caller one rank of a group that a scheduler starts, in place
// of Cluster's Workers or Hosts. It applies to Train, Predict and Evaluate. nil changes nothing.
func WithRank(rank *Rank) Option {
	return func(o *options) {
		if rank != nil {
			o.mode = driver.OneRank{Rank: *rank}
		}
	}
}

// FindRank completes a rank from the environment of Slurm, Open MPI, PMI,
// Kubeflow Trainer or a Kubernetes Indexed Job. What given sets comes first; an
// Index below 0 is not set. It returns nil if this process is not one of several.
func FindRank(given Rank) (*Rank, error) { return scheduler.Find(given, os.Getenv) }
