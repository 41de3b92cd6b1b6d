package group

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/netip"
	"strconv"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/tracker"
)

// Ring is a tracker that waits for some members to join libxgboost's ring.
type Ring struct {
	// Tickets has one for each of those members.
	Tickets []protocol.Ticket

	tracker *tracker.Tracker
	// addresses has the address at which its peers reach each member.
	addresses []string
}

// Arrived returns how many members have used their tickets.
func (r *Ring) Arrived() int { return r.tracker.Arrived() }

// FormRing starts a tracker and checks that the members reach each other. The library would wait for an
// unreachable peer without saying which. The members must have left any earlier ring.
func (g *Group) FormRing(members []*Member) (*Ring, error) {
	if g.ring != nil {
		g.ring.tracker.Close()
	}
	ring, err := g.startTracker(members)
	if err != nil {
		return nil, err
	}
	g.ring = ring
	ports, err := AskAll(g, members, protocol.ReservePort, protocol.ReservePortRequest{})
	if err != nil {
		return nil, err
	}
	_, err = Ask(g, members, protocol.Probe, func(i int) (probe protocol.ProbeRequest) {
		for _, peer := range peersOf(i, len(members)) {
			address := network.Join(ring.addresses[peer], ports[peer].Port)
			probe.Peers = append(probe.Peers, protocol.Peer{Name: members[peer].String(), Address: address})
		}
		return probe
	})
	return ring, err
}

// Tickets forms a ring, and returns the ticket of each member. A lone member needs no ring, and gets nil.
func (g *Group) Tickets(members []*Member) ([]*protocol.Ticket, error) {
	tickets := make([]*protocol.Ticket, len(members))
	if len(members) == 1 {
		return tickets, nil
	}
	ring, err := g.FormRing(members)
	if err != nil {
		return nil, err
	}
	for i := range tickets {
		tickets[i] = &ring.Tickets[i]
	}
	return tickets, nil
}

// startTracker serves members until the next ring, or the end of the attempt.
func (g *Group) startTracker(members []*Member) (*Ring, error) {
	bind, _ := network.Split(g.config.Listener.Addr())
	own := g.ownAddress(bind)
	ring := &Ring{}
	// The tracker's secret travels in clear text, so it is not the one behind TLS.
	config := tracker.Config{Secret: rand.Text()}
	for _, m := range members {
		address, err := g.ringAddress(m, own)
		if err != nil {
			return nil, err
		}
		config.Members = append(config.Members, tracker.Member{ID: strconv.Itoa(m.Rank), Node: m.Host, Address: address})
		ring.addresses = append(ring.addresses, address)
	}

	host := bind.String()
	if bind.IsUnspecified() {
		host = ""
	}
	listener, err := g.config.Network.Listen(g.ctx, host, g.Cluster().Ports, g.Warn)
	if err != nil {
		return nil, g.Blame(g.members[0], err)
	}
	if ring.tracker, err = tracker.Serve(listener, config); err != nil {
		return nil, err
	}
	context.AfterFunc(g.ctx, ring.tracker.Close)

	for i, m := range members {
		ticket := protocol.Ticket{TrackerPort: ring.tracker.Env().Port, TaskID: config.Secret + ":" + config.Members[i].ID}
		// A worker listens in the address family in which it reached the tracker.
		if m.isOnThisMachine() {
			ticket.TrackerHost = own.String()
		}
		ring.Tickets = append(ring.Tickets, ticket)
	}
	return ring, nil
}

func (m *Member) isOnThisMachine() bool { return !m.from.IsValid() || m.from.IsLoopback() }

// ownAddress returns an address of this machine that works for all workers on it, and if possible for the rest.
func (g *Group) ownAddress(bind netip.Addr) netip.Addr {
	if !bind.IsUnspecified() {
		return bind
	}
	best := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	for _, m := range g.members {
		if m.to.IsValid() && best.IsLoopback() {
			best = m.to
		}
	}
	return best
}

// ringAddress returns the IP address at which its peers reach a member. own is that of this machine.
func (g *Group) ringAddress(m *Member, own netip.Addr) (string, error) {
	seen, advertised := m.from, m.Advertise
	if m.isOnThisMachine() {
		seen = own
		advertised = cmp.Or(advertised, g.members[0].Advertise)
	}
	if advertised == "" {
		return seen.String(), nil
	}
	address, err := network.Retry(g.ctx, g.Cluster().JoinTimeout, func(ctx context.Context) (netip.Addr, error) {
		return network.Resolve(ctx, advertised, seen)
	})
	if err != nil {
		return "", fault.Failed("%v advertises %s, which %v cannot use: %v", m, advertised, g.members[0], err)
	}
	return address.String(), nil
}

// peersOf lists the ranks that libxgboost connects to from one: the next in the
// ring, and its children in a binomial tree.
func peersOf(rank, size int) []int {
	peers := []int{(rank + 1) % size}
	for step := 2; rank%(2*step) == 0 && rank+step < size; step *= 2 {
		peers = append(peers, rank+step)
	}
	return peers
}
