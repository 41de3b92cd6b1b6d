// Package driver starts a job's workers, watches them, and starts them again after a loss.
package driver

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/xgbrun/xgbrun/internal/checkpoint"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/frames"
	"github.com/xgbrun/xgbrun/internal/launch"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// Config describes a job to the driver.
type Config struct {
	// Cluster has been through Complete.
	Cluster job.Cluster
	// Binary is the program that workers run.
	Binary string
	// Emit receives the events, one at a time.
	Emit func(job.Event)

	// Seat, if set, makes this the driver of one worker in a group that a scheduler starts.
	Seat *Seat
	// Sets gives workers their data.
	Sets frames.Source
	Text job.TextFormat

	// Task returns what an attempt is to do, and the round that it starts after.
	Task func() (task any, round int, err error)
	// Checkpoint, Trial and Chunk take what the coordinator sends on the way.
	Checkpoint func(*checkpoint.Checkpoint)
	Trial      func(protocol.Trial)
	Chunk      func([]byte) error
	// Deliver, if set, stores the outputs. Of a group of Seats, only the first calls any of these.
	Deliver func(protocol.Done) error
}

type driver struct {
	Config
	hosts    []*host
	listener *os.File // for the first worker under a scheduler
	start    time.Time
	restarts int
	bundle   func() (launch.Bundle, error)

	mu     sync.Mutex
	warned map[string]bool
}

// Run runs a job to its end. When it returns, no local worker is left. Its error is a *job.Error.
func Run(ctx context.Context, config Config) (protocol.Done, error) {
	d := &driver{Config: config, start: time.Now(), warned: map[string]bool{}}
	d.bundle = sync.OnceValues(func() (launch.Bundle, error) { return d.findBundle(ctx) })
	for i, entry := range config.Cluster.Hosts {
		d.hosts = append(d.hosts, &host{Host: entry, index: i, lease: rand.Text()})
	}
	defer d.release()

	run := d.persist
	if d.Seat != nil {
		run = d.sit
	}
	done, err := run(ctx)
	switch {
	case err == nil:
		return done, nil
	case ctx.Err() != nil:
		return done, fault.Cancelled(ctx)
	}
	return done, fault.From(err)
}

// deliver completes a job that the coordinator has done.
func (d *driver) deliver(done *protocol.Done) (err error) {
	if d.Deliver != nil {
		err = d.Deliver(*done)
	}
	done.Summary.Restarts = d.restarts
	done.Summary.Seconds["total"] = time.Since(d.start).Seconds()
	return err
}

func (d *driver) persist(ctx context.Context) (protocol.Done, error) {
	task, _, err := d.Task()
	for pause := 100 * time.Millisecond; err == nil; pause = min(2*pause, 10*time.Second) {
		var done protocol.Done
		var lost error
		if done, lost = d.attempt(ctx, task); lost == nil {
			return done, d.deliver(&done)
		}
		if !fault.IsLost(lost) || isFinal(lost) || ctx.Err() != nil {
			return done, lost
		}
		if d.restarts == *d.Cluster.MaxRestarts {
			final := fault.From(lost)
			if d.restarts > 0 {
				final.Message += fmt.Sprintf("; giving up after restart %d of %[1]d (--max-restarts)", d.restarts)
			}
			return done, final
		}
		d.restarts++
		var round int
		if task, round, err = d.Task(); err != nil {
			break
		}
		d.emit(job.Event{Kind: job.EventRestart, Cause: lost.Error(), Round: round})
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return protocol.Done{}, err
}

// emit shows each warning once, though every worker and attempt may raise it.
func (d *driver) emit(event job.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if event.Kind == job.EventWarning {
		if d.warned[event.Message] {
			return
		}
		d.warned[event.Message] = true
	}
	d.Emit(event)
}

func (d *driver) warn(format string, args ...any) {
	d.emit(job.Event{Kind: job.EventWarning, Message: fmt.Sprintf(format, args...)})
}

func (d *driver) release() {
	var closing sync.WaitGroup
	for _, h := range d.hosts {
		closing.Go(h.disconnect)
	}
	closing.Wait()
}
