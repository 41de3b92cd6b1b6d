package driver

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/netip"
	"strconv"
	"time"

	"github.com/xgbrun/xgbrun/internal/cluster/launch"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/tracker"
)

// The pause before a restart doubles from the first of these to the second.
const (
	firstPause   = 100 * time.Millisecond
	longestPause = 10 * time.Second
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

func (d *driver) runWithRestarts(ctx context.Context) (protocol.Done, error) {
	task, _, err := d.Task()
	if err != nil {
		return protocol.Done{}, err
	}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		done, failure := d.runAttempt(ctx, task)
		if failure == nil {
			err := d.deliver(&done)
			return done, err
		}
		if !fault.IsLost(failure) || isFinal(failure) || ctx.Err() != nil {
			return done, failure
		}
		if d.restarts == *d.Cluster.MaxRestarts {
			return done, d.outOfRestarts(failure)
		}

		d.restarts++
		var round int
		if task, round, err = d.Task(); err != nil {
			return done, err
		}
		d.emit(job.Event{Kind: job.EventRestart, Cause: failure.Error(), Round: round})
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return done, ctx.Err()
		}
	}
}

func (d *driver) outOfRestarts(loss error) error {
	err := fault.From(loss)
	if d.restarts > 0 {
		err.Message += fmt.Sprintf("; giving up after restart %d of %[1]d (--max-restarts)", d.restarts)
	}
	return err
}

// runAttempt starts all workers, and follows them until the task is done or fails.
func (d *driver) runAttempt(ctx context.Context, task protocol.Task) (protocol.Done, error) {
	workers, err := d.startWorkers(ctx, protocol.Order{Secret: rand.Text(), Restarted: d.restarts > 0})
	if err != nil {
		return protocol.Done{}, err
	}
	lead := protocol.Lead{Task: task, KeptFiles: d.listing.forLead()}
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

// node names the worker's machine. A name in the worker list counts; an address does not.
func (w *worker) node() string {
	route, name := launch.RouteTo(w.host.Address)
	if _, err := netip.ParseAddr(name); route != launch.SSH || err == nil {
		name = ""
	}
	return cmp.Or(w.host.Node, name, w.hello.Node)
}
