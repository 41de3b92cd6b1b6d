package storage

import (
	"errors"
	"fmt"
	"io"
)

// Output is a file that is being written. Until Commit, its path keeps what it had before.
type Output struct {
	path  string
	draft draft
}

// draft is the local file that holds the bytes of an Output so far.
type draft interface {
	io.WriteSeeker
	Truncate(size int64) error
	commit() error
	discard()
}

// Append adds to the file.
func (o *Output) Append(data []byte) error {
	_, err := o.draft.Write(data)
	return o.describe(err)
}

// Rewind empties the file.
func (o *Output) Rewind() error {
	_, err := o.draft.Seek(0, io.SeekStart)
	return o.describe(errors.Join(err, o.draft.Truncate(0)))
}

// Commit stores the file durably under its path.
func (o *Output) Commit() error { return o.describe(o.draft.commit()) }

// Discard drops what was not committed. Call it in any case.
func (o *Output) Discard() { o.draft.discard() }

func (o *Output) describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("writing %s: %w", o.path, Reason(err))
}
