package storage

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

// hangingDraft is a file on a server that is dead until revived is closed.
type hangingDraft struct{ revived chan struct{} }

func (d hangingDraft) hang() error {
	<-d.revived
	return nil
}

func (d hangingDraft) Write(p []byte) (int, error)    { return len(p), d.hang() }
func (d hangingDraft) Seek(int64, int) (int64, error) { return 0, d.hang() }
func (d hangingDraft) Truncate(int64) error           { return d.hang() }
func (d hangingDraft) commit(context.Context) error   { return d.hang() }
func (d hangingDraft) discard()                       { _ = d.hang() }

func TestAnOutputOnADeadDiskEndsWithItsContext(t *testing.T) {
	appendByte := func(o *Output) error { return o.Append([]byte{1}) }
	for _, step := range []func(*Output) error{appendByte, (*Output).Rewind, (*Output).Commit} {
		synctest.Test(t, func(t *testing.T) {
			dead := hangingDraft{make(chan struct{})}
			defer close(dead.revived)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			start := time.Now()
			output := &Output{ctx: ctx, path: "out", draft: dead}
			err := step(output)
			output.Discard()
			if took := time.Since(start); !errors.Is(err, context.DeadlineExceeded) || took != time.Minute+tidyWait {
				t.Errorf("got %v after %v", err, took)
			}
		})
	}
}

func TestAResultThatComesTooLateIsUndone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		undone := make(chan string)
		_, err := awaitOrUndo(ctx, func() (string, error) {
			time.Sleep(time.Hour)
			return "lock", nil
		}, func(value string) { undone <- value })
		if value := <-undone; err == nil || value != "lock" {
			t.Errorf("got %v, and undid %q", err, value)
		}
	})
}

func TestAWriteThatWasGivenUpReplacesNothingLater(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model")
	succeed(t, os.WriteFile(path, []byte("newer"), 0o600))
	draft, err := newDiskDraft(path)
	succeed(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := draft.commit(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	draft.discard()
	expectContent(t, path, "newer")
	expectNames(t, filepath.Dir(path), "model")
}
