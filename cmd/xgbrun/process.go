package main

import (
	"context"
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/xgbrun/xgbrun/internal/cluster/shutdown"
)

// How long the command waits at its end for a reader that takes nothing.
const (
	patience = 10 * time.Second
	// programPatience is for the output of `xgbrun exec`, which cannot be had again.
	programPatience = time.Minute
	// patienceWhenStopped bounds the whole wait after a signal, even for a reader that goes on reading.
	patienceWhenStopped = time.Second
	// lastWordsWait bounds the writing of why the process ends abruptly.
	lastWordsWait = 150 * time.Millisecond
)

// process is what all commands share: the standard streams, and the signals that stop a job.
type process struct {
	stdout, stderr *stream
	// ctx is what interruptible has returned. Until then it never ends.
	ctx            context.Context
	releaseSignals func()
}

func newProcess() *process {
	p := &process{stderr: newStandardStream(os.Stderr), ctx: context.Background(), releaseSignals: func() {}}
	if info, err := os.Stdout.Stat(); err == nil && p.stderr.writesTo(info) {
		p.stdout = p.stderr.inOrderWith(os.Stdout)
	} else {
		p.stdout = newStandardStream(os.Stdout)
	}
	return p
}

// interruptible returns a context that Ctrl-C and SIGTERM end. See package shutdown for what follows.
func (p *process) interruptible() context.Context {
	p.ctx, p.releaseSignals = shutdown.OnSignal(func(reason string) {
		p.stderr.printf("xgbrun: %s\n", reason)
		ctx, cancel := context.WithTimeout(context.Background(), lastWordsWait)
		defer cancel()
		_ = p.stderr.Flush(ctx, 0) // There is nowhere else to say it.
	}, os.Interrupt, syscall.SIGTERM)
	return p.ctx
}

// errStopped is the error of an output that was given up because of a signal.
var errStopped = errors.New("the command was stopped first")

// flush waits for the readers of some streams, all at once, and returns why each has not got everything.
func (p *process) flush(patience time.Duration, streams ...*stream) map[*stream]error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	defer context.AfterFunc(p.ctx, func() {
		time.AfterFunc(patienceWhenStopped, func() { cancel(errStopped) })
	})()
	problems := map[*stream]error{}
	var mu sync.Mutex
	var flushing sync.WaitGroup
	for _, s := range streams {
		flushing.Go(func() {
			err := s.finish(ctx, patience)
			mu.Lock()
			defer mu.Unlock()
			problems[s] = err
		})
	}
	flushing.Wait()
	return problems
}

// close sends what is left of the command's messages.
func (p *process) close() {
	if p.ctx.Err() != nil { // A job has given standard output its time already.
		p.flush(patience, p.stderr)
	} else {
		p.flush(patience, p.stderr, p.stdout)
	}
	p.releaseSignals()
}
