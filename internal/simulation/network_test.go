package simulation

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

// never is a time after the end of every simulation.
var never = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

// machine is one host. The world's mutex guards its fields.
type machine struct {
	name      string
	address   netip.Addr
	listeners map[int]*socket
	lastPort  int
	// started counts the workers that it has had.
	started int
}

// outage holds up all traffic between two machines, or between one and all others. As with TCP, nothing is lost.
type outage struct {
	a, b  *machine
	until time.Time
}

// blockedUntil returns when the traffic between two machines flows again.
func (w *world) blockedUntil(from, to *machine) (until time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, o := range w.outages {
		between := (o.a == from && (o.b == nil || o.b == to)) || (o.a == to && (o.b == nil || o.b == from))
		if from != to && between && o.until.After(until) {
			until = o.until
		}
	}
	return until
}

// awaitRoute waits until the traffic between two machines flows.
func (w *world) awaitRoute(ctx context.Context, from, to *machine) error {
	for {
		until := w.blockedUntil(from, to)
		if !until.After(time.Now()) {
			return nil
		}
		if err := sleep(ctx, time.Until(until)); err != nil {
			return fmt.Errorf("no answer from %s: %w", to.name, err)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// latencyOf gives each direction of each connection a latency of its own, from 100 to 400 microseconds.
func latencyOf(name string) time.Duration {
	return 100*time.Microsecond + time.Duration(hashOf(name)%300_000)
}

// segment is one write, or the end of the stream.
type segment struct {
	data    []byte
	end     error
	arrival time.Time
}

// conn is one end of a connection. Writes never wait for the reader. It implements net.Conn.
type conn struct {
	world         *world
	owner         *process
	peer          *conn
	local, remote netip.AddrPort
	// latency is that of what this end writes.
	latency time.Duration

	mu       sync.Mutex
	incoming []segment
	// wake tells the reader that incoming has grown.
	wake   chan struct{}
	closed chan struct{}
	once   sync.Once
}

// connect returns the two ends of a new connection. name must be unique, and the same in a replay.
func (w *world) connect(name string, a, b *process, addressOfA, addressOfB netip.AddrPort) (*conn, *conn) {
	newEnd := func(owner *process, local, remote netip.AddrPort, direction string) *conn {
		return &conn{
			world: w, owner: owner, local: local, remote: remote, latency: latencyOf(name + direction),
			wake: make(chan struct{}, 1), closed: make(chan struct{}),
		}
	}
	endOfA, endOfB := newEnd(a, addressOfA, addressOfB, " there"), newEnd(b, addressOfB, addressOfA, " back")
	endOfA.peer, endOfB.peer = endOfB, endOfA
	a.atExit(endOfA.shutDown)
	b.atExit(endOfB.shutDown)
	return endOfA, endOfB
}

func (c *conn) Write(p []byte) (int, error) {
	c.owner.awaitThaw()
	if c.owner.ctx.Err() != nil || isClosed(c.closed) {
		return 0, net.ErrClosed
	}
	c.world.recordMessage(c.owner, c.peer.owner, c.latencyNow())
	c.transmit(segment{data: slices.Clone(p)}, 0)
	return len(p), nil
}

// latencyNow varies with the time by up to 8 microseconds. Heartbeats would otherwise
// arrive at the very instants at which their receiver checks for them, in either order.
func (c *conn) latencyNow() time.Duration {
	return c.latency + time.Duration(rowhash.Of(time.Now().UnixNano())%8000)
}

func (c *conn) transmit(s segment, later time.Duration) {
	s.arrival = time.Now().Add(c.latencyNow() + later)
	c.peer.mu.Lock()
	c.peer.incoming = append(c.peer.incoming, s)
	c.peer.mu.Unlock()
	select {
	case c.peer.wake <- struct{}{}:
	default:
	}
}

func (c *conn) Read(p []byte) (int, error) {
	for {
		c.owner.awaitThaw()
		if isClosed(c.closed) {
			return 0, net.ErrClosed
		}
		due := c.nextArrival()
		if !due.After(time.Now()) {
			return c.take(p)
		}
		var arrived <-chan time.Time
		if due != never {
			arrived = time.After(time.Until(due))
		}
		select {
		case <-arrived:
		case <-c.wake:
		case <-c.closed:
		}
	}
}

// nextArrival returns when the next segment can be read.
func (c *conn) nextArrival() time.Time {
	blocked := c.world.blockedUntil(c.peer.owner.machine, c.owner.machine)
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.incoming) == 0 {
		return never
	}
	// After an outage too, connections must not all deliver at the same instant.
	if resumed := blocked.Add(c.peer.latency); resumed.After(c.incoming[0].arrival) {
		return resumed
	}
	return c.incoming[0].arrival
}

func (c *conn) take(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	first := &c.incoming[0]
	if first.end != nil {
		return 0, first.end
	}
	n := copy(p, first.data)
	first.data = first.data[n:]
	if len(first.data) == 0 {
		c.incoming = c.incoming[1:]
	}
	return n, nil
}

func (c *conn) Close() error {
	c.owner.awaitThaw()
	c.shutDown()
	return nil
}

// CloseWrite ends what this end sends. It can still read.
func (c *conn) CloseWrite() error {
	c.owner.awaitThaw()
	if !isClosed(c.closed) {
		c.transmit(segment{end: io.EOF}, 0)
	}
	return nil
}

func (c *conn) shutDown() { c.shutDownWith(io.EOF, 0) }

// shutDownWith closes this end. The peer reads what is on its way, and gets the error that much later.
func (c *conn) shutDownWith(end error, later time.Duration) {
	c.once.Do(func() {
		close(c.closed)
		c.transmit(segment{end: end}, later)
	})
}

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.local) }
func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.remote) }

// Deadlines are not simulated. Only the tracker sets one, against strangers, of which there are none here.
func (*conn) SetDeadline(time.Time) error      { return nil }
func (*conn) SetReadDeadline(time.Time) error  { return nil }
func (*conn) SetWriteDeadline(time.Time) error { return nil }

func isClosed(signal chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
