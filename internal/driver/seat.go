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
	"github.com/xgbrun/xgbrun/internal/network"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/version"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/tracker"
)

const (
	maxWorldSize = 1 << 16
	// refusalWait bounds the wait for ranks that would only be told that the job cannot start.
	refusalWait = 3 * time.Second
	// verdictWait bounds the wait for all ranks to have heard how the job ended.
	verdictWait = 2 * time.Second
)

// Seat is a place in a group that a scheduler starts.
type Seat struct {
	job.Rank
	// Listener, if set, is where the first rank listens. Run closes it.
	Listener net.Listener
	// OwnRows says that the sets hold only this rank's rows.
	OwnRows bool
	// Job is what all ranks must have in common, as a value for JSON.
	Job any
}

// CompleteSeat is Complete for a job that runs in a Seat.
func CompleteSeat(c job.Cluster, rank job.Rank) (job.Cluster, error) {
	_, port, err := net.SplitHostPort(rank.Tracker)
	switch number, _ := strconv.Atoi(port); {
	case c.Workers != 0 || len(c.Hosts) > 0:
		return c, fault.Input("the scheduler starts the ranks, so --workers and --hosts do not apply")
	case rank.WorldSize < 1 || rank.WorldSize > maxWorldSize:
		return c, fault.Input("the world size must be between 1 and %d, not %d", maxWorldSize, rank.WorldSize)
	case rank.Index < 0 || rank.Index >= rank.WorldSize:
		return c, fault.Input("rank %d is not in a group of %d, whose ranks count from 0", rank.Index, rank.WorldSize)
	case err != nil || number < 1 || number > 65535:
		return c, fault.Input("the tracker's address must be HOST:PORT, not %q", rank.Tracker)
	case rank.Cores < 0 || rank.Cores > maxThreads:
		return c, fault.Input("a rank's cores must be between 1 and %d", maxThreads)
	}
	c.MaxRestarts, c.MinWorkers, c.JoinTimeout = new(0), 1, cmp.Or(c.JoinTimeout, job.DefaultRankJoinTimeout)
	if c, err = Complete(c); err == nil {
		c.Hosts[0] = job.Host{Address: "localhost", Slots: 1, Node: rank.Node, Advertise: rank.Advertise}
	}
	return c, err
}

// sit runs this seat's worker, once.
func (d *driver) sit(ctx context.Context) (done protocol.Done, err error) {
	order, err := d.seatOrder()
	if err != nil {
		return done, err
	}
	host, port, _ := net.SplitHostPort(d.Seat.Tracker)
	first := d.Seat.Index == 0
	var task any
	var refusal error
	if first {
		if task, _, refusal = d.Task(); refusal != nil {
			task, d.Cluster.JoinTimeout = nil, min(d.Cluster.JoinTimeout, refusalWait)
		}
		if err := d.listenAt(host, port); err != nil {
			return done, cmp.Or(refusal, err)
		}
	}
	workers, err := d.startWorkers(ctx, order)
	if d.listener != nil {
		_ = d.listener.Close() // It must end with the worker's.
	}
	if err != nil {
		return done, cmp.Or(refusal, err)
	}
	w := workers[0]
	w.Rank, w.Host = d.Seat.Index, order.Seat.Node // until it is placed
	a, end := d.watch(ctx, workers)
	defer end()
	if !first {
		number, _ := strconv.Atoi(port)
		a.send(w, protocol.Meet{Index: d.Seat.Index, Name: "rank 0", Hosts: []string{host}, Port: number})
		return a.follow(ctx)
	}

	lead := protocol.Lead{Task: task, Members: make([]tracker.Member, d.Seat.WorldSize)}
	for i := range lead.Members {
		lead.Members[i].ID = strconv.Itoa(i)
	}
	a.send(w, lead)
	if done, err = a.follow(ctx); err == nil {
		err = d.deliver(&done)
	}
	err = cmp.Or(refusal, err)
	a.announce(ctx, done.Summary, err)
	return done, err
}

func (d *driver) seatOrder() (protocol.Order, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return protocol.Order{}, err
	}
	common, err := json.Marshal([]any{d.Seat.WorldSize, d.Seat.OwnRows, d.Cluster.LocalData, d.Cluster.HeartbeatTimeout, d.Seat.Job})
	if err != nil {
		return protocol.Order{}, err
	}
	seat := &protocol.Seat{
		Version: version.Version, Node: cmp.Or(d.Seat.Node, hostname), Job: fmt.Sprintf("%x", sha256.Sum256(common)),
		Cores: cmp.Or(d.Cluster.Threads, d.Seat.Cores), Disk: hostname,
	}
	if d.Cluster.Threads = 0; d.Seat.OwnRows {
		d.Cluster.LocalData, seat.Disk = true, strconv.Itoa(d.Seat.Index)
	}
	return protocol.Order{Secret: d.Seat.Secret, Seat: seat}, nil
}

// listenAt opens the port that the other ranks know, for the worker to inherit.
func (d *driver) listenAt(host, port string) (err error) {
	listener := d.Seat.Listener
	if listener == nil {
		// The tracker's name may be that of a service or a gateway, which is no address of this machine.
		if !network.IsLoopback(host) {
			host = ""
		}
		if listener, err = net.Listen("tcp", net.JoinHostPort(host, port)); err != nil {
			return fault.Failed("rank 0 cannot listen for the others: %v; choose another port with --tracker", err)
		}
	}
	defer listener.Close()
	if bind, _ := network.Split(listener.Addr()); !bind.IsUnspecified() {
		d.hosts[0].Bind = bind.String()
	}
	d.listener, err = listener.(*net.TCPListener).File()
	return err
}

// announce has the coordinator tell the other ranks how the job ended. If that fails, they report this one as lost.
func (a *attempt) announce(ctx context.Context, summary job.Summary, err error) {
	verdict, w := protocol.Verdict{Summary: summary}, a.workers[0]
	if err != nil {
		verdict.Err = fault.From(err)
	}
	a.send(w, verdict)
	for deadline := time.After(verdictWait); ; {
		select {
		case n := <-a.news:
			if _, told := n.message.(protocol.Told); !told {
				continue
			}
		case <-w.Context().Done():
		case <-ctx.Done():
		case <-deadline:
		}
		return
	}
}
