package group

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/fault/rootcause"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
	"github.com/xgbrun/xgbrun/job"
)

const (
	// causeWait bounds the wait for a better explanation than the first.
	causeWait = time.Second
	// watchPeriod is how often AskWatching calls its watch.
	watchPeriod = 100 * time.Millisecond
)

// Ask makes a call on some members, with request(i) for the i-th, and returns their replies in that order.
// It waits for as long as any worker makes progress. If any worker of the group fails or is lost
// meanwhile, the error is the root cause.
func Ask[Request, Reply any](
	g *Group, members []*Member, call protocol.Call[Request, Reply], request func(i int) Request,
) ([]Reply, error) {
	return AskWatching(g, members, call, request, nil)
}

// AskAll is Ask with one request for all.
func AskAll[Request, Reply any](g *Group, members []*Member, call protocol.Call[Request, Reply], request Request) ([]Reply, error) {
	return Ask(g, members, call, func(int) Request { return request })
}

// AskWatching is Ask for a call that can get stuck in a way that only its caller can see. While it
// waits, it keeps calling watch with the members that have replied so far, and returns any error of that.
func AskWatching[Request, Reply any](
	g *Group, members []*Member, call protocol.Call[Request, Reply], request func(i int) Request,
	watch func(replied []*Member) error,
) ([]Reply, error) {
	places := make(map[*Member]int, len(members))
	var sending sync.WaitGroup
	for i, m := range members {
		places[m] = i
		message := request(i)
		sending.Go(func() { m.conn.Post(message) })
	}
	sending.Wait()

	replies := make([]Reply, len(members))
	err := g.collect(members, watch, func(from *Member, message any) error {
		place, due := places[from]
		if !due {
			return fmt.Errorf("internal error: %v sent a %T out of turn, during the call %q", from, message, call.Name())
		}
		reply, ok := message.(Reply)
		if !ok {
			return fmt.Errorf("internal error: %v answered the call %q with a %T, not a %T", from, call.Name(), message, reply)
		}
		delete(places, from)
		replies[place] = reply
		return nil
	})
	if err != nil {
		return nil, err
	}
	return replies, nil
}

// arrival is a reply or a protocol.Failure.
type arrival struct {
	from    *Member
	message any
}

// collect passes one reply from each of the members to accept.
func (g *Group) collect(members []*Member, watch func([]*Member) error, accept func(*Member, any) error) error {
	var picker rootcause.Picker
	for _, m := range members {
		picker.Await(m.Rank)
	}
	timeout := g.Cluster().HeartbeatTimeout
	hangCheck := time.NewTimer(timeout)
	defer hangCheck.Stop()
	var watchTicks <-chan time.Time
	if watch != nil {
		watchTicks = time.Tick(watchPeriod)
	}

	replied := make([]*Member, 0, len(members))
	for len(replied) < len(members) {
		select {
		case a := <-g.arrivals:
			if _, failed := a.message.(protocol.Failure); failed {
				return g.rootCause(&picker, a)
			}
			if err := accept(a.from, a.message); err != nil {
				return err
			}
			picker.Answered(a.from.Rank)
			replied = append(replied, a.from)
		case <-hangCheck.C:
			if g.allIdle() {
				return fault.Lost("the group hangs: all workers answer, but none has used the CPU or the network for %v", timeout)
			}
			hangCheck.Reset(timeout / wire.Beats)
		case <-watchTicks:
			if err := watch(replied); err != nil {
				return err
			}
		case <-g.config.Interrupted:
			return errors.New("the driver has ended the job")
		case <-g.task.Done():
			return context.Cause(g.task)
		}
	}
	return nil
}

func (g *Group) allIdle() bool {
	for _, m := range g.own {
		if !m.conn.Idle() {
			return false
		}
	}
	return true
}

// rootCause goes on listening after a first failure, for as long as a better explanation may be on its way.
func (g *Group) rootCause(picker *rootcause.Picker, first arrival) error {
	weigh := func(a arrival) {
		if failure, failed := a.message.(protocol.Failure); failed {
			picker.Add(rootcause.Report{Rank: a.from.Rank, Err: failure.Err, Secondary: failure.Secondary})
		} else {
			picker.Answered(a.from.Rank)
		}
	}
	weigh(first)
	deadline := time.After(causeWait)
	for waiting := true; waiting && !picker.Settled(); {
		select {
		case a := <-g.arrivals:
			weigh(a)
		case <-deadline:
			waiting = false
		case <-g.ctx.Done():
			waiting = false
		}
	}
	cause := picker.Cause()
	return g.Blame(g.members[cause.Rank], cause.Err)
}

// Blame makes an error name a member.
func (g *Group) Blame(m *Member, err error) error {
	placed := fault.At(err, m.Rank, m.Host)
	if g.Cluster().LocalData && placed.Kind == job.ErrorInput && placed.File != "" {
		placed.Message += " (on " + m.Host + ")" // Other hosts may have a sound file of that name.
	}
	return placed
}

// listen passes on what a member says, and finally its loss.
func (g *Group) listen(m *Member) {
	for {
		message, err := m.conn.Receive(g.ctx)
		if err != nil {
			message = protocol.Failure{Err: g.explainEnd(err)}
		}
		if event, ok := message.(job.Event); ok {
			g.Emit(event)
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

// explainEnd words the error that has ended a member's stream.
func (g *Group) explainEnd(err error) *job.Error {
	switch {
	case errors.Is(err, wire.ErrEncoding):
		return fault.From(err)
	case errors.Is(err, wire.ErrSilent):
		return fault.Lost("it is frozen, or cut off from %v: %v", g.members[0], err)
	}
	return fault.Lost("its connection to %v broke", g.members[0])
}

// IgnoreReplies discards whatever the members still send, once the task is over.
// Only when all of that is read does it show that a member has hung up.
// Any part of the group that is still asking gets an error.
func (g *Group) IgnoreReplies() {
	g.endTask()
	go func() {
		for {
			select {
			case <-g.arrivals:
			case <-g.ctx.Done():
				return
			}
		}
	}()
}
