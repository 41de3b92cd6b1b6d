package group

import (
	"cmp"
	"context"
	"crypto/rand"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/tracker"
)

// Ring is a tracker that waits for some members to join libxgboost's ring.
type Ring struct {
	// Tickets has one for each of those members.
	Tickets []protocol.Ticket

	tracker *tracker.Tracker
	// addresses has the address at which its peers reach each member.
	addresses []string
	route     protocol.Route
	// secret is behind the ring's TLS. It is new for each attempt, since under a scheduler that of the Order may be weak.
	secret string
}

// Arrived returns how many members have used their tickets.
func (r *Ring) Arrived() int { return r.tracker.Arrived() }

// Tickets forms a ring, and returns the ticket of each member. A lone member needs no ring, and gets nil.
// So do all if the group has formed its ring before.
func (g *Group) Tickets(members []*Member) ([]*protocol.Ticket, error) {
	tickets := make([]*protocol.Ticket, len(members))
	if len(members) == 1 || g.ring != nil {
		return tickets, nil
	}
	ring, err := g.formRing(members, peersOf)
	if err != nil {
		return nil, err
	}
	for i := range tickets {
		tickets[i] = &ring.Tickets[i]
	}
	return tickets, nil
}

// FormRingOfPrograms forms a ring of all members, for programs that bring a libxgboost of any version.
func (g *Group) FormRingOfPrograms() (*Ring, error) { return g.formRing(g.members, peersInAnyVersion) }

// formRing starts a tracker and checks that the members reach each other. The library would wait for an unreachable
// peer without saying which. dialled lists the ranks that one may connect to.
func (g *Group) formRing(members []*Member, dialled func(rank, size int) []int) (*Ring, error) {
	ring := &Ring{secret: rand.Text()}
	if err := g.startTracker(ring, members); err != nil {
		return nil, err
	}
	g.ring = ring
	ports, err := AskAll(g, members, protocol.ReservePort, protocol.ReservePortRequest{Route: ring.route, Secret: ring.secret})
	if err != nil {
		return nil, err
	}
	addressOf := func(rank int) string { return network.Join(ring.addresses[rank], ports[rank].Port) }
	if ring.route == protocol.RouteTunnel {
		for rank := range members {
			ring.Tickets[rank].Peers = map[int]string{}
			for _, peer := range dialled(rank, len(members)) {
				ring.Tickets[rank].Peers[peer] = addressOf(peer)
			}
		}
	}
	_, err = Ask(g, members, protocol.Probe, func(rank int) (probe protocol.ProbeRequest) {
		if ring.route == protocol.RouteLoopback {
			return probe
		}
		for _, peer := range peersOf(rank, len(members)) {
			probe.Peers = append(probe.Peers, protocol.Peer{Name: members[peer].String(), Address: addressOf(peer)})
		}
		return probe
	})
	return ring, err
}

// startTracker serves members until the end of the attempt.
func (g *Group) startTracker(ring *Ring, members []*Member) error {
	bind, _ := network.Split(g.config.Listener.Addr())
	own := g.ownAddress(bind)
	// Programs see the tracker's secret, and in a plain ring it travels in clear text. So it is not one behind TLS.
	config := tracker.Config{Secret: rand.Text()}
	for _, m := range members {
		address, err := g.ringAddress(m, own)
		if err != nil {
			return err
		}
		config.Members = append(config.Members, tracker.Member{ID: strconv.Itoa(m.Rank), Node: m.Host, Address: address})
		ring.addresses = append(ring.addresses, address)
	}
	ring.route = routeBetween(ring.addresses, g.Cluster().Ring)

	listener, err := g.listenForTracker(bind, ring)
	if err != nil {
		return g.Blame(g.members[0], err)
	}
	if ring.tracker, err = tracker.Serve(listener, config); err != nil {
		return err
	}
	context.AfterFunc(g.ctx, ring.tracker.Close)

	for rank, m := range members {
		ticket := protocol.Ticket{
			TrackerPort: ring.tracker.Env().Port, TaskID: config.Secret + ":" + config.Members[rank].ID,
			Route: ring.route, Rank: rank, Size: len(members),
		}
		// In a plain ring, a worker listens in the address family in which it reached the tracker.
		if m.isOnThisMachine() {
			ticket.TrackerHost = own.String()
		}
		ring.Tickets = append(ring.Tickets, ticket)
	}
	return nil
}

func (g *Group) listenForTracker(bind netip.Addr, ring *Ring) (net.Listener, error) {
	host := bind.String()
	if bind.IsUnspecified() {
		host = ""
	}
	listener, err := g.config.Network.Listen(g.ctx, host, g.Cluster().Ports, g.Warn)
	if err != nil || ring.route == protocol.RoutePlain {
		return listener, err
	}
	return g.config.Network.Secure(listener, ring.secret)
}

// routeBetween chooses the route for ranks with these addresses. Names and machines do not
// tell whether ranks share a network namespace, but to be reached on loopback does.
func routeBetween(addresses []string, wanted job.Ring) protocol.Route {
	switch {
	case !slices.ContainsFunc(addresses, func(address string) bool { return !network.IsLoopback(address) }):
		return protocol.RouteLoopback
	case wanted == job.RingPlain:
		return protocol.RoutePlain
	}
	return protocol.RouteTunnel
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

// peersInAnyVersion is peersOf for a library that may be older, and then connects to every higher rank.
func peersInAnyVersion(rank, size int) []int {
	peers := []int{(rank + 1) % size}
	for higher := rank + 2; higher < size; higher++ {
		peers = append(peers, higher)
	}
	return peers
}
