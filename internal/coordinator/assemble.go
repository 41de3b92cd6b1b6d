package coordinator

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/xgbrun/xgbrun/internal/cores"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/network"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/secure"
	"github.com/xgbrun/xgbrun/internal/suggest"
	"github.com/xgbrun/xgbrun/internal/wire"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/tracker"
)

// assemble waits for all workers to join, and places them.
func (g *group) assemble() error {
	defer g.Listener.Close()
	config, err := secure.Config(g.Secret)
	if err != nil {
		return err
	}
	// A worker that cannot get through gives up first, and knows more about why.
	ctx, cancel := context.WithTimeout(g.ctx, g.Cluster.JoinTimeout+causeWait)
	defer cancel()
	joined := make(chan *member)
	go g.admit(ctx, g.Self, joined)
	go func() {
		for ctx.Err() == nil {
			if conn, err := g.Listener.Accept(); err == nil {
				go g.admit(ctx, tls.Server(conn, config), joined)
			} else if !errors.Is(err, net.ErrClosed) {
				time.Sleep(50 * time.Millisecond)
			}
		}
	}()

	g.joined = make([]*member, len(g.Members))
	for slices.Contains(g.joined, nil) {
		select {
		case m := <-joined:
			if err := g.vet(m); err != nil {
				go turnAway(m, err)
			} else {
				g.joined[m.Index] = m
			}
		case <-ctx.Done():
			return g.absentees()
		}
	}
	g.place()
	if _, ok := g.Task.(protocol.Exec); ok { // The program brings its own library.
		return nil
	}
	for _, m := range g.members {
		if m.LibraryErr != "" {
			return g.blame(m, errors.New(m.LibraryErr))
		}
		if first := g.members[0]; m.Library != first.Library {
			return fault.Failed("%v has libxgboost %s, but %v has %s; all workers need the same version", m, m.Library, first, first.Library)
		}
	}
	return nil
}

// admit reads one connection's Join. Without the secret, the TLS handshake fails before that.
func (g *group) admit(ctx context.Context, stream net.Conn, joined chan<- *member) {
	m := &member{conn: wire.New(stream)}
	m.from, _ = network.Split(stream.RemoteAddr())
	m.to, _ = network.Split(stream.LocalAddr())
	var err error
	if m.Join, err = wire.Expect[protocol.Join](ctx, m.conn); err == nil {
		m.conn.Watch(g.Cluster.HeartbeatTimeout, nil)
		select {
		case joined <- m:
			return
		case <-ctx.Done():
		}
	}
	m.conn.Close()
}

func (g *group) place() {
	if g.Seat != nil {
		g.describeSeats()
	}
	g.members = make([]*member, len(g.joined))
	for i, placement := range tracker.Place(g.Members) {
		g.joined[i].Placement, g.members[placement.Rank] = placement, g.joined[i]
	}
	for _, m := range g.members {
		go g.listen(m)
	}
	if g.Seat != nil {
		tell(g.members, func(i int) any { return protocol.Placed{Placement: g.members[i].Placement, First: g.members[0].Host} })
	}
}

func (g *group) absentees() error {
	const most = 32
	var names []string
	for i, p := range tracker.Place(g.Members) {
		switch {
		case g.joined[i] != nil:
		case g.Seat != nil:
			names = append(names, fmt.Sprintf("rank %d", i))
		default:
			names = append(names, fmt.Sprintf("rank %d on %s", p.Rank, p.Host))
		}
	}
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	first := g.Members[0].Node
	if g.Seat != nil {
		first = g.Seat.Node
	}
	return fault.Lost("%s did not reach the first worker, on %s, within %v (--join-timeout)", strings.Join(names, ", "), first, g.Cluster.JoinTimeout)
}

// require checks that every worker's program has some Go code.
func (g *group) require(kind, name string) error {
	wanted := protocol.Provision(kind, name)
	for _, m := range g.members {
		if !slices.Contains(m.Provides, wanted) {
			return fault.Input("the program of %v has no %s; it must pass one to worker.Main, and be the one that workers run%s", m, wanted, suggest.Hint(wanted, m.Provides))
		}
	}
	return nil
}

func allotmentsOf(members []*member) []cores.Allotment {
	allotments := make([]cores.Allotment, len(members))
	for i, m := range members {
		allotments[i] = m.Allotment
	}
	return allotments
}

// allot gives threads to the members that have work, and announces all.
func (g *group) allot(working []*member) {
	for i, threads := range cores.Divide(allotmentsOf(working)) {
		m := working[i]
		if m.Threads = threads; g.Cluster.Threads > 0 {
			m.Threads = g.Cluster.Threads
		} else if m.Seat != nil && m.Seat.Cores > 0 {
			m.Threads = m.Seat.Cores
		}
		if m.Threads > len(m.Allotment.CPUs) {
			g.warn("%d threads were asked for, but %s has %d CPUs for a worker, and libxgboost uses no more", m.Threads, m.Host, len(m.Allotment.CPUs))
		}
	}
	for _, m := range g.members {
		g.emit(job.Event{Kind: job.EventWorker, Worker: &m.Worker, PID: m.PID})
	}
}
