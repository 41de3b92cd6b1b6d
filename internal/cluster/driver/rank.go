package driver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/job"
)

const (
	maxWorldSize = 1 << 16
	// refusalWait bounds the wait for ranks that would only be told that the job cannot start.
	refusalWait = 3 * time.Second
	// verdictWait bounds the wait for all ranks to have heard how the job ended.
	verdictWait = 2 * time.Second
)

// OneRank is the Mode in which the driver runs one worker of a group that a scheduler starts.
// It restarts nothing: that is left to the scheduler.
type OneRank struct {
	job.Rank
	// Listener, if set, is where the first rank listens. Run closes it.
	Listener net.Listener
	// OwnRows says that the sets hold only this rank's rows.
	OwnRows bool
}

// Introduce implements Mode.
func (r OneRank) Introduce(emit func(job.Event)) {
	if r.Scheduler != "" {
		message := fmt.Sprintf("rank %d of %d, from %s; the tracker is at %s", r.Index, r.WorldSize, r.Scheduler, r.Tracker)
		emit(job.Event{Kind: job.EventScheduler, Message: message})
	}
}

// RequireAllWorkers implements Mode.
func (OneRank) RequireAllWorkers(function string) error {
	return fault.Input("%s cannot run as a Rank", function)
}

// HasOwnRows implements Mode.
func (r OneRank) HasOwnRows() bool { return r.OwnRows }

// Complete implements Mode.
func (r OneRank) Complete(c job.Cluster) (job.Cluster, error) {
	_, port, err := net.SplitHostPort(r.Tracker)
	number, _ := strconv.Atoi(port)
	switch {
	case c.Workers != 0 || len(c.Hosts) > 0:
		return c, fault.Input("the scheduler starts the ranks, so --workers and --hosts do not apply")
	case r.WorldSize < 1 || r.WorldSize > maxWorldSize:
		return c, fault.Input("the world size must be between 1 and %d, not %d", maxWorldSize, r.WorldSize)
	case r.Index < 0 || r.Index >= r.WorldSize:
		return c, fault.Input("rank %d is not in a group of %d, whose ranks count from 0", r.Index, r.WorldSize)
	case err != nil || number < 1 || number > 65535:
		return c, fault.Input("the tracker's address must be HOST:PORT, not %q", r.Tracker)
	case r.Cores < 0 || r.Cores > maxThreads:
		return c, fault.Input("a rank's cores must be between 1 and %d", maxThreads)
	}
	c.MaxRestarts = new(0)
	c.MinWorkers = 1
	c.JoinTimeout = cmp.Or(c.JoinTimeout, job.DefaultRankJoinTimeout)
	if c, err = complete(c); err != nil {
		return c, err
	}
	c.Hosts[0] = job.Host{Address: "localhost", Slots: 1, Node: r.Node, Advertise: r.Advertise}
	return c, nil
}

func (r OneRank) run(ctx context.Context, d *driver) (protocol.Done, error) {
	seat, err := r.seat(d)
	if err != nil {
		return protocol.Done{}, err
	}
	d.Cluster.Threads = 0 // They are in the seat, since each rank has its own.
	d.Cluster.LocalData = d.Cluster.LocalData || r.OwnRows
	order := protocol.Order{Secret: r.Secret, Seat: seat}
	if r.Index == 0 {
		return r.runAsFirst(ctx, d, order)
	}

	a, end, err := r.startWorker(ctx, d, order)
	if err != nil {
		return protocol.Done{}, err
	}
	defer end()
	host, port, _ := net.SplitHostPort(r.Tracker) // Complete has checked it.
	number, _ := strconv.Atoi(port)
	a.send(a.workers[0], protocol.Meet{Index: r.Index, Name: "rank 0", Hosts: []string{host}, Port: number})
	return a.follow(ctx, 0)
}

// runAsFirst runs the worker with the coordinator, delivers the outputs, and has the other ranks told how the job ended.
func (r OneRank) runAsFirst(ctx context.Context, d *driver, order protocol.Order) (done protocol.Done, err error) {
	task, _, refusal := d.Task()
	if refusal != nil { // The ranks still meet, briefly, so that all of them learn why.
		task = nil
		d.Cluster.JoinTimeout = min(d.Cluster.JoinTimeout, refusalWait)
	}
	if d.listener, err = r.listen(); err != nil {
		return done, cmp.Or(refusal, err)
	}
	if bind, _ := network.Split(d.listener.Addr()); !bind.IsUnspecified() {
		d.hosts[0].Bind = bind.String()
	}
	a, end, err := r.startWorker(ctx, d, order)
	_ = d.listener.Close() // The worker has a copy, and the port must close when that ends.
	if err != nil {
		return done, cmp.Or(refusal, err)
	}
	defer end()

	a.send(a.workers[0], protocol.Lead{Task: task, Nodes: make([]string, r.WorldSize)})
	done, err = d.withinMaxTime(ctx, func(ctx context.Context) (protocol.Done, error) {
		done, err := a.follow(ctx, 0) // This driver sees no other worker, so there is no better cause to wait for.
		if err == nil {
			err = d.deliver(&done)
		}
		return done, err
	})
	err = cmp.Or(refusal, err)
	a.announce(ctx, done.Summary, err)
	return done, err
}

// startWorker starts this rank's worker, and watches it until end is called.
func (r OneRank) startWorker(ctx context.Context, d *driver, order protocol.Order) (a *attempt, end func(), err error) {
	workers, err := d.startWorkers(ctx, order)
	if err != nil {
		return nil, nil, err
	}
	workers[0].Placement = job.Placement{Rank: r.Index, Host: order.Seat.Node} // until the coordinator has placed it
	a, end = d.watch(ctx, workers)
	return a, end, nil
}

// seat describes this rank to the coordinator.
func (r OneRank) seat(d *driver) (*protocol.Seat, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	common, err := json.Marshal([]any{r.WorldSize, r.OwnRows, d.Cluster.LocalData, d.Cluster.HeartbeatTimeout, d.Cluster.Ring, d.Identity})
	if err != nil {
		return nil, err
	}
	seat := &protocol.Seat{
		Version: protocol.Version(), Node: cmp.Or(r.Node, hostname), Job: fmt.Sprintf("%x", sha256.Sum256(common)),
		Cores: cmp.Or(d.Cluster.Threads, r.Cores), Disk: hostname,
	}
	if r.OwnRows {
		seat.Disk = strconv.Itoa(r.Index)
	}
	return seat, nil
}

// listen opens the port that the other ranks know.
func (r OneRank) listen() (net.Listener, error) {
	if r.Listener != nil {
		return r.Listener, nil
	}
	host, port, _ := net.SplitHostPort(r.Tracker) // Complete has checked it.
	// The tracker's name may be that of a service or a gateway, which is no address of this machine.
	if !network.IsLoopback(host) {
		host = ""
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fault.Failed("rank 0 cannot listen for the others: %v; choose another port with --tracker", err)
	}
	return listener, nil
}

// announce has the coordinator tell the other ranks how the job ended. If that fails, they report this one as lost.
func (a *attempt) announce(ctx context.Context, summary job.Summary, err error) {
	if err != nil && ctx.Err() != nil { // To the others, a rank that was stopped is lost: worth a retry.
		return
	}
	verdict := protocol.Verdict{Summary: summary}
	if err != nil {
		verdict.Err = fault.From(err)
	}
	w := a.workers[0]
	a.send(w, verdict)
	deadline := time.After(verdictWait)
	for {
		select {
		case n := <-a.news:
			if _, passed := n.message.(protocol.VerdictPassed); passed {
				return
			}
		case <-w.Context().Done():
			return
		case <-ctx.Done():
			return
		case <-deadline:
			return
		}
	}
}
