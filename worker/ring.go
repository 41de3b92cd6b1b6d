package worker

import (
	"cmp"
	"context"
	"errors"
	"net"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/network"
	"github.com/xgbrun/xgbrun/internal/protocol"
)

// reservePort listens where the library will, so that peers can try the way here.
func (w *worker) reservePort() (port protocol.Port, err error) {
	if w.reserved, err = network.Listen(w.ctx, "", w.order.Cluster.Ports, w.warn); err == nil {
		_, port.Port = network.Split(w.reserved.Addr())
	}
	return port, err
}

func (w *worker) probe(peers []protocol.Peer) error {
	// A peer that is gone altogether should be found by its heartbeats first.
	patience := min(w.order.Cluster.JoinTimeout, 2*w.order.Cluster.HeartbeatTimeout)
	for _, peer := range peers {
		conn, err := network.Retry(w.ctx, patience, func(ctx context.Context) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", peer.Address)
		})
		if err != nil {
			return w.unreachable(peer.Name, peer.Address, err)
		}
		// A reset leaves nothing lingering on the port.
		if err := errors.Join(conn.(*net.TCPConn).SetLinger(0), conn.Close()); err != nil {
			return err
		}
	}
	return nil
}

// takeTicket gives up the reserved port, and says how the library joins the ring.
func (w *worker) takeTicket(ticket protocol.Ticket) (cgo.Group, error) {
	group := cgo.Group{TrackerHost: cmp.Or(ticket.TrackerHost, w.coordinatorHost), TrackerPort: ticket.TrackerPort, TaskID: ticket.TaskID}
	if w.order.Cluster.Ports.First != 0 {
		_, group.Port = network.Split(w.reserved.Addr())
	}
	return group, w.reserved.Close()
}
