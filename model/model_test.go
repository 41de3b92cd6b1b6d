package model_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/internal/data/sample"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/model"
	"github.com/xgbrun/xgbrun/partition"
	"github.com/xgbrun/xgbrun/worker"
)

var trained []byte

func TestMain(m *testing.M) {
	worker.Main(worker.Config{})
	result, err := xgbrun.Train(context.Background(), xgbrun.Job{
		Data:   xgbrun.Data{Frame: partition.FrameOf(sample.Batch(memory.DefaultAllocator, 0, 2000))},
		Labels: []string{"y"}, Drop: []string{"id", "query"}, Rounds: 5, Params: xgbrun.Params{"max_depth": 3},
	})
	if err != nil {
		log.Fatal(err)
	}
	trained = result.Model
	os.Exit(m.Run())
}

func Example() {
	m, err := model.Parse(trained, model.Options{}) // or model.Load("model.ubj", ...)
	if err != nil {
		log.Panic(err)
	}
	defer m.Close()
	scorer, err := m.Scorer(model.ScoreOptions{Output: job.OutputContribs})
	if err != nil {
		log.Panic(err)
	}
	scores, err := scorer.Score(sample.Batch(memory.DefaultAllocator, 0, 3))
	if err != nil {
		log.Panic(err)
	}
	defer scores.Release()
	fmt.Println(scores.NumRows(), scores.ColumnName(0), scores.ColumnName(4))
	// Output: 3 contrib_a contrib_bias
}

func status(t *testing.T, key string) (n int) {
	text, err := os.ReadFile("/proc/self/status")
	_, value, _ := strings.Cut(string(text), "\n"+key+":")
	if _, scanning := fmt.Sscan(value, &n); err != nil || scanning != nil {
		t.Fatal(err, scanning)
	}
	return n
}

func TestManyGoroutinesScoreWithoutGrowth(t *testing.T) {
	m, err := model.Parse(trained, model.Options{Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	allocator := memory.NewCheckedAllocator(memory.DefaultAllocator)
	const goroutines = 20
	var scorers [goroutines]*model.Scorer
	var inputs, want [goroutines]arrow.RecordBatch
	for i := range scorers {
		if scorers[i], err = m.Scorer(model.ScoreOptions{Output: []job.Output{job.OutputValue, job.OutputLeaf}[i%2]}); err != nil {
			t.Fatal(err)
		}
		inputs[i] = sample.Batch(allocator, 1000*i, 1000*i+500+i)
		if want[i], err = scorers[i].Score(inputs[i]); err != nil {
			t.Fatal(err)
		}
	}
	score := func(calls int) (threads, kilobytes int) {
		var callers sync.WaitGroup
		for i := range goroutines {
			callers.Go(func() {
				for range calls / goroutines {
					if got, err := scorers[i].Score(inputs[i]); err != nil || !array.RecordEqual(got, want[i]) {
						t.Errorf("goroutine %d got other scores than alone: %v", i, err)
						return
					}
				}
			})
		}
		callers.Wait()
		debug.FreeOSMemory()
		return status(t, "Threads"), status(t, "VmRSS")
	}
	threads, kilobytes := score(1000)
	// Keeping just the input of each call would take 8 MB for each thousand.
	calls := 3000
	if os.Getenv("XGBRUN_SOAK") == "1" {
		calls = 10_000
	}
	nowThreads, nowKilobytes := score(calls)
	if nowThreads > threads+4 || nowKilobytes > kilobytes+15_000 {
		t.Errorf("%d threads and %d kB became %d and %d", threads, kilobytes, nowThreads, nowKilobytes)
	}

	m.Close()
	if _, err := scorers[0].Score(inputs[0]); err == nil {
		t.Error("a closed model still scores")
	}
	for _, input := range inputs {
		input.Release()
	}
	allocator.AssertSize(t, 0)
}
