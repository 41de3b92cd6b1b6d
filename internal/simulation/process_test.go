package simulation

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/xgbrun/xgbrun/internal/cluster/launch"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// process is a simulated process: a driver or a worker. Its goroutines are ordinary ones, so it
// is killed by closing all that it has open, and frozen by holding up every use of the network.
type process struct {
	world   *world
	machine *machine
	name    string
	// ctx ends when the process does.
	ctx    context.Context
	cancel context.CancelFunc
	frozen atomic.Bool
	// dials counts its connections. One goroutine makes them all.
	dials int
	// toDriver is a worker's end of its stream to the driver.
	toDriver *conn

	mu      sync.Mutex
	cleanUp []func()
}

func (w *world) newProcess(m *machine, name string) *process {
	p := &process{world: w, machine: m, name: name}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// atExit has the end of the process close something.
func (p *process) atExit(shutDown func()) {
	p.mu.Lock()
	p.cleanUp = append(p.cleanUp, shutDown)
	p.mu.Unlock()
	if p.ctx.Err() != nil {
		shutDown()
	}
}

// exit ends the process. A worker's driver reads how.
func (p *process) exit(how string) {
	if p.toDriver != nil {
		// Collecting the exit status takes a while. Meanwhile, other workers may report their broken connections.
		reaping := time.Duration(hashOf(p.name+" ends") % uint64(5*time.Millisecond))
		p.toDriver.shutDownWith(errors.New(how), reaping)
	}
	p.cancel()
	p.mu.Lock()
	cleanUp := p.cleanUp
	p.mu.Unlock()
	for _, shutDown := range cleanUp {
		shutDown()
	}
}

// awaitThaw holds up a frozen process, until it is killed.
func (p *process) awaitThaw() {
	if p.frozen.Load() {
		<-p.ctx.Done()
	}
}

// agent starts workers on a machine for a driver. It implements launch.Host.
type agent struct {
	driver  *process
	machine *machine
	// listener, if set, is for the worker to inherit.
	listener net.Listener
}

// connectFrom returns the driver.Config.Connect of a driver.
func connectFrom(driver *process) func(_, _ context.Context, _ job.Host, _ launch.Options) (launch.Host, error) {
	return func(ctx, _ context.Context, host job.Host, options launch.Options) (launch.Host, error) {
		a := agent{driver: driver, machine: driver.machine, listener: options.Listener}
		if route, name := launch.RouteTo(host.Address); route != launch.Local {
			a.machine = driver.world.machines[name]
		}
		if driver.world.awaitRoute(ctx, driver.machine, a.machine) != nil {
			return nil, fault.Lost("it did not answer in time")
		}
		return a, nil
	}
}

func (agent) Close() {}

func (a agent) Start(ctx context.Context) (io.ReadWriteCloser, error) {
	w := a.driver.world
	if w.awaitRoute(ctx, a.driver.machine, a.machine) != nil {
		return nil, fault.Lost("the connection to the agent broke")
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
