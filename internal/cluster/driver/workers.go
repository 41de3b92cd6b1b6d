package driver

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/xgbrun/xgbrun/internal/cluster/launch"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
	"github.com/xgbrun/xgbrun/job"
)

// worker is a running process.
type worker struct {
	*wire.Conn
	host  *host
	hello protocol.Hello
	job.Placement
}

// node names the worker's machine. A name in the worker list counts; an address does not.
func (w *worker) node() string {
	route, name := launch.RouteTo(w.host.Address)
	if _, err := netip.ParseAddr(name); route != launch.SSH || err == nil {
		name = ""
	}
	return cmp.Or(w.host.Node, name, w.hello.Node)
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
	if hello.NCCL != "" && protocol.UsesGPUs(d.task) { // It has hundreds of MiB.
		hello.Libraries = append(hello.Libraries, hello.NCCL)
	}
	return launch.NewBundle(d.Binary, hello.Libraries)
}
