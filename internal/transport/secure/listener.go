package secure

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/xgbrun/xgbrun/internal/transport/accept"
)

const (
	handshakeTimeout = time.Minute
	// maxHandshakes bounds what strangers can make a listener hold.
	maxHandshakes = 1024
)

// NewListener takes over a listener, and accepts only the connections that have passed the handshake.
//
// Handshakes run side by side, so a silent connection holds up no other. When too many are in
// progress, the address that has most of them loses its oldest.
func NewListener(inner net.Listener, config *tls.Config) net.Listener {
	return newListener(inner, config, handshakeRoom())
}

func newListener(inner net.Listener, config *tls.Config, room int) net.Listener {
	l := &listener{Listener: inner, config: config, room: room, proven: make(chan net.Conn), pending: map[string][]net.Conn{}}
	l.ctx, l.end = context.WithCancel(context.Background())
	go l.acceptAll()
	return l
}

// handshakeRoom leaves most of the process's descriptors to its work.
func handshakeRoom() int {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return maxHandshakes
	}
	return int(max(1, min(files.Cur/8, maxHandshakes)))
}

type listener struct {
	net.Listener
	config *tls.Config
	room   int
	// ctx ends when the inner listener is closed.
	ctx    context.Context
	end    context.CancelFunc
	proven chan net.Conn

	mu sync.Mutex
	// pending has the connections in their handshakes by the host that they come from, oldest first. count is their number.
	pending map[string][]net.Conn
	count   int
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.proven:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) acceptAll() {
	defer l.end()
	for {
		raw, open := accept.Next(l.ctx, l.Listener)
		if !open {
			return
		}
		if evicted := l.add(raw); evicted != nil {
			reset(evicted)
		}
		go l.shakeHands(raw)
	}
}

func (l *listener) shakeHands(raw net.Conn) {
	ctx, cancel := context.WithTimeout(l.ctx, handshakeTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { reset(raw) })
	conn := server(raw, l.config)
	err := conn.Handshake()
	l.mu.Lock()
	stillPending := l.remove(raw)
	l.mu.Unlock()
	if !keep() || !stillPending || err != nil {
		reset(raw)
		return
	}
	select {
	case l.proven <- conn:
	case <-l.ctx.Done():
		reset(raw)
	}
}

// add notes a handshake, and returns the connection that has to make room for it, if any.
func (l *listener) add(raw net.Conn) (evicted net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.count == l.room {
		var most []net.Conn
		for _, conns := range l.pending {
			if len(conns) > len(most) {
				most = conns
			}
		}
		evicted = most[0]
		l.remove(evicted)
	}
	host := sourceOf(raw)
	l.pending[host] = append(l.pending[host], raw)
	l.count++
	return evicted
}

// remove reports whether the connection was pending. The caller holds the mutex.
func (l *listener) remove(raw net.Conn) bool {
	host := sourceOf(raw)
	i := slices.Index(l.pending[host], raw)
	if i < 0 {
		return false
	}
	l.pending[host] = slices.Delete(l.pending[host], i, i+1)
	if len(l.pending[host]) == 0 {
		delete(l.pending, host)
	}
	l.count--
	return true
}

func sourceOf(conn net.Conn) string {
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	return host
}

// reset closes a connection so that nothing of it lingers on the port, which may be one of few.
func reset(raw net.Conn) {
	if tcp, ok := raw.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = raw.Close()
}
