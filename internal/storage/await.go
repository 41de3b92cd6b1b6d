package storage

import (
	"context"
	"time"
)

// Await returns what call returns, or the cause of ctx if that ends first. It is for system calls, which nothing can
// interrupt when a file server is dead. Such a call is left to finish in the background.
func Await[T any](ctx context.Context, call func() (T, error)) (T, error) {
	return awaitOrUndo(ctx, call, func(T) {})
}

// awaitOrUndo is Await for a call whose result must be released. If it succeeds too late, undo does that.
func awaitOrUndo[T any](ctx context.Context, call func() (T, error), undo func(T)) (none T, _ error) {
	if ctx.Err() != nil {
		return none, context.Cause(ctx)
	}
	type result struct {
		value T
		err   error
	}
	finished := make(chan result)
	go func() {
		value, err := call()
		select {
		case finished <- result{value, err}:
		case <-ctx.Done():
			if err == nil {
				undo(value)
			}
		}
	}()
	select {
	case r := <-finished:
		return r.value, r.err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// awaitError is Await for a call that returns only an error.
func awaitError(ctx context.Context, call func() error) error {
	_, err := Await(ctx, func() (struct{}, error) { return struct{}{}, call() })
	return err
}

// tidyWait is how long tidying up may go on once the job is stopped.
const tidyWait = time.Second

// tidy runs clean even if ctx has ended. It waits until that is done, but no longer than tidyWait once ctx has ended.
func tidy(ctx context.Context, clean func()) {
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		clean()
	}()
	select {
	case <-finished:
		return
	case <-ctx.Done():
	}
	select {
	case <-finished:
	case <-time.After(tidyWait):
	}
}
