package cgo

import (
	"runtime"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

func TestWorkRunsOnEachThreadOfTheTeamAndOnceAfterClose(t *testing.T) {
	thread := must(NewThread(ThreadOptions{Threads: 2}))
	threadsUsed := func() int {
		var mu sync.Mutex
		ids := map[int]bool{}
		thread.OnTeam(func() {
			mu.Lock()
			defer mu.Unlock()
			ids[unix.Gettid()] = true
		})
		return len(ids)
	}
	if got, want := threadsUsed(), min(2, runtime.NumCPU()); got != want {
		t.Errorf("%d threads worked, want %d", got, want)
	}
	thread.Close()
	if got := threadsUsed(); got != 1 {
		t.Errorf("%d threads worked after Close", got)
	}
}
