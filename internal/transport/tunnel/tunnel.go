// Package tunnel carries libxgboost's connections between hosts through TLS.
//
// The library has no TLS, but it dials whatever addresses it is told. So each worker gives its library a view of
// the ring in which the tracker and all peers are ports on the worker's own loopback, called entrances:
//
//	library ──> entrance ══ TLS ══> the peer's tunnel ──> the peer's library
//
// The library learns addresses in two places, and addresses.go rewrites both. Each worker's view is its own, so
// it does not matter which workers share a host, or which port numbers they have.
package tunnel

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/xgbrun/xgbrun/internal/transport/accept"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/job"
)

// Loopback is the host of every entrance, and of the library.
const Loopback = "127.0.0.1"

// Config is what a Tunnel works with.
type Config struct {
	Network network.Network
	// Secret is behind the TLS of all workers' tunnels, and of the tracker.
	Secret string
	// Patience is the time that a connection may take to be made.
	Patience time.Duration
	// Listening is called with the ports that the library listens on, before any peer learns of them.
	Listening func(ports ...int)
}

// Ring is one worker's place in a ring.
type Ring struct {
	// Tracker is the tracker's address.
	Tracker    string
	Rank, Size int
	// Peers has the address of the tunnel of each rank that the library may dial. It is empty if
	// all ranks share one loopback: their libraries then dial each other.
	Peers map[int]string
}

// Tunnel is one worker's end of all its connections, in one ring after another.
type Tunnel struct {
	config Config
	ctx    context.Context
	// view is of the latest ring.
	view atomic.Pointer[view]
	// links has each secure connection that is open, as a key.
	links sync.Map
}

// view is a ring as one library sees it.
type view struct {
	Ring
	// ctx ends when the next ring opens, and with it all entrances and connections.
	ctx context.Context
	end context.CancelFunc
	// entrances has the port that stands for each of the Peers.
	entrances map[int]int
	// libraryPort is known from the library's start command on.
	libraryPort atomic.Int64
	// hasPredecessor says that the rank before this one has connected. It is always the first to.
	hasPredecessor atomic.Bool
	// hostSize goes from measureHost to rewritePeers.
	hostSize chan int
}

// New returns a tunnel that works until ctx ends.
func New(ctx context.Context, config Config) *Tunnel { return &Tunnel{config: config, ctx: ctx} }

// Serve takes over the listener at which the peers' tunnels reach this one.
func (t *Tunnel) Serve(listener net.Listener) error {
	secured, err := t.config.Network.Secure(listener, t.config.Secret)
	if err != nil {
		return err
	}
	go acceptAll(t.ctx, secured, t.passToLibrary)
	return nil
}

// Open makes the entrances of a ring, and returns the tracker's. The library must have left any earlier ring.
func (t *Tunnel) Open(ring Ring) (trackerPort int, err error) {
	v := &view{Ring: ring, entrances: map[int]int{}, hostSize: make(chan int, 1)}
	v.ctx, v.end = context.WithCancel(t.ctx)
	if earlier := t.view.Swap(v); earlier != nil {
		earlier.end()
	}
	for rank := range ring.Size {
		if _, dialled := ring.Peers[rank]; !dialled {
			continue
		}
		v.entrances[rank], err = t.openEntrance(v, func(library net.Conn) { t.passToPeer(v, library, rank) })
		if err != nil {
			return 0, err
		}
	}
	return t.openEntrance(v, func(library net.Conn) { t.passToTracker(v, library) })
}

// Received returns a number that changes whenever bytes arrive from a peer, even too few for the library to get any.
func (t *Tunnel) Received() (bytes int64) {
	for link := range t.links.Range {
		if counted, ok := link.(interface{ Received() int64 }); ok {
			bytes += counted.Received()
		}
	}
	return bytes
}

func (t *Tunnel) openEntrance(v *view, pass func(library net.Conn)) (port int, err error) {
	listener, err := t.config.Network.Listen(v.ctx, Loopback, job.PortRange{}, func(string) {})
	if err != nil {
		return 0, err
	}
	go acceptAll(v.ctx, listener, pass)
	_, port = network.Split(listener.Addr())
	return port, nil
}

// acceptAll passes on each connection, and then closes it. It closes the listener when ctx ends.
func acceptAll(ctx context.Context, listener net.Listener, pass func(net.Conn)) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		conn, open := accept.Next(ctx, listener)
		if !open {
			return
		}
		go func() {
			defer conn.Close()
			pass(conn)
		}()
	}
}

// The three functions below report no errors. The library sees its connection end, and fails as it would without a tunnel.

func (t *Tunnel) passToTracker(v *view, library net.Conn) {
	tracker, err := t.dial(v, v.Tracker)
	if err != nil {
		return
	}
	defer tracker.Close()
	relay(v.ctx, side{conn: library, opening: v.readCommand(t.config.Listening)}, side{conn: tracker, opening: v.rewriteNeighbour})
}

func (t *Tunnel) passToPeer(v *view, library net.Conn, rank int) {
	peer, err := t.dial(v, v.Peers[rank])
	if err != nil {
		return
	}
	defer peer.Close()
	local := side{conn: library}
	if rank == (v.Rank+1)%v.Size {
		local.opening = v.measureHost
	}
	t.link(v, local, side{conn: peer})
}

// passToLibrary is for a peer's connection. No peer dials before all libraries have sent their start commands.
func (t *Tunnel) passToLibrary(peer net.Conn) {
	v := t.view.Load()
	if v == nil {
		return
	}
	library, err := t.config.Network.Dial(v.ctx, network.Join(Loopback, int(v.libraryPort.Load())))
	if err != nil {
		return
	}
	defer library.Close()
	remote := side{conn: peer}
	if !v.hasPredecessor.Swap(true) {
		remote.opening = v.rewritePeers
	}
	t.link(v, side{conn: library}, remote)
}

// link relays between the library and a peer, until both have closed.
func (t *Tunnel) link(v *view, library, peer side) {
	if bulk, ok := peer.conn.(interface{ Batch(size int) }); ok {
		bulk.Batch(bufferSize)
	}
	t.links.Store(peer.conn, nil)
	defer t.links.Delete(peer.conn)
	relay(v.ctx, library, peer)
}

// dial tries again after a failed handshake, which a flood of strangers can cause. A port that is closed stays closed.
func (t *Tunnel) dial(v *view, address string) (net.Conn, error) {
	return network.Retry(v.ctx, t.config.Patience, func(ctx context.Context) (net.Conn, error) {
		conn, err := t.config.Network.DialSecure(ctx, address, t.config.Secret, t.config.Patience)
		if errors.Is(err, syscall.ECONNREFUSED) {
			return nil, network.GiveUp(err)
		}
		return conn, err
	})
}
