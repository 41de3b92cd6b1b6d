package xgbrun_test

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/internal/data/sample"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/model"
	"github.com/xgbrun/xgbrun/partition"
)

func readerOf(t *testing.T, rows ...arrow.RecordBatch) array.RecordReader {
	reader, err := array.NewRecordReader(rows[0].Schema(), rows)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(reader.Release)
	return reader
}

func fileOf(t *testing.T, batch arrow.RecordBatch) xgbrun.Data {
	var encoded bytes.Buffer
	writer, path := ipc.NewWriter(&encoded, ipc.WithSchema(batch.Schema())), filepath.Join(t.TempDir(), "rows.arrows")
	if err := errors.Join(writer.Write(batch), writer.Close(), os.WriteFile(path, encoded.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	return xgbrun.Data{Paths: []string{path}}
}

func TestFramesReadersAndFilesGiveOneModel(t *testing.T) {
	whole := batches(t, 0, 5000)[0]
	want := train(t, sampleJob(fileOf(t, whole), 1)).Model

	var sliced []arrow.RecordBatch
	for _, edges := range [][2]int64{{0, 3}, {3, 3}, {3, 1237}, {1237, 5000}} {
		sliced = append(sliced, whole.NewSlice(edges[0], edges[1]))
		defer sliced[len(sliced)-1].Release()
	}
	parts := batches(t, 0, 10, 10, 2000, 2001, 5000) // Each has a dictionary of its own.
	for name, data := range map[string]xgbrun.Data{
		"partitions": {Frame: partition.FrameOf(parts...)},
		"batches":    {Frame: partition.Frame{partition.FromBatches("none"), partition.FromBatches("all", parts...)}},
		"slices":     {Frame: partition.FrameOf(sliced...)},
		"readers":    {Readers: []array.RecordReader{readerOf(t, parts[:3]...), readerOf(t, parts[1]), readerOf(t, parts[3:]...)}},
		"cut reader": {Readers: []array.RecordReader{readerOf(t, sliced...)}},
	} {
		if result := train(t, sampleJob(data, 3)); !bytes.Equal(result.Model, want) || result.Summary.Rows != 5000 {
			t.Errorf("%s give another model than the file, on %d rows", name, result.Summary.Rows)
		}
	}
}

func TestFiltersApplyToFramesToo(t *testing.T) {
	copied := sampleJob(frame(t, 100, 900), 1)
	copied.Valid = []xgbrun.Data{frame(t, 900, 1100)}
	want := train(t, copied)

	filtered := sampleJob(frame(t, 0, 50, 700, 1200), 3)
	filtered.Where = "id BETWEEN 100 AND 1099"
	filtered.ValidWhere = "id >= 900"
	got := train(t, filtered)
	if !bytes.Equal(got.Model, want.Model) || got.Summary.Metrics["valid"]["logloss"] != want.Summary.Metrics["valid"]["logloss"] {
		t.Errorf("got another model, or the metrics %v in place of %v", got.Summary.Metrics, want.Summary.Metrics)
	}
}

// watched counts how often each value is read.
type watched struct {
	partition.Partition
	mu    sync.Mutex
	reads map[string][]int
}

func (w *watched) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range columns {
		if w.reads[name] == nil {
			w.reads[name] = make([]int, w.Info().Rows())
		}
		for row := start; row < end; row++ {
			w.reads[name][row]++
		}
	}
	return w.Partition.Read(ctx, columns, start, end)
}

func TestEachValueIsSentOnce(t *testing.T) {
	p := &watched{Partition: partition.FromBatches("rows", batches(t, 0, 700, 3000)...), reads: map[string][]int{}}
	train(t, sampleJob(xgbrun.Data{Frame: partition.Frame{p}}, 3))
	if len(p.reads) != 5 {
		t.Errorf("%d columns were sent, but only 5 are used", len(p.reads))
	}
	for name, counts := range p.reads {
		if slices.Min(counts) != 1 || slices.Max(counts) != 1 {
			t.Errorf("the values of %q were sent between %d and %d times", name, slices.Min(counts), slices.Max(counts))
		}
	}
}

func TestReadersAreReplayedAfterALoss(t *testing.T) {
	rows, valid := batches(t, 0, 1000, 3000), batches(t, 3000, 3500)
	newJob := func() xgbrun.Job {
		j := sampleJob(xgbrun.Data{Readers: []array.RecordReader{readerOf(t, rows...)}}, 2)
		j.Valid = []xgbrun.Data{{Frame: partition.FrameOf(valid...)}}
		j.Rounds = 500
		j.EarlyStopping = 30
		j.Params["subsample"] = 0.7
		return j
	}
	want := train(t, newJob())

	var pid int
	var once sync.Once
	got := train(t, newJob(), xgbrun.WithEvents(func(e xgbrun.Event) {
		pid = max(pid, e.PID)
		if e.Kind == job.EventCheckpoint {
			once.Do(func() { _ = syscall.Kill(pid, syscall.SIGKILL) })
		}
	}))
	if got.Summary.Restarts != 1 || !bytes.Equal(got.Model, want.Model) ||
		len(got.History) != len(want.History) || len(got.History) == 500 {
		t.Errorf("after %d restarts and %d rounds, the model is not that of %d undisturbed ones",
			got.Summary.Restarts, len(got.History), len(want.History))
	}
}

func TestPredictReturnsABatchForEachPartition(t *testing.T) {
	trained := train(t, sampleJob(frame(t, 0, 2000), 1))
	input := batches(t, 0, 0, 7, 1500, 1500, 4000)
	result, err := xgbrun.Predict(t.Context(), xgbrun.PredictJob{
		ModelBytes: trained.Model, Data: xgbrun.Data{Frame: partition.FrameOf(input...)}, Keep: []string{"id"},
		Cluster: xgbrun.Cluster{Workers: 3},
	})
	if err != nil || len(result.Batches) != len(input) {
		t.Fatal(result, err)
	}
	loaded, err := model.Parse(trained.Model, model.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer loaded.Close()
	scorer, err := loaded.Scorer(model.ScoreOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for i, got := range result.Batches {
		want, err := scorer.Score(input[i])
		if err != nil || !array.Equal(got.Column(0), input[i].Column(0)) || !array.Equal(got.Column(1), want.Column(0)) {
			t.Errorf("partition %d has other rows or scores than in this process: %v", i, err)
		}
	}
}

func TestAModelContinuesFromItsBytes(t *testing.T) {
	j := sampleJob(frame(t, 0, 2000), 2)
	want := train(t, j).Model
	j.Rounds = 4
	j.InitModelBytes = train(t, j).Model
	if !bytes.Equal(train(t, j).Model, want) {
		t.Error("4 and 4 rounds differ from 8")
	}
}

type brokenReader struct {
	array.RecordReader
	err error
}

func (r brokenReader) Err() error { return r.err }

type panicking struct{ partition.Partition }

func (panicking) Read(context.Context, []string, int64, int64) iter.Seq2[arrow.RecordBatch, error] {
	panic("out of range")
}

func TestAFailedJobDoesNotHarmTheNext(t *testing.T) {
	good := frame(t, 0, 300, 600)
	j := sampleJob(good, 2)
	j.Labels, j.Drop, j.Params = []string{"b"}, nil, nil
	_, err := xgbrun.Train(t.Context(), j)
	first := sample.Batch(memory.DefaultAllocator, 0, 300).Column(2)
	row := int64(1)
	for first.IsValid(int(row - 1)) {
		row++
	}
	if e := failure(t, err, job.ErrorInput); e.File != "partition 0" || e.Column != "b" || e.Row != row || e.Host == "" {
		t.Errorf("got %#v, want row %d of b", e, row)
	}

	cause := errors.New("the database went away")
	broken := brokenReader{readerOf(t, batches(t, 0, 50)...), cause}
	_, err = xgbrun.Train(t.Context(), sampleJob(xgbrun.Data{Readers: []array.RecordReader{broken}}, 2))
	if !errors.Is(failure(t, err, job.ErrorInput), cause) {
		t.Errorf("%v hides the reader's error", err)
	}

	_, err = xgbrun.Train(t.Context(), sampleJob(xgbrun.Data{Frame: partition.Frame{panicking{good.Frame[0]}}}, 2))
	_ = failure(t, err, job.ErrorFailed)

	for _, data := range []xgbrun.Data{{}, {Frame: partition.Frame{nil}}, {Frame: good.Frame, Paths: []string{"x"}}, frame(t, 0, 0)} {
		_, err = xgbrun.Train(t.Context(), sampleJob(data, 1))
		_ = failure(t, err, job.ErrorInput)
	}

	j = sampleJob(good, 2)
	j.Rounds, j.Cluster.MaxRestarts = 1e6, new(0)
	_, err = xgbrun.Train(t.Context(), j, xgbrun.WithEvents(func(e xgbrun.Event) {
		if e.Kind == job.EventWorker && e.Rank == 1 {
			_ = syscall.Kill(e.PID, syscall.SIGKILL)
		}
	}))
	if e := failure(t, err, job.ErrorLost); e.Rank != 1 || e.Host == "" {
		t.Errorf("%#v does not name rank 1", e)
	}

	train(t, sampleJob(good, 2))
}

func TestCancellingLeavesNoProcess(t *testing.T) {
	for _, moment := range []job.EventKind{job.EventWorker, job.EventRound} {
		ctx, cancel := context.WithCancel(t.Context())
		j := sampleJob(frame(t, 0, 2000), 3)
		j.Rounds = 1e6
		var pids []int
		_, err := xgbrun.Train(ctx, j, xgbrun.WithEvents(func(e xgbrun.Event) {
			if e.PID != 0 {
				pids = append(pids, e.PID)
			}
			if e.Kind == moment {
				cancel()
			}
		}))
		cancel()
		if !errors.Is(failure(t, err, job.ErrorCancelled), context.Canceled) {
			t.Errorf("%v does not wrap the context's error", err)
		}
		for _, pid := range pids {
			if syscall.Kill(pid, 0) == nil {
				t.Errorf("worker %d outlived Train", pid)
			}
		}
	}
}

func TestJobsRunConcurrently(t *testing.T) {
	data := frame(t, 0, 900, 2000)
	models := make([][]byte, 4)
	var jobs sync.WaitGroup
	for i := range models {
		jobs.Go(func() {
			if result, err := xgbrun.Train(t.Context(), sampleJob(data, 1+i%2)); err != nil {
				t.Error(err)
			} else {
				models[i] = result.Model
			}
		})
	}
	jobs.Wait()
	if len(slices.CompactFunc(models, bytes.Equal)) != 1 {
		t.Error("the models differ")
	}
}
