package tasks

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/cores"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
	"github.com/xgbrun/xgbrun/job"
)

// script gives the reply of a worker to a request.
type script func(rank int, request any) any

// scriptedGroup is a real group of workers that follow a script, and the events that it has emitted.
type scriptedGroup struct {
	*group.Group
	events []job.Event
}

// assemble returns a group with one worker for each entry of hosts. Equal entries must be adjacent.
func assemble(t *testing.T, cluster job.Cluster, hosts []string, answer script) *scriptedGroup {
	t.Helper()
	cluster.HeartbeatTimeout = time.Minute
	cluster.JoinTimeout = time.Minute
	listener := &pipeListener{streams: make(chan net.Conn, len(hosts))}
	for rank, host := range hosts {
		ours, theirs := net.Pipe()
		listener.streams <- ours
		join := protocol.Join{
			Index: rank, HostIndex: slices.Index(hosts, host), Provides: []string{`metric "gain"`},
			Allotment: cores.Allotment{Machine: host, CPUs: []int{0, 1}, Memory: map[string]float64{host: 1 << 30}},
		}
		go follow(t.Context(), wire.New(theirs), join, answer)
	}

	g := &scriptedGroup{}
	g.Group = group.New(t.Context(), group.Config{
		Order: protocol.Order{Cluster: cluster}, Nodes: hosts,
		Network: trustingNetwork{}, Self: <-listener.streams, Listener: listener,
		Emit: func(event job.Event) { g.events = append(g.events, event) }, // Scripted workers send none, so this needs no lock.
	})
	succeed(t, g.Assemble())
	return g
}

func follow(ctx context.Context, conn *wire.Conn, join protocol.Join, answer script) {
	defer conn.Close()
	conn.Watch(time.Minute, nil)
	conn.Post(join)
	for {
		request, err := conn.Receive(ctx)
		if err != nil {
			return
		}
		conn.Post(answer(join.Index, request))
	}
}

// messages returns those of the events of one kind.
func (g *scriptedGroup) messages(kind job.EventKind) (messages []string) {
	for _, event := range g.events {
		if event.Kind == kind {
			messages = append(messages, event.Message)
		}
	}
	return messages
}

type pipeListener struct {
	net.Listener
	streams chan net.Conn
	closing sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	if stream, open := <-l.streams; open {
		return stream, nil
	}
	return nil, net.ErrClosed
}

func (l *pipeListener) Close() error {
	l.closing.Do(func() { close(l.streams) })
	return nil
}

type trustingNetwork struct{ network.Network }

func (trustingNetwork) Secure(listener net.Listener, _ string) (net.Listener, error) {
	return listener, nil
}

// fakeLibrary accepts any parameters. Its default metrics are named as those of libxgboost are.
type fakeLibrary struct{ modelspec.Library }

func (fakeLibrary) Rehearse(r modelspec.Rehearsal) (modelspec.Outcome, error) {
	metrics := []string{"rmse"}
	switch {
	case len(r.Params.Metrics) > 0:
		metrics = r.Params.Metrics
	case r.Params.Bool("disable_default_eval_metric", false):
		metrics = nil
	case r.Params.Objective() == "reg:tweedie":
		metrics = []string{"tweedie-nloglik@" + r.Params.ByName["tweedie_variance_power"]}
	case r.Params.Objective() == "reg:pseudohubererror":
		metrics = []string{"mphe"}
	}
	return modelspec.Outcome{Outputs: 1, Metrics: metrics}, nil
}

// columnsOf returns a layout of columns that hold floats.
func columnsOf(names ...string) layout.Layout {
	var fields []arrow.Field
	for _, name := range names {
		fields = append(fields, arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Float32})
	}
	return layout.OfSchema("data", arrow.NewSchema(fields, nil))
}

// listing returns a set of one file, with the feature x and the label y.
func listing(file string, rows int64) protocol.Listing {
	return protocol.Listing{Partitions: []protocol.Partition{{Name: file, Digest: "digest", Rows: rows}}, Layout: columnsOf("x", "y")}
}

// sharedInventory returns sets of so many rows, which all members see.
func sharedInventory(g *scriptedGroup, rows ...int64) inventory {
	inv := inventory{pools: []pool{{members: g.Members()}}}
	for _, n := range rows {
		inv.pools[0].sets = append(inv.pools[0].sets, listing("data", n))
		inv.layouts = append(inv.layouts, columnsOf("x", "y"))
	}
	return inv
}

// trainTask returns a task with the label y and one validation set, as a driver sends it.
func trainTask(t *testing.T, given job.Params) protocol.Train {
	t.Helper()
	parsed, err := params.Parse(given)
	succeed(t, err)
	return protocol.Train{Params: parsed, Job: job.Job{
		Data: job.Data{Paths: []string{"train.csv"}}, Valid: []job.Data{{Name: "valid", Paths: []string{"a.csv", "b.csv"}}},
		Labels: []string{"y"}, Rounds: 2, Sketch: job.SketchGlobal, Checkpoint: "saved",
	}}
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectEqual(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateApprox(0, 1e-12)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func expectError(t *testing.T, err error, kind job.ErrorKind, want string) {
	t.Helper()
	typed, ok := errors.AsType[*job.Error](err)
	if !ok || typed.Kind != kind || err.Error() != want {
		t.Errorf("got %v, want the %s error: %s", err, kind, want)
	}
}

func expectRefusal(t *testing.T, err error, want string) {
	t.Helper()
	expectError(t, err, job.ErrorInput, want)
}
