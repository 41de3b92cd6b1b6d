package simulation

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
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
