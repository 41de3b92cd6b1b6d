// Package tracker introduces libxgboost's workers to each other and gives each
// its rank. No training data passes through it. It speaks the rabit protocol of
// libxgboost 3.4, so stock XGBoost workers in any language can use it.
//
// A worker's dmlc_task_id has the form [SECRET:]ID[@NODE]. ID orders the workers
// and NODE groups them; see Place. A tracker that is given its Members takes no NODE.
//
// Each connection is served on its own, under a deadline and a size limit, so a
// stray one cannot hold up the group. Only the secret keeps out one that speaks the protocol.
package tracker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/xgbrun/xgbrun/internal/transport/accept"
	"github.com/xgbrun/xgbrun/internal/transport/rabit"
	"github.com/xgbrun/xgbrun/job"
)

const requestTimeout = 30 * time.Second

// Config describes the group that a Tracker serves.
type Config struct {
	// Workers is the size of the group, if workers with any ID may join.
	Workers int
	// Members lists the only workers that may join.
	Members []Member
	// Secret, if set, must start every task id. It travels in clear text.
	Secret string
	// Timeout is the time that all workers have to arrive; 0 means no limit.
	Timeout time.Duration
	// Advertise is the host in Env. The default is the listener's address, or the
	// machine's name if it listens on all addresses.
	Advertise string

	// Placed, if set, is called for each worker, by rank, once all have arrived.
	Placed func(Member, job.Placement)
	// Log, if set, receives what workers print and why connections were refused.
	// Calls to Placed and Log do not overlap, and must not call the Tracker.
	Log func(line string)
}

// Env is what a worker needs to find its tracker. As JSON, it fits XGBoost's CommunicatorContext.
type Env struct {
	URI  string `json:"dmlc_tracker_uri"`
	Port int    `json:"dmlc_tracker_port"`
}

// Tracker serves one group, once.
type Tracker struct {
	config Config
	env    Env
	// ctx ends with the tracker, and its cause is the outcome.
	ctx   context.Context
	end   context.CancelCauseFunc
	tasks sync.WaitGroup

	mu    sync.Mutex
	group *rendezvous
	ready chan struct{} // closed when the group is complete
}

var (
	errFinished = errors.New("all workers have finished")
	errClosed   = errors.New("the tracker was closed")
)

// Serve starts a tracker on a TCP listener, which it takes over.
func Serve(listener net.Listener, config Config) (*Tracker, error) {
	group, err := newRendezvous(config)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	address := addressOf(listener.Addr())
	host, err := advertisedHost(config, address.Addr())
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	t := &Tracker{config: config, group: group, ready: make(chan struct{}), env: Env{URI: host, Port: int(address.Port())}}
	t.ctx, t.end = context.WithCancelCause(context.Background())
	t.tasks.Go(func() { t.accept(listener) })
	t.tasks.Go(func() {
		t.enforceTimeout()
		<-t.ctx.Done()
		_ = listener.Close()
	})
	return t, nil
}

func advertisedHost(config Config, listening netip.Addr) (string, error) {
	switch {
	case config.Advertise != "":
		return config.Advertise, nil
	case listening.IsUnspecified():
		return os.Hostname()
	}
	return listening.String(), nil
}

// Env returns the tracker's address.
func (t *Tracker) Env() Env { return t.env }

// Arrived returns the number of workers that have joined the group.
func (t *Tracker) Arrived() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.group.waiting)
}

// Wait returns nil once every worker has finalized. It returns an error if some
// do not arrive in time, or one reports a failure. The protocol gives no sign of
// a worker that dies after it got its rank: whoever started the workers must watch them.
func (t *Tracker) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-t.ctx.Done():
	}
	if err := context.Cause(t.ctx); !errors.Is(err, errFinished) {
		return err
	}
	return nil
}

// Close stops the tracker and drops its connections.
func (t *Tracker) Close() {
	t.end(errClosed)
	t.tasks.Wait()
}

func (t *Tracker) enforceTimeout() {
	if t.config.Timeout <= 0 {
		return
	}
	select {
	case <-t.ctx.Done():
	case <-time.After(t.config.Timeout):
		t.mu.Lock()
		defer t.mu.Unlock()
		if !t.group.complete() {
			t.end(fmt.Errorf("only %d of %d workers arrived within %v; %s",
				len(t.group.waiting), t.group.size, t.config.Timeout, t.group.absentees()))
		}
	}
}

func (t *Tracker) accept(listener net.Listener) {
	for {
		conn, open := accept.Next(t.ctx, listener)
		if !open {
			t.end(errClosed)
			return
		}
		t.tasks.Go(func() {
			defer conn.Close()
			stopWatching := context.AfterFunc(t.ctx, func() { _ = conn.Close() })
			defer stopWatching()
			if err := t.serve(conn); err != nil && t.ctx.Err() == nil {
				t.logf("dropped a connection from %s: %v", conn.RemoteAddr(), err)
			}
		})
	}
}

func (t *Tracker) serve(conn net.Conn) error {
	if err := conn.SetDeadline(time.Now().Add(requestTimeout)); err != nil {
		return err
	}
	greeting, command, err := readRequest(conn)
	if err != nil {
		return err
	}
	member, err := t.group.identify(greeting.TaskID)
	if err != nil {
		return err
	}
	if command.Code == rabit.Start {
		return t.start(conn, &arrival{
			Member: member, port: command.Port,
			from: addressOf(conn.RemoteAddr()).Addr(), to: addressOf(conn.LocalAddr()).Addr(),
		})
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.group.holds(member, greeting.Rank) {
		return fmt.Errorf("task %q does not hold rank %d", member.ID, greeting.Rank)
	}
	switch command.Code {
	case rabit.Shutdown:
		if t.group.leave(greeting.Rank) {
			t.end(errFinished)
		}
	case rabit.Error:
		t.end(fmt.Errorf("rank %d failed: %s", greeting.Rank, command.Message))
	case rabit.Print:
		if t.config.Log != nil {
			t.config.Log(fmt.Sprintf("[%d] %s", greeting.Rank, command.Message))
		}
	default:
		return errForeign
	}
	return nil
}

// start serves a start command: it admits the worker, waits for the others, and tells it its neighbour.
func (t *Tracker) start(conn net.Conn, a *arrival) error {
	if err := t.admit(a); err != nil {
		return err
	}
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.group.withdraw(a)
	}()
	if err := errors.Join(writeMessage(conn, groupSize{t.group.size}), conn.SetDeadline(time.Time{})); err != nil {
		return err
	}
	gone := make(chan struct{})
	t.tasks.Go(func() { // A worker sends nothing more, so this read returns only when the worker is gone.
		_, _ = io.ReadFull(conn, make([]byte, 1))
		close(gone)
	})
	select {
	case <-t.ready:
		return writeMessage(conn, a.next)
	case <-gone:
		return fmt.Errorf("task %q left before the others arrived", a.ID)
	}
}

// admit adds a worker to the group. If that completes it, the workers that wait are woken.
func (t *Tracker) admit(a *arrival) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.group.join(a); err != nil {
		return err
	}
	if !t.group.complete() {
		return nil
	}
	if t.config.Placed != nil {
		for _, placed := range t.group.ranks {
			t.config.Placed(placed.Member, placed.placement)
		}
	}
	close(t.ready)
	return nil
}

func (t *Tracker) logf(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.config.Log != nil {
		t.config.Log(fmt.Sprintf(format, args...))
	}
}

func addressOf(address net.Addr) netip.AddrPort {
	parsed, _ := netip.ParseAddrPort(address.String())
	return parsed
}
