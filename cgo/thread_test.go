package cgo

import (
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/xgbrun/xgbrun/tracker"
)

// group makes each of some Threads a rank.
func group(t *testing.T, size int) ([]*Thread, *tracker.Tracker) {
	meeting := must(tracker.Serve(must(net.Listen("tcp", "127.0.0.1:0")), tracker.Config{Workers: size, Secret: `<"&\>`}))
	t.Cleanup(meeting.Close)
	threads := make([]*Thread, size)
	for rank := range threads {
		threads[rank] = newThread(t)
	}
	together(threads, func(rank int, thread *Thread) {
		succeed(thread.Join(Group{TrackerHost: meeting.Env().URI, TrackerPort: meeting.Env().Port, TaskID: fmt.Sprint(`<"&\>:`, rank)}))
	})
	return threads, meeting
}

// together runs a step for each Thread, on a goroutine that takes its OS thread with it when it ends.
func together(threads []*Thread, step func(rank int, thread *Thread)) {
	var steps sync.WaitGroup
	for rank, thread := range threads {
		steps.Go(func() {
			runtime.LockOSThread()
			step(rank, thread)
		})
	}
	steps.Wait()
}

func TestARankIsTheSameFromEveryGoroutine(t *testing.T) {
	threads, meeting := group(t, 3)
	for round := range 30 {
		together(threads, func(rank int, thread *Thread) {
			values := []float64{float64(rank + 1), float64(round)}
			if err := thread.Sum(values); err != nil || !slices.Equal(values, []float64{6, float64(3 * round)}) {
				t.Errorf("round %d on rank %d gave %v, %v", round, rank, values, err)
			}
		})
	}
	expectError(t, threads[0].Join(Group{TrackerHost: meeting.Env().URI, TrackerPort: meeting.Env().Port}), "in a group already")
	together(threads, func(_ int, thread *Thread) { thread.Close() })
	if err := meeting.Wait(t.Context()); err != nil {
		t.Errorf("closing did not leave the group: %v", err)
	}
}

func TestRanksTrainOnAllRowsAndOtherThreadsOnTheirOwn(t *testing.T) {
	threads, _ := group(t, 2)
	labels, want := [][]float32{{0, 10}, {2, 30}, {5, 6}}, [][]float32{{1, 20}, {1, 20}, {5, 6}}
	together(append(threads, newThread(t)), func(i int, thread *Thread) {
		m := matrixOf(thread, 1, 2)
		if got, err := fit(m, labels[i], 1).PredictMatrix(m, Value); err != nil || !slices.Equal(got, want[i]) {
			t.Errorf("thread %d predicts %v, %v; want %v", i, got, err, want[i])
		}
	})
}

func TestConcurrentCallersGetTheirOwnErrorsAndResults(t *testing.T) {
	first, second := newThread(t), newThread(t)
	together([]*Thread{first, first, first, second, second}, func(i int, thread *Thread) {
		b, name := fit(matrixOf(thread, 1), []float32{float32(i)}, 1), fmt.Sprint("caller", i)
		succeed(b.SetAttr("owner", name))
		for range 10 {
			_, err := must(thread.NewBooster()).Configure(Param{"num_feature", "1"}, Param{"objective", name})
			expectError(t, err, name)
			expectScores(t, b, Value, Dense{[]float32{1}, 1}, float32(i))
			if got := must(b.Attr("owner")); got != name {
				t.Errorf("%s read %q", name, got)
			}
		}
	})
}

func TestLogLinesGoToTheirThreadsOwner(t *testing.T) {
	names, logs := []string{"first_typo", "second_typo"}, make([]string, 2)
	var threads []*Thread
	for i := range names {
		threads = append(threads, must(NewThread(ThreadOptions{Threads: 1, Log: func(line string) { logs[i] += line }})))
		defer threads[i].Close()
	}
	together(threads, func(i int, thread *Thread) {
		fit(matrixOf(thread, 1), []float32{1}, 0, Param{"validate_parameters", "1"}, Param{names[i], "1"})
		if !strings.Contains(logs[i], names[i]) || strings.Contains(logs[i], names[1-i]) || strings.Contains(logs[i], ".cc:") {
			t.Errorf("thread %d logged %q", i, logs[i])
		}
	})
}

func TestMisuseIsAnErrorAndNotACrash(t *testing.T) {
	thread := newThread(t)
	m := matrixOf(thread, 1, 2)
	b := fit(m, []float32{1, 2}, 1)
	if err := b.Update(1, matrixOf(newThread(t), 1, 2)); !errors.Is(err, errOtherThread) {
		t.Errorf("another Thread's matrix gave %v", err)
	}
	expectError(t, thread.Join(Group{}), "needs the tracker's address")
	expectError(t, m.Set(map[Field]Dense{Label: {[]float32{1, 2, 3}, 2}}), "3 values do not fill 2 columns")

	b.Close()
	b.Close()
	_, closedBooster := b.Rounds()
	m.Close()
	_, closedMatrix := thread.NewBooster(m)
	survivor := matrixOf(thread, 1)
	thread.Close()
	for i, err := range []error{closedBooster, closedMatrix, survivor.SetGroups([]uint32{1})} {
		if !errors.Is(err, errClosed) {
			t.Errorf("use %d after Close gave %v", i, err)
		}
	}
}

func TestActivityShowsACallInProgress(t *testing.T) {
	thread := newThread(t)
	var during bool
	_, before := thread.Activity()
	must(thread.NewQuantileMatrix(Quantile{Batches: 1, MaxBin: 8, Batch: func(int) (Batch, error) {
		during, _ = thread.Activity()
		return Batch{Columns: []Column{{Values: []float32{1}}}}, nil
	}}))
	if afterwards, used := thread.Activity(); !during || afterwards || used <= before {
		t.Errorf("calling: %t, then %t; CPU time: %v, then %v", during, afterwards, before, used)
	}
}
