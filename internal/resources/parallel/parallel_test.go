package parallel

import (
	"bytes"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestEachNumberIsVisitedOnce(t *testing.T) {
	for _, n := range []int{0, 1, 1000} {
		for _, threads := range []int{1, 3, 2000} {
			visits := make([]atomic.Int32, n)
			For(n, threads, func(i int) { visits[i].Add(1) })
			for i := range visits {
				if got := visits[i].Load(); got != 1 {
					t.Fatalf("%d of %d was visited %d times on %d threads", i, n, got, threads)
				}
			}
		}
	}
}

func TestAsManyCallsRunAtOnceAsThereAreThreads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started atomic.Int32
		release := make(chan struct{})
		go For(10, 3, func(int) {
			started.Add(1)
			<-release
		})
		synctest.Wait()
		if got := started.Load(); got != 3 {
			t.Errorf("%d calls run at once", got)
		}
		close(release)
	})
}

func TestSpansCoverEachNumberOnce(t *testing.T) {
	for _, n := range []int{0, 1, 65, 1_000_003} {
		for _, team := range []Team{nil, Goroutines(3)} {
			visits := make([]byte, n)
			team.Spans(n, func(from, to int) {
				for i := from; i < to; i++ {
					visits[i]++
				}
			})
			if got := bytes.Count(visits, []byte{1}); got != n {
				t.Errorf("%d of %d numbers were visited once", got, n)
			}
		}
	}
}
