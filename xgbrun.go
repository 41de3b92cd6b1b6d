// Package xgbrun trains XGBoost models on partitioned data, across any number of
// worker processes. How the rows are split, and which workers are lost on the
// way, does not change the answer.
//
// The caller's process is the driver. It never holds a rank and never loads
// libxgboost, so this package builds without cgo, and no failure in a job can
// harm the caller. Workers run the xgbrun binary, found on PATH or named with
// WithWorkerBinary.
//
// Every error is an *Error. Cancelling the context kills the workers.
package xgbrun

import (
	"github.com/xgbrun/xgbrun/internal/version"
	"github.com/xgbrun/xgbrun/job"
)

// The plain values of a job are documented in package job, which also has their constants.
//
//nolint:revive // A comment on each would only repeat that.
type (
	Job        = job.Job
	PredictJob = job.PredictJob
	ExecJob    = job.ExecJob
	Data       = job.Data
	Params     = job.Params
	Cluster    = job.Cluster
	Host       = job.Host
	Event      = job.Event
	Summary    = job.Summary
	Metrics    = job.Metrics
	Error      = job.Error
)

// Version returns the release of xgbrun. The driver and its workers must have the same.
func Version() string { return version.Version }

// Option configures how a job is driven, as opposed to what it does.
type Option func(*options)

type options struct {
	emit   func(Event)
	binary string
}

// WithEvents calls handle for each event, one at a time. The job waits for it.
func WithEvents(handle func(Event)) Option { return func(o *options) { o.emit = handle } }

// WithWorkerBinary names the program that workers run: xgbrun, or any whose main starts with worker.Main.
func WithWorkerBinary(path string) Option { return func(o *options) { o.binary = path } }
