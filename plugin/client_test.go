package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		t.Errorf("%s (-want +got):\n%s", what, difference)
	}
}

func readerOf(t *testing.T, batches ...arrow.RecordBatch) array.RecordReader {
	t.Helper()
	reader, err := array.NewRecordReader(numberSchema, batches)
	if err != nil {
		t.Fatal(err)
	}
	return reader
}

func TestASlotAndItsTrackerArriveWhole(t *testing.T) {
	slot := Slot{Version: "1.2.3", Library: "3.4.2", Node: "node-a", Cores: 7}
	host, _ := connect(t, fakeRunner{
		describe: func() (Slot, error) { return slot, nil },
		startTracker: func(o TrackerOptions) (Env, error) {
			return Env{Tracker: "at " + o.Listen, Secret: "of " + o.Advertise}, nil
		},
	})
	got, err := host.Describe(t.Context())
	expect(t, "error", err, nil)
	expect(t, "slot", got, slot)
	env, err := host.StartTracker(t.Context(), TrackerOptions{Listen: ":9", Advertise: "outside"})
	expect(t, "error", err, nil)
	expect(t, "env", env, Env{Tracker: "at :9", Secret: "of outside"})
}

func TestTheRunnerGetsTheRankTheJobAndEveryPartition(t *testing.T) {
	rank := job.Rank{Index: 2, WorldSize: 3, Tracker: "node-a:9", Secret: "secret", Node: "node-c", Advertise: "outside", Cores: 4}
	host, _ := connect(t, fakeRunner{train: func(_ context.Context, gotRank *job.Rank, task Task) (*job.Result, error) {
		expect(t, "rank", gotRank, &rank)
		expect(t, "parameters", task.Job.Params, job.Params{"eta": 0.5})
		expect(t, "timeout", task.Job.Cluster.JoinTimeout, 3*time.Second)
		expect(t, "model and checkpoint", []string{string(task.Job.InitModelBytes), string(task.Resume)}, []string{"first", "saved"})
		parts, err := receiveAll(append([]job.Data{task.Job.Data}, task.Job.Valid...)...)
		expect(t, "partitions", parts, []received{
			{0, "partition 0", []int64{1, 2}}, {0, "partition 1", nil}, {0, "", []int64{3, 4, 5}}, {2, "caf\uFFFD", []int64{6}},
		})
		return &job.Result{}, err
	}})
	_, err := host.RunRank(t.Context(), rank, Task{Resume: []byte("saved"), Job: job.Job{
		Data: job.Data{
			Frame:   partition.FrameOf(numbers(1, 2), numbers()),
			Readers: []array.RecordReader{readerOf(t, numbers(3), numbers(4, 5))},
		},
		Valid:  []job.Data{{}, {Frame: partition.Frame{partition.FromBatches("caf\xe9", numbers(6))}}},
		Params: job.Params{"eta": 0.5}, InitModelBytes: []byte("first"), Cluster: job.Cluster{JoinTimeout: 3 * time.Second},
	}})
	expect(t, "error", err, nil)
}

func TestEventsCheckpointsAndTheResultComeBackInOrder(t *testing.T) {
	metrics := job.Metrics{"valid": {"auc": 0.75}}
	want := &job.Result{Model: []byte("model"), Summary: job.Summary{Rounds: 2, Metrics: metrics}, History: []job.Metrics{metrics}}
	host, _ := connect(t, fakeRunner{train: func(_ context.Context, _ *job.Rank, task Task) (*job.Result, error) {
		task.OnEvent(job.Event{Kind: job.EventRound, Round: 1})
		task.OnCheckpoint(1, []byte("one"))
		task.OnEvent(job.Event{Kind: job.EventRound, Round: 2})
		task.OnCheckpoint(2, []byte("two"))
		return want, nil
	}})
	var seen []string
	var kept [][]byte
	got, err := host.Submit(t.Context(), Task{
		OnEvent: func(e job.Event) { seen = append(seen, fmt.Sprint(e.Kind, " ", e.Round)) },
		OnCheckpoint: func(round int, data []byte) {
			seen = append(seen, fmt.Sprint("checkpoint ", round))
			kept = append(kept, data)
		},
	})
	expect(t, "error", err, nil)
	expect(t, "result", got, want)
	expect(t, "order", seen, []string{"round 1", "checkpoint 1", "round 2", "checkpoint 2"})
	expect(t, "checkpoints", kept, [][]byte{[]byte("one"), []byte("two")})

	got, err = host.Submit(t.Context(), Task{})
	expect(t, "error without callbacks", err, nil)
	expect(t, "result without callbacks", got, want)
}

func TestBytesPassTheMessageLimitOfGRPC(t *testing.T) {
	large := make([]byte, 5<<20) // The limit is 4 MiB.
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	host, _ := connect(t, fakeRunner{train: func(_ context.Context, _ *job.Rank, task Task) (*job.Result, error) {
		return &job.Result{Model: task.Resume}, nil
	}})
	result, err := host.Submit(t.Context(), Task{Resume: large})
	if err != nil || !bytes.Equal(result.Model, large) {
		t.Fatal("the bytes did not come back:", err)
	}
}

func TestPredictionsComeBackByPartition(t *testing.T) {
	host, _ := connect(t, fakeRunner{predict: func(task PredictTask) (*job.PredictResult, error) {
		expect(t, "model", string(task.Job.ModelBytes), "model")
		parts, err := receiveAll(task.Job.Data)
		result := &job.PredictResult{Summary: job.Summary{Rows: 3}}
		for _, part := range parts {
			result.Batches = append(result.Batches, numbers(part.Values...))
		}
		return result, err
	}})
	data := job.Data{Frame: partition.FrameOf(numbers(1), numbers(), numbers(2, 3))}
	result, err := host.Predict(t.Context(), PredictTask{Job: job.PredictJob{ModelBytes: []byte("model"), Data: data}})
	if err != nil {
		t.Fatal(err)
	}
	var got [][]int64
	for _, batch := range result.Batches {
		got = append(got, valuesOf(batch))
	}
	expect(t, "partitions", got, [][]int64{{1}, {}, {2, 3}})
	expect(t, "rows", result.Summary.Rows, 3)
}

func TestAModelThatCouldNotBeSavedComesWithTheError(t *testing.T) {
	host, _ := connect(t, fakeRunner{train: func(context.Context, *job.Rank, Task) (*job.Result, error) {
		return &job.Result{Model: []byte("model")}, errors.New("the disk is full")
	}})
	result, err := host.Submit(t.Context(), Task{})
	expect(t, "message", errorOfKind(t, err, job.ErrorFailed).Message, "the disk is full")
	expect(t, "model", string(result.Model), "model")
}

// endless returns a runner whose jobs report one round and go on until they are cancelled. Then they close ended.
func endless(ended chan<- struct{}) fakeRunner {
	return fakeRunner{
		describe: func() (Slot, error) { return Slot{}, nil },
		train: func(ctx context.Context, _ *job.Rank, task Task) (*job.Result, error) {
			defer close(ended)
			task.OnEvent(job.Event{Kind: job.EventRound, Round: 1})
			<-ctx.Done()
			return nil, ctx.Err()
		},
	}
}

func TestCancellingStopsTheJobAndLeavesThePluginUsable(t *testing.T) {
	ended := make(chan struct{})
	host, _ := connect(t, endless(ended))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := host.Submit(ctx, Task{OnEvent: func(job.Event) { cancel() }})
	if !errors.Is(errorOfKind(t, err, job.ErrorCancelled), context.Canceled) {
		t.Errorf("%v does not wrap the error of the context", err)
	}
	<-ended
	_, err = host.Describe(t.Context())
	expect(t, "error of the next call", err, nil)
}

func TestTheDeathOfThePluginIsALoss(t *testing.T) {
	host, service := connect(t, endless(make(chan struct{})))
	_, during := host.Submit(t.Context(), Task{OnEvent: func(job.Event) { service.Stop() }})
	_, after := host.Describe(t.Context())
	for _, err := range []error{during, after} {
		if message := errorOfKind(t, err, job.ErrorLost).Message; !strings.HasPrefix(message, "the plugin is gone: ") {
			t.Error(message)
		}
	}
}

type brokenReader struct {
	array.RecordReader
	err error
}

func (r brokenReader) Err() error { return r.err }

func TestAnInputThatBreaksIsTheCauseAndStopsTheJob(t *testing.T) {
	host, _ := connect(t, fakeRunner{train: func(ctx context.Context, _ *job.Rank, _ Task) (*job.Result, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}})
	cause := errors.New("the query failed")
	data := job.Data{Readers: []array.RecordReader{brokenReader{readerOf(t, numbers(1)), cause}}}
	_, err := host.Submit(t.Context(), Task{Job: job.Job{Data: data}})
	expect(t, "message", errorOfKind(t, err, job.ErrorInput).Message, "cannot send the data: the query failed")
	if !errors.Is(err, cause) {
		t.Errorf("%v does not wrap its cause", err)
	}
}

func TestAnErrorKeepsItsKindAndItsPlace(t *testing.T) {
	for _, kind := range []job.ErrorKind{job.ErrorInput, job.ErrorLost, job.ErrorFailed, job.ErrorCancelled} {
		sent := &job.Error{Kind: kind, Message: "it is null", Rank: 2, Host: "node-c", File: "caf\xe9", Column: "y", Row: 1 << 40}
		host, _ := connect(t, fakeRunner{
			train:   func(context.Context, *job.Rank, Task) (*job.Result, error) { return nil, sent },
			predict: func(PredictTask) (*job.PredictResult, error) { return nil, sent },
		})
		want := *sent
		want.File = "caf\uFFFD"
		result, err := host.Submit(t.Context(), Task{})
		expect(t, "result", result, nil)
		expect(t, "error of Submit", errorOfKind(t, err, kind), &want)
		_, err = host.Predict(t.Context(), PredictTask{})
		expect(t, "error of Predict", errorOfKind(t, err, kind), &want)
	}
}

func TestAnErrorOfACallWithoutAStreamKeepsItsKind(t *testing.T) {
	for _, kind := range []job.ErrorKind{job.ErrorInput, job.ErrorLost, job.ErrorFailed} {
		sent := &job.Error{Kind: kind, Message: "found no libxgboost"}
		host, _ := connect(t, fakeRunner{describe: func() (Slot, error) { return Slot{}, sent }})
		_, err := host.Describe(t.Context())
		expect(t, "error", errorOfKind(t, err, kind), sent)
	}
}
