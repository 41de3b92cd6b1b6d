package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
)

// Output is a file that is being written. Until Commit, its path keeps what it had before.
// Its methods return when the context that it was created with ends, even if a disk hangs.
type Output struct {
	ctx   context.Context
	path  string
	draft draft
}

// draft is the local file that holds the bytes of an Output so far.
type draft interface {
	io.WriteSeeker
	Truncate(size int64) error
	commit(context.Context) error
	// discard may be called while another method hangs.
	discard()
}

// Append adds to the file.
func (o *Output) Append(data []byte) error {
	return o.do(func() error {
		_, err := o.draft.Write(data)
		return err
	})
}

// Rewind empties the file.
func (o *Output) Rewind() error {
	return o.do(func() error {
		_, err := o.draft.Seek(0, io.SeekStart)
		return errors.Join(err, o.draft.Truncate(0))
	})
}

// Commit stores the file durably under its path.
func (o *Output) Commit() error {
	return o.do(func() error { return o.draft.commit(o.ctx) })
}

// Discard drops what was not committed. Call it in any case.
func (o *Output) Discard() { tidy(o.ctx, o.draft.discard) }

func (o *Output) do(step func() error) error {
	err := awaitError(o.ctx, step)
	if err == nil {
		return nil
	}
	return fmt.Errorf("writing %s: %w", o.path, Reason(err))
}
