package coordinator

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/netip"
	"strconv"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/network"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/tracker"
)

// ring is a tracker that waits for some members, and how each finds it and is found.
type ring struct {
	*tracker.Tracker
	tickets   []protocol.Ticket
	addresses []string
}

// startTracker serves members until the attempt ends.
func (g *group) startTracker(members []*member) (*ring, error) {
	bind, _ := network.Split(g.Listener.Addr())
	here := g.ownAddress(bind)
	// The tracker's secret travels in clear text, so it is not the one behind TLS.
	config, r := tracker.Config{Secret: rand.Text()}, &ring{}
	for _, m := range members {
		address, err := g.ringAddress(m, here)
		if err != nil {
			return nil, err
		}
		config.Members = append(config.Members, tracker.Member{ID: strconv.Itoa(m.Rank), Node: m.Host, Address: address})
		r.addresses = append(r.addresses, address)
	}
	host := bind.String()
	if bind.IsUnspecified() {
		host = ""
	}
	listener, err := network.Listen(g.ctx, host, g.Cluster.Ports, func(text string) { g.warn("%s", text) })
	if err != nil {
		return nil, g.blame(g.members[0], err)
	}
	if r.Tracker, err = tracker.Serve(listener, config); err != nil {
		return nil, err
	}
	context.AfterFunc(g.ctx, r.Close)
	for i, m := range members {
		ticket := protocol.Ticket{TrackerPort: r.Env().Port, TaskID: config.Secret + ":" + config.Members[i].ID}
		// A worker listens in the address family in which it reached the tracker.
		if m.isHere() {
			ticket.TrackerHost = here.String()
		}
		r.tickets = append(r.tickets, ticket)
	}
	return r, nil
}

func (m *member) isHere() bool { return !m.from.IsValid() || m.from.IsLoopback() }

// ownAddress returns an address of this machine that works for all workers on it, and if possible for the rest.
func (g *group) ownAddress(bind netip.Addr) netip.Addr {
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

func (g *group) ringAddress(m *member, here netip.Addr) (string, error) {
	seen, name := m.from, m.Advertise
	if m.isHere() {
		seen, name = here, cmp.Or(name, g.members[0].Advertise)
	}
	if name == "" {
		return seen.String(), nil
	}
	address, err := network.Retry(g.ctx, g.Cluster.JoinTimeout, func(ctx context.Context) (netip.Addr, error) {
		return network.Resolve(ctx, name, seen)
	})
	if err != nil {
		return "", fault.Failed("%v advertises %s, which %v cannot use: %v", m, name, g.members[0], err)
	}
	return address.String(), nil
}

// formRing starts the tracker and checks that the members reach each other. The
// library would wait for an unreachable peer without saying which.
func (g *group) formRing(members []*member) (*ring, error) {
	r, err := g.startTracker(members)
	if err != nil {
		return nil, err
	}
	ports, err := askAll[protocol.Port](g, members, protocol.Listen{})
	if err != nil {
		return nil, err
	}
	_, err = ask[protocol.Ready](g, members, func(i int) any {
		var probe protocol.Probe
		for _, peer := range dialled(i, len(members)) {
			probe.Peers = append(probe.Peers, protocol.Peer{Name: members[peer].String(), Address: network.Join(r.addresses[peer], ports[peer].Port)})
		}
		return probe
	})
	return r, err
}

// dialled lists the ranks that libxgboost connects to from one: the next in the
// ring, and its children in a binomial tree.
func dialled(rank, size int) []int {
	peers := []int{(rank + 1) % size}
	for step := 2; rank%(2*step) == 0 && rank+step < size; step *= 2 {
		peers = append(peers, rank+step)
	}
	return peers
}
