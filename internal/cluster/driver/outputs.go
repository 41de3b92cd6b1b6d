package driver

import (
	"context"
	"errors"
	"time"

	"github.com/xgbrun/xgbrun/internal/cluster/keeper"
	"github.com/xgbrun/xgbrun/internal/data/parts"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/cores"
	"github.com/xgbrun/xgbrun/internal/train/ledger"
	"github.com/xgbrun/xgbrun/job"
)

// Outputs takes what a job produces. Under a scheduler, only the first rank's driver uses any of it.
type Outputs struct {
	// Model is set for training and searches, and takes the rounds. MaxTime, if set, ends training with those that it has by then.
	Model   *keeper.Keeper
	MaxTime time.Duration
	// Chunk takes the output of a prediction as it comes.
	Chunk func([]byte) error
	// Part takes each part that a worker has written to a folder. Under a scheduler, it is called in every driver.
	Part func(parts.Part) error
	// Deliver, if set, stores the outputs.
	Deliver func(protocol.Done) error
	// Conclude, if set, completes the summary. splitMatters says that the model depends on the number of workers.
	Conclude func(summary *job.Summary, splitMatters bool)

	// delivering says that the job has got as far as Deliver.
	delivering bool
}

// takeRounds reports some rounds and keeps them. Their checkpoint comes later, and so is reported later.
func (d *driver) takeRounds(rounds protocol.Rounds) error {
	first := rounds.Standing.Stopping.Rounds - len(rounds.Metrics) + 1
	for i, metrics := range rounds.Metrics {
		d.emit(job.Event{Kind: job.EventRound, Round: first + i, Metrics: metrics})
	}
	return d.Model.Add(rounds)
}

// takeChange keeps the progress of a search.
func (d *driver) takeChange(change ledger.Change) error {
	progress, err := d.Model.Apply(change)
	if progress {
		d.restarts.keepWork()
	}
	return err
}

// deliver completes a job whose work is done.
func (d *driver) deliver(done *protocol.Done) (err error) {
	d.delivering = true
	start := time.Now()
	if d.Model != nil && !d.Model.KeepsSearch() {
		d.Model.Describe(&done.Summary)
	}
	if d.Deliver != nil {
		err = d.Deliver(*done)
	}
	if d.Model != nil {
		done.Summary.Seconds["report"] += time.Since(start).Seconds()
		done.Summary.DriverPeakMemory = cores.PeakMemory()
	}
	done.Summary.Restarts = d.restarts.spent
	done.Summary.Seconds["total"] = time.Since(d.start).Seconds()
	if d.Conclude != nil {
		d.Conclude(&done.Summary, d.splitMatters)
	}
	return err
}

var errOutOfTime = errors.New("the job's time is up")

func (d *driver) isOutOfTime() bool { return d.MaxTime > 0 && time.Since(d.start) >= d.MaxTime }

// withinMaxTime calls run, which ends by delivering. If the time is up before that, it
// ends run's context, without waiting for the round in progress, and delivers the rounds so far.
func (d *driver) withinMaxTime(ctx context.Context, run func(context.Context) (protocol.Done, error)) (protocol.Done, error) {
	if d.MaxTime == 0 {
		return run(ctx)
	}
	limited, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() {
		select {
		case <-time.After(d.MaxTime - time.Since(d.start)):
			d.Model.AwaitCheck(limited)
			end(errOutOfTime)
		case <-limited.Done():
		}
	}()
	done, err := run(limited)
	if err == nil || d.delivering || ctx.Err() != nil || !d.isOutOfTime() {
		return done, err
	}

	summary, finished, hasRounds := d.Model.SoFar()
	if !hasRounds && limited.Err() == nil { // It has failed while it was checking a checkpoint.
		return done, err
	}
	if !hasRounds {
		return done, fault.Failed("no round had finished after --max-time %v, so there is no model", d.MaxTime)
	}
	if !finished {
		summary.StoppedBy = job.StoppedByMaxTime
	}
	done = protocol.Done{Summary: summary}
	err = d.deliver(&done)
	return done, err
}
