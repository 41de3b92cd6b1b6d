package xgbrun_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/worker"
)

type collected struct {
	Rank, World int
	Sum         []int64
	Min         []float32
	Max         []uint8
	Text        string
}

var functions = map[string]worker.Function{
	"greet": func(_ context.Context, g *worker.Group, name []byte) ([]byte, error) {
		ranks := []int64{1}
		err := worker.Allreduce(g, ranks, worker.Sum)
		return fmt.Appendf(nil, "hello %s, from rank %d of %d", name, g.Rank, ranks[0]), err
	},
	"collect": func(_ context.Context, g *worker.Group, _ []byte) ([]byte, error) {
		c := collected{
			Rank:  g.Rank,
			World: g.WorldSize,
			Sum:   []int64{int64(g.Rank), 1 << 40},
			Min:   []float32{1.5 - float32(g.Rank)},
			Max:   []uint8{uint8(g.Rank)},
		}
		text, err := worker.Broadcast(g, []byte(strings.Repeat("x", g.Rank+1)), g.WorldSize-1)
		c.Text = string(text)
		err = errors.Join(
			err,
			worker.Allreduce(g, c.Sum, worker.Sum),
			worker.Allreduce(g, c.Min, worker.Min),
			worker.Allreduce(g, c.Max, worker.Max),
		)
		if err != nil {
			return nil, err
		}
		g.Logf("rank %d is done", g.Rank)
		return json.Marshal(c)
	},
	"rows": func(_ context.Context, g *worker.Group, _ []byte) ([]byte, error) {
		queries := map[int64]string{}
		for batch, err := range g.Share() {
			if err != nil {
				return nil, err
			}
			for i, id := range batch.Column(0).(*array.Int64).Values() {
				queries[id] += batch.Column(5).ValueStr(i)
			}
		}
		return json.Marshal(queries)
	},
	"boost": func(_ context.Context, g *worker.Group, _ []byte) ([]byte, error) {
		for round := range 8 {
			if err := g.Booster.Update(round, g.Matrix); err != nil {
				return nil, err
			}
		}
		values, err := g.Booster.Eval(g.Valid[0])
		if err != nil {
			return nil, err
		}
		return json.Marshal(values)
	},
	"misbehave": func(_ context.Context, g *worker.Group, how []byte) ([]byte, error) {
		values := []float64{1}
		if g.Rank == 1 {
			switch string(how) {
			case "fail":
				return nil, errors.New("no licence")
			case "panic":
				_ = values[len(how)]
			case "leave":
				return nil, nil
			case "differ":
				values = append(values, 2)
			}
		}
		return nil, worker.Allreduce(g, values, worker.Sum)
	},
}

func call[T any](t *testing.T, j xgbrun.Job, function string, options ...xgbrun.Option) []T {
	t.Helper()
	returns, err := xgbrun.Call(t.Context(), j, function, nil, options...)
	values := make([]T, len(returns))
	for i := 0; i < len(values) && err == nil; i++ {
		err = json.Unmarshal(returns[i], &values[i])
	}
	if err != nil {
		t.Fatal(err)
	}
	return values
}

func TestCallRunsInsideOneGroup(t *testing.T) {
	for _, n := range []int{1, 4} {
		var lines []string
		got := call[collected](t, xgbrun.Job{Cluster: xgbrun.Cluster{Workers: n}}, "collect", xgbrun.WithEvents(func(e xgbrun.Event) {
			if e.Kind == job.EventOutput && e.Message == fmt.Sprintf("rank %d is done", e.Rank) {
				lines = append(lines, e.Message)
			}
		}))
		var want []collected
		for rank := range n {
			want = append(want, collected{
				Rank:  rank,
				World: n,
				Sum:   []int64{int64(n * (n - 1) / 2), int64(n) << 40},
				Min:   []float32{2.5 - float32(n)},
				Max:   []uint8{uint8(n - 1)},
				Text:  strings.Repeat("x", n),
			})
		}
		if diff := cmp.Diff(want, got); diff != "" || len(lines) != n {
			t.Errorf("%d workers logged %q and returned:\n%s", n, lines, diff)
		}
	}
}

func TestAShareHasNullsForTheJobsMissingValues(t *testing.T) {
	j := xgbrun.Job{Data: frame(t, 0, 1, 50)}
	before := call[map[int64]string](t, j, "rows")[0]
	j.Missing = []string{before[0]}
	for id, query := range call[map[int64]string](t, j, "rows")[0] {
		if (query == array.NullValueStr) != (before[id] == before[0]) {
			t.Errorf("without %q, the %q of row %d became %q", before[0], before[id], id, query)
		}
	}
}

func TestEveryRowIsInOneShare(t *testing.T) {
	for _, c := range []struct {
		group  string
		labels []string
		rows   int
	}{{"", nil, 1000}, {"", nil, 2}, {"query", nil, 1000}, {"query", []string{"y"}, 1000}} {
		j := xgbrun.Job{Data: frame(t, 0, 1, c.rows), Group: c.group, Labels: c.labels, Cluster: xgbrun.Cluster{Workers: 3}}
		var ids []int64
		owners := map[string]int{}
		for rank, share := range call[map[int64]string](t, j, "rows") {
			for id, query := range share {
				if owner, ok := owners[query]; (ok && owner != rank && c.group != "") || strings.Count(query, "query") != 1 {
					t.Fatalf("%+v: row %d of %q is repeated, or on two workers", c, id, query)
				}
				ids = append(ids, id)
				owners[query] = rank
			}
		}
		slices.Sort(ids)
		if len(ids) != c.rows || len(slices.Compact(ids)) != c.rows {
			t.Errorf("%+v: the shares have %d rows", c, len(ids))
		}
	}
}

func TestAFunctionCanTrainOnItsMatrix(t *testing.T) {
	j := sampleJob(frame(t, 0, 100, 3000), 3)
	j.Valid = []xgbrun.Data{frame(t, 3000, 3500)}
	j.Params["colsample_bytree"] = 0.8 // Otherwise Train uses twins, whose thresholds may lie elsewhere in a gap.
	want := train(t, j).Summary.Metrics["valid"]["logloss"]
	j.Rounds = 0
	for rank, got := range call[[]cgo.Metric](t, j, "boost") {
		if math.Abs(got[0].Value-want) > 1e-8 { // The function has the library's gradients and metrics, which round otherwise.
			t.Errorf("rank %d has %v, where Train gives %v", rank, got, want)
		}
	}
	j.Data = frame(t, 0, 2)
	_, err := xgbrun.Call(t.Context(), j, "boost", nil)
	_ = failure(t, err, job.ErrorInput)
}

func TestAFunctionThatMisbehavesEndsTheJob(t *testing.T) {
	j := xgbrun.Job{Cluster: xgbrun.Cluster{Workers: 3}}
	for how, words := range map[string]string{"fail": "no licence", "panic": "call_test.go", "differ": "out of step"} {
		_, err := xgbrun.Call(t.Context(), j, "misbehave", []byte(how))
		if e := failure(t, err, job.ErrorFailed); !strings.Contains(e.Message, words) || (e.Rank != 1 && how != "differ") {
			t.Errorf("%s: %v", how, e)
		}
	}
	_, err := xgbrun.Call(t.Context(), j, "colect", nil)
	if e := failure(t, err, job.ErrorInput); !strings.Contains(e.Message, "collect") {
		t.Errorf("%v suggests nothing", e)
	}
	j.Cluster.HeartbeatTimeout = 3 * time.Second
	_, err = xgbrun.Call(t.Context(), j, "misbehave", []byte("leave"))
	if e := failure(t, err, job.ErrorLost); !strings.Contains(e.Message, "hangs") {
		t.Error(e)
	}
}

func TestTheWorkerBinaryMustExist(t *testing.T) {
	_, err := xgbrun.Train(t.Context(), sampleJob(frame(t, 0, 10), 1), xgbrun.WithWorkerBinary("no-such-xgbrun"))
	if e := failure(t, err, job.ErrorFailed); !strings.Contains(e.Message, "no-such-xgbrun") {
		t.Error(e)
	}
}
