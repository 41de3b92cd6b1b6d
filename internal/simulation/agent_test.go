package simulation

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/xgbrun/xgbrun/internal/cluster/launch"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
	"github.com/xgbrun/xgbrun/job"
)

// daemon is the agent of a machine. Its leases are the real ones.
type daemon struct {
	launch.Leases
	draining atomic.Bool
	// otherVersion makes it refuse to start workers.
	otherVersion atomic.Bool
}

// drain is SIGTERM for the agent.
func (d *daemon) drain() {
	d.draining.Store(true)
	go d.Drain()
}

// agent is a driver's connection to a machine. It implements launch.Host.
type agent struct {
	driver  *process
	machine *machine
	daemon  *daemon
	// lease is nil for the driver's own machine.
	lease *launch.Lease
	// listener, if set, is for the worker to inherit.
	listener net.Listener
	// ctx ends with the connection.
	ctx   context.Context
	close func()
}

// connectFrom returns the driver.Config.Connect of a driver.
func connectFrom(driver *process) func(_, _ context.Context, _ job.Host, _ launch.Options) (launch.Host, error) {
	w := driver.world
	return func(ctx, _ context.Context, host job.Host, options launch.Options) (launch.Host, error) {
		route, name := launch.RouteTo(host.Address)
		if route == launch.Local {
			return &agent{
				driver: driver, machine: driver.machine, daemon: &daemon{}, listener: options.Listener, ctx: driver.ctx, close: func() {},
			}, nil
		}
		a := &agent{driver: driver, machine: w.machines[name], daemon: w.daemons[name]}
		if w.awaitRoute(ctx, driver.machine, a.machine) != nil || sleep(ctx, latencyOf(driver.name+" dials "+name)) != nil {
			return nil, fault.Lost("it did not answer in time")
		}
		var err error
		if a.lease, err = a.daemon.Claim(ctx, options.Lease, driver.name); err != nil {
			return nil, err
		}
		var cancel context.CancelFunc
		a.ctx, cancel = context.WithCancel(driver.ctx)
		a.close = sync.OnceFunc(func() {
			cancel()
			a.lease.Release()
		})
		go a.watch()
		return a, nil
	}
}

// watch ends the connection when its heartbeats stay away.
func (a *agent) watch() {
	defer a.close()
	for missed := 0; missed < wire.Beats && sleep(a.ctx, heartbeatTimeout/wire.Beats) == nil; {
		missed++
		if !a.driver.world.blockedUntil(a.driver.machine, a.machine).After(time.Now()) {
			missed = 0
		}
	}
}

func (a *agent) Confirm() {
	if a.lease != nil {
		a.lease.Confirm()
	}
}

func (a *agent) Err() error {
	if a.ctx.Err() != nil {
		return fault.Lost("the connection to the agent broke")
	}
	if a.daemon.draining.Load() {
		return launch.ErrDraining
	}
	return nil
}

func (a *agent) Close() { a.close() }

func (a *agent) Start(ctx context.Context) (io.ReadWriteCloser, error) {
	w := a.driver.world
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.ctx, cancel)()
	if w.awaitRoute(ctx, a.driver.machine, a.machine) != nil || a.ctx.Err() != nil {
		return nil, fault.Lost("the connection to the agent broke")
	}
	if a.daemon.otherVersion.Load() {
		return nil, fault.Failed("it runs another version")
	}
	p, stream := w.addWorker(a.driver, a.machine)
	var inherited net.Listener
	if a.listener != nil {
		inherited = p.inherit(a.listener.(*listener).socket)
	}
	go runWorker(p, inherited)
	return workerStream{conn: stream, worker: p}, nil
}

// workerStream is the driver's end of its stream to a worker.
type workerStream struct {
	*conn
	worker *process
}

// Close has the agent kill the worker. An agent that is cut off from the driver does so when its lease lapses.
func (s workerStream) Close() error {
	s.shutDown()
	wait := s.latency / 2
	if s.world.blockedUntil(s.owner.machine, s.worker.machine).After(time.Now()) {
		wait += heartbeatTimeout
	}
	time.AfterFunc(wait, func() { s.worker.exit("the worker ended") })
	return nil
}
