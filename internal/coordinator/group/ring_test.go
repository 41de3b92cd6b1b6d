package group

import (
	"net/netip"
	"reflect"
	"testing"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

func TestPeersAreTheNextRankAndTheChildrenInABinomialTree(t *testing.T) {
	for size, want := range map[int][][]int{
		2: {{1}, {0}},
		3: {{1, 2}, {2}, {0}},
		8: {{1, 2, 4}, {2}, {3}, {4}, {5, 6}, {6}, {7}, {0}},
	} {
		var got [][]int
		for rank := range size {
			got = append(got, peersOf(rank, size))
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("in a ring of %d: got %v, want %v", size, got, want)
		}
	}
}

// connected returns a member whose connection came from one address to another.
func connected(from, to string) *Member {
	return &Member{from: netip.MustParseAddr(from), to: netip.MustParseAddr(to)}
}

func TestTheCoordinatorsAddressIsOneThatOtherHostsHaveReached(t *testing.T) {
	local, remote := connected("127.0.0.1", "127.0.0.1"), connected("192.0.2.2", "192.0.2.1")
	for _, c := range []struct {
		bind    string
		members []*Member
		want    string
	}{
		{"0.0.0.0", []*Member{{}}, "127.0.0.1"},
		{"::", []*Member{{}, connected("::1", "::1")}, "::1"},
		{"::", []*Member{{}, local, remote, local}, "192.0.2.1"},
		{"192.0.2.9", []*Member{{}, remote}, "192.0.2.9"},
	} {
		g := groupOf(nil)
		g.members = c.members
		if got := g.ownAddress(netip.MustParseAddr(c.bind)).String(); got != c.want {
			t.Errorf("bound to %s with %d members: got %s, want %s", c.bind, len(c.members), got, c.want)
		}
	}
}

// Only literal addresses are advertised here, so that nothing is looked up.
func TestAMemberIsReachedWhereItAdvertisesOrElseWhereItCameFrom(t *testing.T) {
	advertising := connected("192.0.2.2", "192.0.2.1")
	advertising.Advertise = "192.0.2.22"
	for _, c := range []struct {
		name            string
		member          *Member
		firstAdvertises string
		want            string
	}{
		{"in this process", &Member{}, "", "192.0.2.1"},
		{"on this machine", connected("127.0.0.1", "127.0.0.1"), "", "192.0.2.1"},
		{"on a machine that advertises", connected("127.0.0.1", "127.0.0.1"), "192.0.2.11", "192.0.2.11"},
		{"elsewhere", connected("192.0.2.2", "192.0.2.1"), "192.0.2.11", "192.0.2.2"},
		{"elsewhere, and advertises", advertising, "", "192.0.2.22"},
	} {
		g := groupOf(nil)
		g.members = []*Member{{Join: protocol.Join{Advertise: c.firstAdvertises}}, c.member}
		got, err := g.ringAddress(c.member, netip.MustParseAddr("192.0.2.1"))
		if err != nil || got != c.want {
			t.Errorf("a member %s: got %s and %v, want %s", c.name, got, err, c.want)
		}
	}
}

func TestOnlyARingOnLoopbackOrAPlainOneGoesWithoutTheTunnel(t *testing.T) {
	local, spread := []string{"127.0.0.1", "::1"}, []string{"127.0.0.1", "192.0.2.1"}
	for _, c := range []struct {
		addresses []string
		wanted    job.Ring
		want      protocol.Route
	}{
		{local, job.RingTLS, protocol.RouteLoopback},
		{local, job.RingPlain, protocol.RouteLoopback},
		{spread, job.RingTLS, protocol.RouteTunnel},
		{spread, "", protocol.RouteTunnel},
		{[]string{"192.0.2.1", "192.0.2.1"}, job.RingTLS, protocol.RouteTunnel}, // They may be behind one NAT.
		{spread, job.RingPlain, protocol.RoutePlain},
	} {
		if got := routeBetween(c.addresses, c.wanted); got != c.want {
			t.Errorf("%v with --ring %q: got route %d, want %d", c.addresses, c.wanted, got, c.want)
		}
	}
}
