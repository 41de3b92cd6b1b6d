package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/xgbrun/xgbrun/internal/cluster/launch"
	"github.com/xgbrun/xgbrun/internal/data/frames"
	"github.com/xgbrun/xgbrun/internal/data/parts"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/fault/rootcause"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/ledger"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
	"github.com/xgbrun/xgbrun/job"
)

// attempt is one run of the group.
type attempt struct {
	*driver
	workers []*worker
	news    chan news
	tasks   sync.WaitGroup
}

// news is a message from a worker, or a protocol.Failure that stands for its end.
type news struct {
	from    *worker
	message any
}

// watch starts to listen to workers. end kills them.
func (d *driver) watch(ctx context.Context, workers []*worker) (a *attempt, end func()) {
	a = &attempt{driver: d, workers: workers, news: make(chan news)}
	ctx, cancel := context.WithCancel(ctx)
	for _, w := range workers {
		a.tasks.Go(func() { a.listen(ctx, w) })
	}
	return a, func() {
		cancel()
		closeAll(workers)
		a.tasks.Wait()
	}
}

// send does not wait, since the worker may be frozen.
func (a *attempt) send(w *worker, message any) { a.tasks.Go(func() { w.Post(message) }) }

// listen serves a worker the rows that it asks for, and passes on all else that it says, and finally its end.
func (a *attempt) listen(ctx context.Context, w *worker) {
	rows := frames.NewServer(a.Sets, w.Send)
	defer rows.Wait()
	for {
		message, err := w.Receive(ctx)
		if err != nil {
			message = protocol.Failure{Err: explainEnd(err)}
		}
		if rows.Handle(ctx, message) {
			continue
		}
		select {
		case a.news <- news{w, message}:
		case <-ctx.Done():
		}
		if err != nil {
			return
		}
	}
}

// explainEnd words the error that has ended a worker's stream.
func explainEnd(err error) *job.Error {
	switch {
	case errors.Is(err, wire.ErrEncoding):
		return fault.From(err)
	case errors.Is(err, wire.ErrSilent):
		return fault.Lost("it is frozen or cut off: %v", err)
	}
	return fault.Lost("%v", err)
}

// follow handles what the workers say, until the task is done or has a root cause.
// After a secondary failure, it waits up to causeWait for the primary one.
func (a *attempt) follow(ctx context.Context, causeWait time.Duration) (protocol.Done, error) {
	var picker rootcause.Picker
	var deadline <-chan time.Time
	for {
		var n news
		select {
		case n = <-a.news:
		case <-deadline:
			return protocol.Done{}, picker.Cause().Err
		case <-ctx.Done():
			return protocol.Done{}, ctx.Err()
		}

		switch message := n.message.(type) {
		case protocol.Done:
			if message.Last != nil {
				return message, a.takeRounds(*message.Last)
			}
			return message, nil
		case protocol.Failure:
			a.weigh(&picker, n.from, message)
			if picker.Settled() || causeWait == 0 {
				return protocol.Done{}, picker.Cause().Err
			}
			if deadline == nil {
				deadline = time.After(causeWait)
			}
		case protocol.Question:
			a.send(n.from, a.answer(ctx, message))
		default:
			if err := a.handleProgress(n); err != nil {
				return protocol.Done{}, err
			}
		}
	}
}

// handleProgress takes a message that does not end the attempt.
func (a *attempt) handleProgress(n news) error {
	switch message := n.message.(type) {
	case protocol.Listening:
		a.introduce(message)
	case protocol.KeptFiles:
		a.listing.keep(message)
	case job.Placement:
		n.from.Placement = message
	case job.Event:
		a.emit(message)
	case protocol.Begin:
		a.splitMatters = !message.SameOnAnyWorkers
		return a.Model.Begin(message)
	case protocol.Rounds:
		return a.takeRounds(message)
	case ledger.Change:
		return a.takeChange(message)
	case protocol.Chunk:
		return a.Chunk(message.Data)
	case parts.Part:
		a.restarts.keepWork()
		return a.Part(message)
	default:
		return fmt.Errorf("internal error: a worker sent its driver a %T", message)
	}
	return nil
}

// weigh gives the picker a failure, worded with the worker and the host that it is about.
func (a *attempt) weigh(picker *rootcause.Picker, from *worker, failure protocol.Failure) {
	err := failure.Err
	if !failure.Attributed {
		err = fault.At(err, from.Rank, from.Host)
	}
	best := picker.Add(rootcause.Report{Rank: from.Rank, Err: err, Secondary: failure.Secondary})
	blamed := slices.IndexFunc(a.workers, func(w *worker) bool { return w.Rank == err.Rank && w.Host == err.Host })
	if !best || blamed < 0 || err.Kind == job.ErrorInput {
		return
	}
	h := a.workers[blamed].host
	if h.Address != "localhost" && h.Address != err.Host {
		err.Message += " (host " + h.Address + ")"
	}
	h.suspect = err.Kind == job.ErrorLost
}

// introduce tells the other workers where the first one listens.
func (a *attempt) introduce(listening protocol.Listening) {
	first := a.workers[0]
	route, listed := launch.RouteTo(first.host.Address)
	for i, w := range a.workers[1:] {
		meet := protocol.Meet{Index: i + 1, Name: "rank 0 on " + first.Host, Port: listening.Port}
		switch {
		case w.host == first.host:
			meet.Hosts = []string{listening.Local}
		case listening.Host != "":
			meet.Hosts = []string{listening.Host}
		case route == launch.Local:
			meet.Hosts = []string{cmp.Or(w.hello.Driver, first.hello.Node)}
		default: // A name in the list may be an alias that only the driver's ssh knows.
			meet.Hosts = slices.Compact([]string{cmp.Or(first.hello.Own, listed), listed})
		}
		a.send(w, meet)
	}
}
