// Package shutdown ends a process that runs jobs, when it gets a signal.
//
// The first signal cancels the jobs, which then save their checkpoints. The process is gone 5 s later, whatever hangs.
// A second signal ends it at once. Workers end with their driver.
package shutdown

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

const (
	// grace is how long the process has to end by itself. It leaves time for a last message within 5 s.
	grace = 4800 * time.Millisecond
	// echoTime is how soon after the first signal another counts as the same one.
	// timeout(1), for one, signals both its child and their process group.
	echoTime = 100 * time.Millisecond
	// reportTime is how long a process that was kept beyond its grace has to say what became of its model.
	reportTime = 2 * time.Second
)

// postponed is locked for reading by each caller of Postpone.
var postponed sync.RWMutex

// Postpone keeps the process beyond its 5 s until done is called, unless a second signal comes.
// It is for saving a finished model. The caller must have a time limit of its own.
func Postpone() (done func()) {
	postponed.RLock()
	return postponed.RUnlock
}

// OnSignal returns a context that ends with the first of some signals. If the process then has to be ended, which is with
// exit code 1, explain is called first, and must return at once. stop gives the signals back.
func OnSignal(explain func(reason string), signals ...os.Signal) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	received := make(chan os.Signal, 2)
	signal.Notify(received, signals...)
	stopped := make(chan struct{})
	go func() {
		if reason := watch(received, stopped, cancel); reason != "" {
			explain(reason)
			os.Exit(1)
		}
	}()
	return ctx, func() {
		signal.Stop(received)
		close(stopped)
	}
}

// watch calls cancel at the first signal. It returns when the process must end, with the reason, or with none once stopped.
func watch(received <-chan os.Signal, stopped <-chan struct{}, cancel func(error)) (reason string) {
	select {
	case first := <-received:
		cancel(fmt.Errorf("%v signal received", first))
	case <-stopped:
		return ""
	}
	since := time.Now()
	deadline := time.After(grace)
	wasPostponed := false
	for {
		select {
		case <-received:
			if time.Since(since) > echoTime {
				return "stopped at once by a second signal"
			}
		case <-deadline:
			switch {
			case isPostponed():
				wasPostponed = true
				deadline = time.After(reportTime / 10)
			case wasPostponed:
				wasPostponed = false
				deadline = time.After(reportTime)
			default:
				return "stopped by a signal, without waiting any longer for outputs that hang"
			}
		case <-stopped:
			return ""
		}
	}
}

func isPostponed() bool {
	if !postponed.TryLock() {
		return true
	}
	defer postponed.Unlock()
	return false
}

// SurviveBrokenPipes makes a write to a closed standard output or error fail, instead of ending the process.
// Ignoring SIGPIPE would do that too, but the programs that workers run would inherit it.
func SurviveBrokenPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }
