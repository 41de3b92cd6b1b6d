package driver

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/tracker"
)

// AllWorkers is the Mode in which the driver starts every worker, and restarts the group after a loss.
type AllWorkers struct{}

// Complete implements Mode. Local workers become the host "localhost".
func (AllWorkers) Complete(c job.Cluster) (job.Cluster, error) { return complete(c) }

// Introduce implements Mode.
func (AllWorkers) Introduce(func(job.Event)) {}

// RequireAllWorkers implements Mode.
func (AllWorkers) RequireAllWorkers(string) error { return nil }

// HasOwnRows implements Mode.
func (AllWorkers) HasOwnRows() bool { return false }

func (AllWorkers) run(ctx context.Context, d *driver) (protocol.Done, error) {
	return d.withinMaxTime(ctx, d.runWithRestarts)
}

func (d *driver) runWithRestarts(ctx context.Context) (done protocol.Done, err error) {
	var round int
	if d.task, round, err = d.Task(); err != nil {
		return done, err
	}
	d.restarts = budget{limit: d.Cluster.MaxRestarts, furthest: int64(round)}
	for {
		workers, err := d.startWorkers(ctx, protocol.Order{Secret: rand.Text(), Restarted: d.hasRun})
		if err != nil {
			return protocol.Done{}, err
		}
		done, trained, failure := d.runAttempt(ctx, workers)
		if failure == nil {
			err := d.deliver(&done)
			return done, err
		}
		if ctx.Err() != nil {
			return done, failure
		}

		counts := d.review(failure, trained)
		var pause time.Duration
		if counts {
			if !fault.IsLost(failure) {
				return done, failure
			}
			if pause, err = d.restarts.spend(failure); err != nil {
				return done, err
			}
		}
		d.task = nil // It may hold a large model, of which the next task has a copy.
		if d.task, round, err = d.Task(); err != nil {
			return done, err
		}
		if counts {
			d.emit(job.Event{Kind: job.EventRestart, Cause: failure.Error(), Round: round})
		}
		if err := sleep(ctx, pause); err != nil {
			return done, err
		}
	}
}

// review notes what an attempt that has ended early says about the hosts. It reports whether
// that end counts against the job, which it does unless it came from taking in hosts.
func (d *driver) review(failure error, trained bool) (counts bool) {
	d.hasRun = true
	growing := errors.Is(failure, errGrowing)
	d.newcomersFailed = !growing && d.blameNewcomers(failure, trained)
	for _, h := range d.hosts {
		h.suspect = false
		if trained {
			h.newcomer = false
		}
	}
	return !growing && !d.newcomersFailed
}

// runAttempt follows some workers until the task is done or fails, or until it pays to take in
// hosts, which gives errGrowing. It tells the budget of all progress. trained says that it has finished a round.
func (d *driver) runAttempt(ctx context.Context, workers []*worker) (done protocol.Done, trained bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer d.probeAbsentHosts(ctx)()
	defer d.countProgress()()

	speed := &pace{began: time.Now()}
	d.afterRound = func(round int) {
		d.restarts.reach(int64(round))
		speed.finishRound(time.Now())
		d.reload = speed.reload()
		if ctx.Err() == nil && d.shouldGrow(round, speed) {
			cancel(errGrowing)
		}
	}
	defer func() { d.afterRound = nil }()

	done, err = d.lead(ctx, workers)
	if err != nil && errors.Is(context.Cause(ctx), errGrowing) {
		err = errGrowing
	}
	return done, speed.rounds > 0, err
}

// countProgress tells the budget of an attempt's predictions, until stop is called.
func (d *driver) countProgress() (stop func()) {
	writeChunk := d.Chunk
	var written int64
	d.Chunk = func(data []byte) error {
		written += int64(len(data))
		d.restarts.reach(written)
		return writeChunk(data)
	}
	return func() { d.Chunk = writeChunk }
}

// lead gives the task to the first of some workers, and follows them all until it is done or fails. It kills them then.
func (d *driver) lead(ctx context.Context, workers []*worker) (protocol.Done, error) {
	lead := protocol.Lead{Task: d.task, KeptFiles: d.listing.forLead()}
	var members []tracker.Member
	for i, w := range workers {
		lead.Nodes = append(lead.Nodes, w.node())
		members = append(members, tracker.Member{ID: strconv.Itoa(i), Node: w.node()})
	}
	for i, placement := range tracker.Place(members) { // The coordinator comes to the same.
		workers[i].Placement = placement
	}

	a, end := d.watch(ctx, workers)
	defer end()
	a.send(workers[0], lead)
	// What has broken a connection shows within a heartbeat or two, if it shows at all.
	causeWait := min(250*time.Millisecond+2*d.Cluster.HeartbeatTimeout/wire.Beats, 2*time.Second)
	return a.follow(ctx, causeWait)
}
