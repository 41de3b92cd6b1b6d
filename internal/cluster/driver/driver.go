// Package driver starts a job's workers, watches them, and starts them again after a loss.
package driver

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/xgbrun/xgbrun/internal/cluster/launch"
	"github.com/xgbrun/xgbrun/internal/data/frames"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// Config describes a job to the driver.
type Config struct {
	Mode Mode
	// Cluster has been through Mode.Complete.
	Cluster job.Cluster
	// Connect reaches a host: launch.Connect, except in the simulation. Binary is the program that workers run.
	Connect func(ctx, whole context.Context, host job.Host, options launch.Options) (launch.Host, error)
	Binary  string
	// Emit receives the events, one at a time.
	Emit func(job.Event)

	// Identity is what the drivers of one job must have in common, if it has several. It is a value for JSON.
	Identity any
	// Sets gives workers their data.
	Sets frames.Source
	// Input says how workers read them.
	Input protocol.Input
	// Hooks answers their questions.
	Hooks job.Hooks

	// Task returns what an attempt is to do, and the round that it starts after.
	Task func() (task protocol.Task, round int, err error)
	Outputs
}

// Mode is one of the two ways to run a job: AllWorkers or OneRank.
type Mode interface {
	// Complete checks a cluster and fills in its defaults.
	Complete(job.Cluster) (job.Cluster, error)
	// Introduce emits any event that opens a job.
	Introduce(emit func(job.Event))
	// RequireAllWorkers refuses a function of the API, such as "Exec", that only AllWorkers can run.
	RequireAllWorkers(function string) error
	// HasOwnRows reports whether the driver's sets hold only the rows of its own worker.
	HasOwnRows() bool

	run(context.Context, *driver) (protocol.Done, error)
}

type driver struct {
	Config
	hosts    []*host
	start    time.Time
	restarts budget
	bundle   func() (launch.Bundle, error)
	// listener, if set, is for the first worker to inherit.
	listener net.Listener
	listing  listing

	// task is that of the latest attempt. hasRun says that there was one before it.
	task   protocol.Task
	hasRun bool
	// splitMatters says that the coordinator has found the model to depend on the number of workers.
	splitMatters bool
	// newcomersFailed says that the last attempt failed with new hosts. The next takes in none, to show whether they were the cause.
	newcomersFailed bool
	// reload is what starting again costs, as last measured.
	reload time.Duration
	// afterRound, if set, is told of each round that is reported.
	afterRound func(round int)
	// hookErr is the error of a hook that has failed the job. The copy that comes back from a worker has only its text.
	hookErr error

	mu     sync.Mutex
	warned map[string]bool
}

// Run runs a job to its end. When it returns, no local worker is left. Its error is a *job.Error.
func Run(ctx context.Context, config Config) (protocol.Done, error) {
	d := &driver{Config: config, start: time.Now(), warned: map[string]bool{}}
	d.bundle = sync.OnceValues(func() (launch.Bundle, error) { return d.findBundle(ctx) })
	jobID := rand.Text()
	for i, entry := range config.Cluster.Hosts {
		d.hosts = append(d.hosts, &host{Host: entry, index: i, lease: fmt.Sprint(jobID, "-", i)})
	}
	defer disconnectAll(d.hosts)

	done, err := config.Mode.run(ctx, d)
	switch {
	case err == nil:
		return done, nil
	case ctx.Err() != nil:
		return done, fault.Cancelled(ctx)
	}
	failure := fault.From(err)
	failure.Err = d.hookErr
	return done, failure
}

// emit shows each warning and note once, though every worker and attempt may raise it.
func (d *driver) emit(event job.Event) {
	if event.Kind == job.EventRound { // A plugin's host needs to know that before it moves the job to other workers.
		event.DependsOnSplit = d.splitMatters
	}
	d.mu.Lock()
	isRemark := event.Kind == job.EventWarning || event.Kind == job.EventNote
	if !isRemark || !d.warned[event.Message] {
		d.Emit(event)
	}
	if isRemark {
		d.warned[event.Message] = true
	}
	d.mu.Unlock()
	if event.Kind == job.EventRound && d.afterRound != nil {
		d.afterRound(event.Round)
	}
}

// report emits a warning or a note about something that may happen again, and is news each time.
func (d *driver) report(kind job.EventKind, format string, args ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.Emit(job.Event{Kind: kind, Message: fmt.Sprintf(format, args...)})
}

func (d *driver) warn(format string, args ...any) {
	d.emit(job.Event{Kind: job.EventWarning, Message: fmt.Sprintf(format, args...)})
}

// sleep waits for some time, or returns the error of a context that ends first.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
