package driver

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/xgbrun/xgbrun/internal/cluster/launch"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
	"github.com/xgbrun/xgbrun/job"
)

// host is an entry of the worker list. Its connection lasts over restarts, so that no other job takes an agent in between.
type host struct {
	job.Host
	index int
	lease string
	conn  launch.Host
	// suspect says that the last loss was here, so the connection may be dead without showing it.
	suspect bool
}

func (h *host) disconnect() {
	if h.conn != nil {
		h.conn.Close()
		h.conn = nil
	}
}

// worker is a running process.
type worker struct {
	*wire.Conn
	host  *host
	hello protocol.Hello
	job.Placement
}

func closeAll(workers []*worker) {
	var closing sync.WaitGroup
	for _, w := range workers {
		if w != nil {
			closing.Go(w.Close)
		}
	}
	closing.Wait()
}

// final marks a loss that no restart will mend.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

func isFinal(err error) bool {
	_, ok := errors.AsType[final](err)
	return ok
}

// patience is how long a process gets to start, and a lost host to come back.
func (d *driver) patience() time.Duration { return max(d.Cluster.HeartbeatTimeout, 3*time.Second) }

// startWorkers starts a worker in every slot. After a restart, it gives up hosts that stay gone.
func (d *driver) startWorkers(ctx context.Context, order protocol.Order) ([]*worker, error) {
	order.Cluster = d.Cluster
	order.Cluster.Hosts = nil
	order.Text, _ = json.Marshal(d.Text) // It holds only plain values.
	order.PlainFiles = d.PlainFiles
	started := make([][]*worker, len(d.hosts))
	gone := make([]error, len(d.hosts))
	group, groupCtx := errgroup.WithContext(ctx)
	for i, h := range d.hosts {
		group.Go(func() (err error) {
			if started[i], err = d.startHost(groupCtx, h, order); err == nil {
				return nil
			}
			problem := fault.From(err)
			if h.Address != "localhost" {
				problem.Message = "host " + h.Address + ": " + problem.Message
			}
			if d.restarts == 0 || problem.Kind == job.ErrorInput {
				return final{problem}
			}
			gone[i] = problem
			return nil
		})
	}
	err := group.Wait()
	workers := slices.Concat(started...)
	if err == nil && ctx.Err() == nil {
		err = d.giveUp(gone, len(workers))
	}
	if err = errors.Join(err, ctx.Err()); err != nil {
		closeAll(workers)
		return nil, err
	}
	return workers, nil
}

// giveUp drops the hosts that are gone, if the job can go on with the workers that are left.
func (d *driver) giveUp(gone []error, left int) error {
	var kept []*host
	for i, err := range gone {
		switch {
		case err == nil:
			kept = append(kept, d.hosts[i])
		case d.Cluster.LocalData:
			return final{fault.Lost("%v; no other host has its data, so the job cannot go on", err)}
		case left < d.Cluster.MinWorkers:
			return final{fault.Lost("%v; that leaves %d workers, fewer than --min-workers %d", err, left, d.Cluster.MinWorkers)}
		default:
			d.warn("%v; going on without it, with all rows shared among the %d workers left", err, left)
		}
	}
	d.hosts = kept
	return nil
}

// startHost connects to a host and starts its workers. It keeps trying for as long as the errors are losses.
func (d *driver) startHost(ctx context.Context, h *host, order protocol.Order) ([]*worker, error) {
	order.Host, order.HostIndex = h.Host, h.index
	patience := d.Cluster.JoinTimeout
	if d.restarts > 0 {
		patience = d.patience()
	}
	if h.suspect {
		h.disconnect()
		h.suspect = false
	}
	options, err := d.launchOptions(h)
	if err != nil {
		return nil, err
	}
	warned := d.restarts > 0
	return network.Retry(ctx, patience, func(answer context.Context) (workers []*worker, err error) {
		if h.conn == nil {
			h.conn, err = d.Connect(answer, ctx, h.Host, options)
		}
		if err == nil {
			if workers, err = d.startSlots(ctx, h, order); err == nil {
				return workers, nil
			}
		}
		h.disconnect()
		if !fault.IsLost(err) {
			return nil, network.GiveUp(err)
		}
		if !warned && answer.Err() == nil {
			d.warn("host %s: %v; trying again for %v (--join-timeout)", h.Address, err, patience)
			warned = true
		}
		return nil, err
	})
}

// launchOptions returns what connecting to a host takes. Making the bundle reads
// the program and all its libraries, which must not count against the host's time to answer.
func (d *driver) launchOptions(h *host) (options launch.Options, err error) {
	options = launch.Options{Binary: d.Binary, Lease: h.lease, Heartbeat: d.Cluster.HeartbeatTimeout, Listener: d.listener}
	if route, _ := launch.RouteTo(h.Address); route == launch.SSH {
		options.Bundle, err = d.bundle()
	}
	return options, err
}

func (d *driver) startSlots(ctx context.Context, h *host, order protocol.Order) ([]*worker, error) {
	// Many processes at once start more slowly.
	ctx, cancel := context.WithTimeout(ctx, d.patience()+time.Duration(h.Slots)*100*time.Millisecond)
	defer cancel()
	workers := make([]*worker, h.Slots)
	group, ctx := errgroup.WithContext(ctx)
	for i := range workers {
		group.Go(func() (err error) {
			if workers[i], err = greet(ctx, h); err != nil {
				return err
			}
			workers[i].Post(order)
			workers[i].Watch(d.Cluster.HeartbeatTimeout, nil)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		closeAll(workers)
		return nil, err
	}
	return workers, nil
}

// greet starts a worker and checks its version.
func greet(ctx context.Context, h *host) (*worker, error) {
	stream, err := h.conn.Start(ctx)
	if err != nil {
		return nil, err
	}
	w := &worker{Conn: wire.New(stream), host: h}
	w.hello, err = wire.Expect[protocol.Hello](ctx, w.Conn)
	_, explained := errors.AsType[*job.Error](err)
	switch {
	case err == nil && w.hello.Version == protocol.Version():
		return w, nil
	case err == nil:
		err = fault.Failed("it runs xgbrun %s, but the driver runs %s; use one version everywhere", w.hello.Version, protocol.Version())
	case ctx.Err() != nil:
		err = fault.Lost("the worker did not start in time")
	case errors.Is(err, wire.ErrEncoding):
		err = fault.From(err)
	case !explained:
		err = fault.Lost("%v", err)
	}
	w.Close()
	return nil, err
}

// DescribeWorker starts a local worker only to hear what it has. A driver itself loads no library.
func DescribeWorker(ctx context.Context, binary string) (hello protocol.Hello, err error) {
	h := &host{Host: job.Host{Address: "localhost"}}
	if h.conn, err = launch.Connect(ctx, ctx, h.Host, launch.Options{Binary: binary}); err != nil {
		return hello, err
	}
	w, err := greet(ctx, h)
	if err != nil {
		return hello, fault.Failed("%v", err)
	}
	w.Close()
	return w.hello, nil
}

func (d *driver) findBundle(ctx context.Context) (launch.Bundle, error) {
	hello, err := DescribeWorker(ctx, d.Binary)
	if err != nil {
		return nil, err
	}
	return launch.NewBundle(d.Binary, hello.Libraries)
}
