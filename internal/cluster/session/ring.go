package session

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/internal/transport/tunnel"
)

// ringPorts is what a worker holds for libxgboost's ring.
type ringPorts struct {
	// reserved holds the port of a plain ring, until the library takes it.
	reserved net.Listener
	// tunnel serves all other rings of the attempt. The heartbeat goroutine reads it too.
	tunnel atomic.Pointer[tunnel.Tunnel]
	// tunnelPort is where peers reach the tunnel, once any has to.
	tunnelPort int
	// node names the machine in a warning, and warned says that it has been given.
	node   string
	warned atomic.Bool
}

// received is as Tunnel.Received.
func (r *ringPorts) received() int64 {
	if t := r.tunnel.Load(); t != nil {
		return t.Received()
	}
	return 0
}

// reservePort listens where peers will connect, so that they can try the way here.
func (s *Session) reservePort(request protocol.ReservePortRequest) (reply protocol.ReservePortReply, err error) {
	if request.Route == protocol.RoutePlain {
		s.ring.reserved, reply.Port, err = s.listenForPeers()
		return reply, err
	}
	if s.ring.tunnel.Load() == nil {
		s.ring.tunnel.Store(tunnel.New(s.Context(), tunnel.Config{
			Network: s.config.Network, Secret: request.Secret, Listening: s.shieldLibrary,
			// A peer that does not answer is for the heartbeats to find.
			Patience: max(s.order.Cluster.JoinTimeout, 2*s.order.Cluster.HeartbeatTimeout),
		}))
	}
	if request.Route == protocol.RouteTunnel && s.ring.tunnelPort == 0 {
		listener, port, err := s.listenForPeers()
		if err != nil {
			return reply, err
		}
		if err := s.ring.tunnel.Load().Serve(listener); err != nil {
			return reply, err
		}
		s.ring.tunnelPort = port
	}
	reply.Port = s.ring.tunnelPort
	return reply, nil
}

func (s *Session) listenForPeers() (listener net.Listener, port int, err error) {
	if listener, err = s.config.Network.Listen(s.Context(), "", s.order.Cluster.Ports, s.Warn); err != nil {
		return nil, 0, err
	}
	_, port = network.Split(listener.Addr())
	return listener, port, nil
}

// shieldLibrary closes the library's ports to other hosts. A library in this process has opened them only on
// loopback, but one in the program of Exec listens on all addresses.
func (s *Session) shieldLibrary(ports ...int) {
	if err := s.config.Network.Shield(ports...); err != nil && !s.ring.warned.Swap(true) {
		s.Warn(fmt.Sprintf("cannot close libxgboost's ports %v on %s to other hosts (%v), so anyone who reaches them can end the job; "+
			"block them with a firewall", ports, s.ring.node, err))
	}
}

func (s *Session) probe(request protocol.ProbeRequest) (protocol.Nothing, error) {
	// A peer that is gone altogether should be found by its heartbeats first.
	patience := min(s.order.Cluster.JoinTimeout, 2*s.order.Cluster.HeartbeatTimeout)
	for _, peer := range request.Peers {
		_, err := network.Retry(s.Context(), patience, func(ctx context.Context) (protocol.Nothing, error) {
			return protocol.Nothing{}, s.config.Network.Probe(ctx, peer.Address)
		})
		if err != nil {
			return protocol.Nothing{}, unreachable(peer.Name, peer.Address, err, s.order.Restarted)
		}
	}
	return protocol.Nothing{}, nil
}

// RingEntry is how libxgboost joins the ring.
type RingEntry struct {
	TrackerHost string
	TrackerPort int
	TaskID      string
	// Port is where it is to listen for its peers, or 0 if any port will do.
	Port int
	// Loopback says that it needs to listen only there.
	Loopback bool
}

// TakeTicket opens the tunnel for the library. For a plain ring it gives up the reserved port, for the library to take.
func (s *Session) TakeTicket(ticket protocol.Ticket) (RingEntry, error) {
	trackerHost := cmp.Or(ticket.TrackerHost, s.coordinatorHost)
	if ticket.Route != protocol.RoutePlain {
		entrance, err := s.ring.tunnel.Load().Open(tunnel.Ring{
			Tracker: network.Join(trackerHost, ticket.TrackerPort), Rank: ticket.Rank, Size: ticket.Size, Peers: ticket.Peers,
		})
		return RingEntry{TrackerHost: tunnel.Loopback, TrackerPort: entrance, TaskID: ticket.TaskID, Loopback: true}, err
	}
	entry := RingEntry{TrackerHost: trackerHost, TrackerPort: ticket.TrackerPort, TaskID: ticket.TaskID}
	if s.order.Cluster.Ports.First != 0 {
		_, entry.Port = network.Split(s.ring.reserved.Addr())
	}
	return entry, s.ring.reserved.Close()
}
