package xgbrun_test

import (
	"errors"
	"os"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/internal/data/sample"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
	"github.com/xgbrun/xgbrun/partition/files"
	"github.com/xgbrun/xgbrun/worker"
)

// The test binary is its own worker.
func TestMain(m *testing.M) {
	worker.Main(worker.Config{Store: files.Store{}, Functions: functions, Objectives: objectives, Metrics: metrics})
	// Spinning OpenMP threads are slow on a busy machine. Workers inherit the variable.
	if err := os.Setenv("OMP_WAIT_POLICY", "passive"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// batches makes sample rows, and fails the test if a job keeps any of their memory or frees it twice.
func batches(t *testing.T, edges ...int) []arrow.RecordBatch {
	allocator := memory.NewCheckedAllocator(memory.DefaultAllocator)
	made := sample.Batches(allocator, edges...)
	size := allocator.CurrentAlloc()
	t.Cleanup(func() {
		if allocator.CurrentAlloc() != size {
			t.Error("a job released what it had only borrowed")
		}
		for _, batch := range made {
			batch.Release()
		}
		allocator.AssertSize(t, 0)
	})
	return made
}

func frame(t *testing.T, edges ...int) xgbrun.Data {
	return xgbrun.Data{Frame: partition.FrameOf(batches(t, edges...)...)}
}

func sampleJob(data xgbrun.Data, workers int) xgbrun.Job {
	return xgbrun.Job{
		Data: data, Labels: []string{"y"}, Drop: []string{"id", "query"}, Rounds: 8,
		Params: xgbrun.Params{"objective": "binary:logistic", "max_depth": 4}, Cluster: xgbrun.Cluster{Workers: workers},
	}
}

func train(t *testing.T, j xgbrun.Job, options ...xgbrun.Option) *xgbrun.Result {
	t.Helper()
	result, err := xgbrun.Train(t.Context(), j, options...)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func failure(t *testing.T, err error, kind job.ErrorKind) *xgbrun.Error {
	t.Helper()
	typed, ok := errors.AsType[*xgbrun.Error](err)
	if !ok || typed.Kind != kind {
		t.Fatalf("got %#v, want an error of the kind %q", err, kind)
	}
	return typed
}
