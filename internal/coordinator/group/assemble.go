package group

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/transport/accept"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/tracker"
)

// Assemble waits for all workers to join, and gives them their ranks.
func (g *Group) Assemble() error {
	defer g.config.Listener.Close()
	listener, err := g.config.Network.Secure(g.config.Listener, g.config.Order.Secret)
	if err != nil {
		return err
	}
	// A worker that cannot get through gives up first, and knows more about why.
	ctx, cancel := context.WithTimeout(g.ctx, g.Cluster().JoinTimeout+causeWait)
	defer cancel()
	candidates := make(chan *Member)
	go g.readJoin(ctx, g.config.Self, candidates)
	go g.accept(ctx, listener, candidates)

	for slices.Contains(g.joined, nil) {
		select {
		case m := <-candidates:
			if refusal := g.checkJoin(m.Join); refusal != nil {
				go m.turnAway(refusal)
			} else {
				g.joined[m.Index] = m
			}
		case <-ctx.Done():
			return g.missingWorkers()
		}
	}
	g.place()
	return nil
}

func (g *Group) accept(ctx context.Context, listener net.Listener, candidates chan<- *Member) {
	for ctx.Err() == nil {
		stream, open := accept.Next(ctx, listener)
		if !open {
			return
		}
		go g.readJoin(ctx, stream, candidates)
	}
}

// readJoin makes a candidate of a connection. The listener has let through only those that have the secret.
func (g *Group) readJoin(ctx context.Context, stream net.Conn, candidates chan<- *Member) {
	m := &Member{conn: wire.New(stream)}
	m.from, _ = network.Split(stream.RemoteAddr())
	m.to, _ = network.Split(stream.LocalAddr())
	var err error
	if m.Join, err = wire.Expect[protocol.Join](ctx, m.conn); err != nil {
		m.conn.Close()
		return
	}
	m.conn.Watch(g.Cluster().HeartbeatTimeout, nil)
	context.AfterFunc(g.ctx, m.conn.Close)
	select {
	case candidates <- m:
	case <-ctx.Done():
		m.conn.Close()
	}
}

// checkJoin returns why a worker cannot join, or nil.
func (g *Group) checkJoin(join protocol.Join) *job.Error {
	if refusal := g.roster.check(join); refusal != nil {
		return refusal
	}
	if join.Index < 0 || join.Index >= len(g.joined) {
		return fault.Input("rank %d is not in this group", join.Index)
	}
	// A scheduler may start a rank again that died early. The new process then takes its place.
	if earlier := g.joined[join.Index]; earlier != nil && earlier.conn.Context().Err() == nil {
		return fault.Input("another process has joined as rank %d already", join.Index)
	}
	return nil
}

func (m *Member) turnAway(reason *job.Error) {
	m.dismiss(protocol.Verdict{Err: reason})
	m.conn.Close()
}

// place gives the workers their ranks, and starts to listen to them.
func (g *Group) place() {
	g.members = make([]*Member, len(g.joined))
	for i, placement := range placeNodes(g.roster.identify(g.joined)) {
		g.joined[i].Placement = placement
		g.members[placement.Rank] = g.joined[i]
	}
	for _, m := range g.members {
		go g.listen(m)
	}
	g.own = g.members
	g.roster.announce(g.members)
}

// placeNodes returns the placement of each worker, given its node.
func placeNodes(nodes []string) []job.Placement {
	members := make([]tracker.Member, len(nodes))
	for i, node := range nodes {
		members[i] = tracker.Member{ID: strconv.Itoa(i), Node: node}
	}
	return tracker.Place(members)
}

// missingWorkers is the error for a group that is not complete in time.
func (g *Group) missingWorkers() error {
	const mostNames = 32
	var missing []string
	for i, name := range g.roster.names() {
		if g.joined[i] == nil {
			missing = append(missing, name)
		}
	}
	if len(missing) > mostNames {
		missing = append(missing[:mostNames], fmt.Sprintf("and %d more", len(missing)-mostNames))
	}
	return fault.Lost("%s did not reach the first worker, on %s, within %v (--join-timeout)",
		strings.Join(missing, ", "), g.roster.firstNode(), g.Cluster().JoinTimeout)
}
