package session

import (
	"cmp"
	"context"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/transport/network"
)

// reservePort listens where the library will, so that peers can try the way here.
func (s *Session) reservePort(protocol.ReservePortRequest) (reply protocol.ReservePortReply, err error) {
	if s.reserved, err = s.config.Network.Listen(s.Context(), "", s.order.Cluster.Ports, s.Warn); err != nil {
		return reply, err
	}
	_, reply.Port = network.Split(s.reserved.Addr())
	return reply, nil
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
}

// TakeTicket gives up the reserved port, for the library to take.
func (s *Session) TakeTicket(ticket protocol.Ticket) (RingEntry, error) {
	entry := RingEntry{TrackerHost: cmp.Or(ticket.TrackerHost, s.coordinatorHost), TrackerPort: ticket.TrackerPort, TaskID: ticket.TaskID}
	if s.order.Cluster.Ports.First != 0 {
		_, entry.Port = network.Split(s.reserved.Addr())
	}
	return entry, s.reserved.Close()
}
