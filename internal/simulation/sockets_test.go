package simulation

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/job"
)

// socket is a port that listens. It stays open while any process has a listener for it.
type socket struct {
	port    int
	backlog chan *conn
	// loopbackOnly refuses other machines. The world's mutex guards it.
	loopbackOnly bool
	// listeners is guarded by the world's mutex. Connections belong to the owner of the latest.
	listeners []*listener
}

// listener is one process's descriptor of a socket. It implements net.Listener.
type listener struct {
	*socket
	owner  *process
	closed chan struct{}
	once   sync.Once
}

// listen opens a port on all addresses of the process's machine. Port 0 picks a free one.
func (p *process) listen(port int) *listener {
	if port == 0 {
		port = p.freePort()
	}
	return p.inherit(&socket{port: port, backlog: make(chan *conn, p.world.job.workers())})
}

func (p *process) freePort() int {
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	p.machine.lastPort++
	return p.machine.lastPort
}

func (p *process) inherit(s *socket) *listener {
	l := &listener{socket: s, owner: p, closed: make(chan struct{})}
	p.world.mu.Lock()
	s.listeners = append(s.listeners, l)
	p.machine.listeners[s.port] = s
	p.world.mu.Unlock()
	p.atExit(l.shutDown)
	return l
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.backlog:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.owner.awaitThaw()
	l.shutDown()
	return nil
}

func (l *listener) shutDown() {
	l.once.Do(func() {
		close(l.closed)
		l.owner.world.mu.Lock()
		defer l.owner.world.mu.Unlock()
		l.listeners = slices.DeleteFunc(l.listeners, func(other *listener) bool { return other == l })
	})
}

func (l *listener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: l.port} }

// dial connects to an address.
func (p *process) dial(ctx context.Context, address string) (net.Conn, error) {
	accepting, near, far, err := p.reach(ctx, address)
	if err != nil {
		return nil, err
	}
	accepting.backlog <- far
	return near, nil
}

// reach makes a connection that its listener does not know of yet. It waits out an outage, for as long as ctx allows.
func (p *process) reach(ctx context.Context, address string) (accepting *listener, near, far *conn, err error) {
	p.awaitThaw()
	host, portText, _ := net.SplitHostPort(address)
	port, _ := strconv.Atoi(portText)
	target, from := p.world.machines[host], p.machine.address
	var to netip.Addr
	if network.IsLoopback(host) {
		target, from, to = p.machine, netip.MustParseAddr(host), netip.MustParseAddr(host)
	} else {
		to = target.address
	}
	p.mu.Lock()
	p.dials++
	name := fmt.Sprintf("%s dial %d", p.name, p.dials)
	p.mu.Unlock()
	if err := p.world.awaitRoute(ctx, p.machine, target); err != nil {
		return nil, nil, nil, err
	}
	if err := sleep(ctx, latencyOf(name)); err != nil {
		return nil, nil, nil, err
	}
	p.awaitThaw()

	p.world.mu.Lock()
	if s := target.listeners[port]; s != nil && len(s.listeners) > 0 && (!s.loopbackOnly || to.IsLoopback()) {
		accepting = s.listeners[len(s.listeners)-1]
	}
	p.world.mu.Unlock()
	if accepting == nil {
		return nil, nil, nil, fmt.Errorf("dial %s: %w", address, syscall.ECONNREFUSED)
	}
	near, far = p.world.connect(name, p, accepting.owner,
		netip.AddrPortFrom(from, uint16(p.freePort())), netip.AddrPortFrom(to, uint16(port)))
	return accepting, near, far, nil
}

// processNetwork is the network.Network of one process. It has no TLS, which would take most of the CPU time.
type processNetwork struct{ *process }

func (n processNetwork) Listen(context.Context, string, job.PortRange, func(string)) (net.Listener, error) {
	return n.listen(0), nil
}

func (processNetwork) Secure(l net.Listener, _ string) (net.Listener, error) { return l, nil }

func (n processNetwork) DialSecure(ctx context.Context, address, _ string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return n.dial(ctx, address)
}

// Dial lets nothing leave the machine, so that every simulated job shows that nothing has to.
func (n processNetwork) Dial(ctx context.Context, address string) (net.Conn, error) {
	if host, _, _ := net.SplitHostPort(address); !network.IsLoopback(host) {
		return nil, fmt.Errorf("a connection to %s would have no protection", address)
	}
	return n.dial(ctx, address)
}

func (n processNetwork) Shield(ports ...int) error {
	n.world.mu.Lock()
	defer n.world.mu.Unlock()
	for _, port := range ports {
		if s := n.machine.listeners[port]; s != nil {
			s.loopbackOnly = true
		}
	}
	return nil
}

// Probe makes a connection that is never accepted, as one that makes no TLS handshake is not.
func (n processNetwork) Probe(ctx context.Context, address string) error {
	_, c, _, err := n.reach(ctx, address)
	if err != nil {
		return err
	}
	return c.Close()
}
