// Package scale has the tests of the Go API that are too large for the race detector.
// They have their full size under make soak.
package scale

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"go.uber.org/goleak"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/internal/data/sample"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
	"github.com/xgbrun/xgbrun/plugin"
	"github.com/xgbrun/xgbrun/worker"
)

func TestMain(m *testing.M) {
	worker.Main(worker.Config{Functions: map[string]worker.Function{"sum": sum}})
	if slices.Contains(os.Args, "plugin") {
		plugin.Serve(xgbrun.NewRunner())
		return
	}
	os.Exit(m.Run())
}

var soak = os.Getenv("XGBRUN_SOAK") == "1"

// size picks between a test's size under make test and under make soak.
func size(slice, full int) int {
	if soak {
		return full
	}
	return slice
}

// noise has the columns y, x1, x2 and so on, with whole numbers below 2^20.
func noise(rows, columns int) arrow.RecordBatch {
	fields := []arrow.Field{{Name: "y", Type: arrow.PrimitiveTypes.Float64}}
	for i := 1; i < columns; i++ {
		fields = append(fields, arrow.Field{Name: fmt.Sprint("x", i), Type: arrow.PrimitiveTypes.Float64})
	}
	builder, random := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil)), rand.New(rand.NewPCG(1, 2))
	for _, column := range builder.Fields() {
		for range rows {
			column.(*array.Float64Builder).Append(float64(random.IntN(1 << 20)))
		}
	}
	return builder.NewRecordBatch()
}

func total(batch arrow.RecordBatch) (sum int64) {
	for _, column := range batch.Columns() {
		for _, v := range column.(*array.Float64).Values() {
			sum += int64(v)
		}
	}
	return sum
}

func sum(_ context.Context, g *worker.Group, _ []byte) ([]byte, error) {
	sums := []int64{0}
	for batch, err := range g.Share() {
		if err != nil {
			return nil, err
		}
		sums[0] += total(batch)
	}
	err := worker.Allreduce(g, sums, worker.Sum)
	return fmt.Append(nil, sums[0]), err
}

func TestAFrameOfSeveralGigabytes(t *testing.T) {
	copies := size(2, 70) // of 64 MB. At full size, each worker gets more than 2^31 bytes.
	batch := noise(500_000, 16)
	j := xgbrun.Job{
		Data:    xgbrun.Data{Frame: partition.Frame{partition.FromBatches("rows", slices.Repeat([]arrow.RecordBatch{batch}, copies)...)}},
		Cluster: xgbrun.Cluster{Workers: 2},
	}
	sums, err := xgbrun.Call(t.Context(), j, "sum", nil)
	if want := fmt.Sprint(int64(copies) * total(batch)); err != nil || string(sums[0]) != want {
		t.Fatalf("got %s and %v, want %s", sums, err, want)
	}
}

func TestAModelOver100MegabytesPassesEveryWay(t *testing.T) {
	p, err := plugin.Start(exec.Command(os.Args[0], "plugin"))
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	// The slice still passes gRPC's limit of 4 MiB for a message.
	trees, leastBytes := size(4, 60), size(5e6, 100e6)
	data := xgbrun.Data{Frame: partition.FrameOf(noise(30_000, 6))}
	task := plugin.Task{Job: xgbrun.Job{
		Data: data, Labels: []string{"y"}, Rounds: 1,
		Params: xgbrun.Params{"max_depth": 40, "max_bin": 16, "num_parallel_tree": trees, "min_child_weight": 0, "lambda": 0},
	}}
	task.OnCheckpoint = func(_ int, data []byte) { task.Resume = data }
	first, err := p.Submit(t.Context(), task)
	if err != nil || len(first.Model) < leastBytes {
		t.Fatal(len(first.Model), err)
	}
	resumed, err := p.Submit(t.Context(), task)
	if err != nil || !slices.Equal(resumed.Model, first.Model) || resumed.Summary.Seconds["boost"] != 0 {
		t.Fatal("the checkpoint did not give the model back:", err)
	}
	scored, err := p.Predict(t.Context(), plugin.PredictTask{Job: xgbrun.PredictJob{ModelBytes: first.Model, Data: data}})
	if err != nil || scored.Batches[0].NumRows() != 30_000 {
		t.Fatal(err)
	}
}

func TestNothingLeaksOver200Jobs(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	allocator := memory.NewCheckedAllocator(memory.DefaultAllocator)
	batch := sample.Batch(allocator, 0, 200)
	run := func(i int) {
		reader, err := array.NewRecordReader(batch.Schema(), []arrow.RecordBatch{batch})
		if err != nil {
			t.Fatal(err)
		}
		defer reader.Release()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		j := xgbrun.Job{
			Data: xgbrun.Data{Frame: partition.FrameOf(batch)}, Valid: []xgbrun.Data{{Readers: []array.RecordReader{reader}}},
			Labels: []string{"y"}, Rounds: 2, Cluster: xgbrun.Cluster{Workers: 1 + i%2, MaxRestarts: new(0)},
		}
		want := []job.ErrorKind{"", "", job.ErrorInput, job.ErrorCancelled, job.ErrorLost}[i%5]
		if want != "" {
			j.Rounds = 1e6
		}
		if want == job.ErrorInput {
			j.Labels = []string{"b"}
		}
		_, err = xgbrun.Train(ctx, j, xgbrun.WithEvents(func(e xgbrun.Event) {
			switch {
			case want == job.ErrorCancelled:
				cancel()
			case want == job.ErrorLost && e.PID != 0:
				_ = syscall.Kill(e.PID, syscall.SIGKILL)
			}
		}))
		if typed, _ := errors.AsType[*xgbrun.Error](err); (err == nil) != (want == "") || (err != nil && typed.Kind != want) {
			t.Fatalf("job %d: got %v, want %q", i, err, want)
		}
	}
	usage := func() (descriptors, mappings int, heap uint64) {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // It empties the pools.
		runtime.ReadMemStats(&stats)
		open, _ := filepath.Glob("/proc/self/fd/*")
		maps, _ := os.ReadFile("/proc/self/maps")
		return len(open), strings.Count(string(maps), "xgbrun-scratch"), stats.HeapAlloc
	}

	for i := range 5 {
		run(i)
	}
	before := goleak.IgnoreCurrent()
	descriptors, _, heap := usage()
	for i := range size(10, 200) {
		run(i)
	}
	goleak.VerifyNone(t, before)
	if nowDescriptors, mappings, nowHeap := usage(); nowDescriptors > descriptors || mappings > 0 || nowHeap > heap+1<<20 {
		t.Errorf("%d descriptors and %d bytes became %d and %d, with %d scratch files mapped",
			descriptors, heap, nowDescriptors, nowHeap, mappings)
	}
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Error("files are left:", left, err)
	}
	if pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); !errors.Is(err, syscall.ECHILD) {
		t.Error("a child is left:", pid, err)
	}
	batch.Release()
	allocator.AssertSize(t, 0)
}
