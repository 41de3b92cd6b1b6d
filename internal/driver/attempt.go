package driver

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/xgbrun/xgbrun/internal/checkpoint"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/frames"
	"github.com/xgbrun/xgbrun/internal/launch"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/wire"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/tracker"
)

// attempt is one run of the group.
type attempt struct {
	*driver
	workers []*worker
	news    chan news
	tasks   sync.WaitGroup
}

type news struct {
	from    *worker
	message any
}

func (d *driver) attempt(ctx context.Context, task any) (protocol.Done, error) {
	workers, err := d.startWorkers(ctx, protocol.Order{Secret: rand.Text(), Restarted: d.restarts > 0})
	if err != nil {
		return protocol.Done{}, err
	}
	lead := protocol.Lead{Task: task}
	for i, w := range workers {
		lead.Members = append(lead.Members, tracker.Member{ID: strconv.Itoa(i), Node: w.node()})
	}
	for i, placement := range tracker.Place(lead.Members) {
		workers[i].Placement = placement
	}
	a, end := d.watch(ctx, workers)
	defer end()
	a.send(workers[0], lead)
	return a.follow(ctx)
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

// node names the worker's machine. A name in the worker list counts; an address does not.
func (w *worker) node() string {
	route, name := launch.RouteTo(w.host.Address)
	if _, err := netip.ParseAddr(name); route != launch.SSH || err == nil {
		name = ""
	}
	return cmp.Or(w.host.Node, name, w.hello.Node)
}

// send does not wait, since the worker may be frozen. A broken stream shows when it is read.
func (a *attempt) send(w *worker, message any) { a.tasks.Go(func() { _ = w.Send(message) }) }

func (a *attempt) listen(ctx context.Context, w *worker) {
	rows := frames.NewServer(a.Sets, w.Send)
	defer rows.Wait()
	for {
		message, err := w.Receive(ctx)
		switch {
		case rows.Handle(ctx, message):
			continue
		case errors.Is(err, wire.ErrSilent):
			message = protocol.Failure{Err: fault.Lost("it is frozen or cut off: %v", err)}
		case err != nil:
			message = protocol.Failure{Err: fault.Lost("%v", err)}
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

// follow handles what the workers say, until the job is done or has a root cause.
func (a *attempt) follow(ctx context.Context) (protocol.Done, error) {
	var hearsay error
	var settled <-chan time.Time
	for {
		var n news
		select {
		case n = <-a.news:
		case <-settled:
			return protocol.Done{}, hearsay
		case <-ctx.Done():
			return protocol.Done{}, ctx.Err()
		}
		var err error
		switch message := n.message.(type) {
		case protocol.Listening:
			a.introduce(message)
		case job.Placement:
			n.from.Placement = message
		case job.Event:
			a.emit(message)
		case checkpoint.Checkpoint:
			a.Checkpoint(&message)
			a.send(n.from, wire.Ack{})
		case protocol.Trial:
			a.Trial(message)
		case protocol.Chunk:
			err = a.Chunk(message.Data)
		case protocol.Done:
			return message, nil
		case protocol.Failure:
			if !message.Consequence || a.Seat != nil {
				return protocol.Done{}, a.blame(n.from, message)
			}
			// What broke the connection will show within a heartbeat or two, if it shows at all.
			if hearsay == nil {
				hearsay, settled = a.blame(n.from, message), time.After(min(250*time.Millisecond+2*a.Cluster.HeartbeatTimeout/wire.Beats, 2*time.Second))
			}
		default:
			err = fmt.Errorf("internal error: unexpected %T", message)
		}
		if err != nil {
			return protocol.Done{}, err
		}
	}
}

// blame names the worker that a failure is about.
func (a *attempt) blame(from *worker, failure protocol.Failure) error {
	err := failure.Err
	if !failure.Judged {
		err = fault.At(err, from.Rank, from.Host)
	}
	i := slices.IndexFunc(a.workers, func(w *worker) bool { return w.Rank == err.Rank && w.Host == err.Host })
	if i < 0 || err.Kind == job.ErrorInput {
		return err
	}
	h := a.workers[i].host
	if h.Address != "localhost" && h.Address != err.Host {
		err.Message += " (host " + h.Address + ")"
	}
	h.suspect = err.Kind == job.ErrorLost
	return err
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
