package coordinator

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/wire"
	"github.com/xgbrun/xgbrun/job"
)

// causeWait bounds the wait for a better explanation than the first.
const causeWait = time.Second

type group struct {
	Config
	ctx      context.Context
	joined   []*member // as in Members
	members  []*member // by rank
	arrivals chan arrival
	seconds  map[string]float64
	since    time.Time
	// verdict is set if the driver has ended the job before the coordinator did.
	verdict *protocol.Verdict
}

type member struct {
	job.Worker
	protocol.Join
	conn *wire.Conn
	// from and to are the ends of its connection. The worker in this process has none.
	from, to netip.Addr
}

func (m *member) String() string { return fmt.Sprintf("rank %d on %s", m.Rank, m.Host) }

type arrival struct {
	from    *member
	message any
}

// listen passes on what a member says, and finally its loss.
func (g *group) listen(m *member) {
	for {
		message, err := m.conn.Receive(g.ctx)
		if err != nil {
			message = protocol.Failure{Err: fault.Lost("%s", describeLoss(err, g.members[0]))}
		}
		if event, ok := message.(job.Event); ok {
			g.emit(event)
			continue
		}
		select {
		case g.arrivals <- arrival{m, message}:
		case <-g.ctx.Done():
		}
		if err != nil {
			return
		}
	}
}

func describeLoss(err error, first *member) string {
	if errors.Is(err, wire.ErrSilent) {
		return fmt.Sprintf("it is frozen, or cut off from %v: %v", first, err)
	}
	return fmt.Sprintf("its connection to %v broke", first)
}

// tell sends each member a request.
func tell(members []*member, request func(i int) any) {
	var sending sync.WaitGroup
	for i, m := range members {
		message := request(i)
		sending.Go(func() { _ = m.conn.Send(message) }) // A broken stream shows as the member's loss.
	}
	sending.Wait()
}

// ask sends each member a request, and returns their answers.
func ask[T any](g *group, members []*member, request func(i int) any) ([]T, error) {
	tell(members, request)
	return gather[T](g, members)
}

// askAll is ask with one request for all.
func askAll[T any](g *group, members []*member, request any) ([]T, error) {
	return ask[T](g, members, func(int) any { return request })
}

// gather waits for an answer from each member, for as long as any worker makes progress.
func gather[T any](g *group, members []*member) ([]T, error) {
	answers, pending := make([]T, len(members)), make(map[*member]int, len(members))
	for i, m := range members {
		pending[m] = i
	}
	timeout := g.Cluster.HeartbeatTimeout
	check := time.NewTimer(timeout)
	defer check.Stop()
	for len(pending) > 0 {
		select {
		case a := <-g.arrivals:
			if failure, ok := a.message.(protocol.Failure); ok {
				return nil, g.rootCause(a.from, failure, pending)
			}
			i, due := pending[a.from]
			answer, err := wire.As[T](a.message)
			if err != nil || !due {
				return nil, fmt.Errorf("internal error: %v sent a %T out of turn", a.from, a.message)
			}
			answers[i] = answer
			delete(pending, a.from)
		case <-check.C:
			if !slices.ContainsFunc(g.members, func(m *member) bool { return !m.conn.Idle() }) {
				return nil, fault.Lost("the group hangs: all workers answer, but none has used the CPU or the network for %v", timeout)
			}
			check.Reset(timeout / wire.Beats)
		case <-g.ctx.Done():
			return nil, context.Cause(g.ctx)
		}
	}
	return answers, nil
}

// rootCause waits briefly when a better cause may be on its way. A broken ring
// follows from some other failure. And bad input on a lower rank comes earlier in
// the data, so it is what a single worker would have reported.
func (g *group) rootCause(from *member, cause protocol.Failure, pending map[*member]int) error {
	delete(pending, from)
	settled := func() bool {
		if cause.Err.Kind != job.ErrorInput {
			return !cause.Consequence
		}
		for m := range pending {
			if m.Rank < from.Rank {
				return false
			}
		}
		return true
	}
	for deadline := time.After(causeWait); !settled(); {
		select {
		case a := <-g.arrivals:
			delete(pending, a.from)
			other, failed := a.message.(protocol.Failure)
			if failed && !other.Consequence && (cause.Consequence || (other.Err.Kind == job.ErrorInput && a.from.Rank < from.Rank)) {
				from, cause = a.from, other
			}
		case <-deadline:
			return g.blame(from, cause.Err)
		}
	}
	return g.blame(from, cause.Err)
}

func (g *group) blame(m *member, err error) error {
	placed := fault.At(err, m.Rank, m.Host)
	if g.Cluster.LocalData && placed.Kind == job.ErrorInput && placed.File != "" {
		placed.Message += " (on " + m.Host + ")"
	}
	return placed
}

func (g *group) failure(err error) protocol.Failure {
	// The driver may have seen the lost process itself, and know how it ended.
	return protocol.Failure{Err: fault.From(err), Consequence: fault.IsLost(err), Judged: true}
}
