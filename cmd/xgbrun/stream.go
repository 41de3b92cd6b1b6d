package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/transport/outbox"
)

// errUnread starts the error of a stream that works, but whose reader has not taken everything.
var errUnread = errors.New("the reader")

// stream is a file that is written in the background, so that its reader holds nobody up.
type stream struct {
	*outbox.Outbox
	// open returns the file. Only the outbox calls it, since it may block.
	open func() (*os.File, error)
	// failure is the first error. Later writes are still tried: a disk may have room again, or a FIFO a new reader.
	failure atomic.Pointer[error]
	// unsent counts the posts that are still queued, or were dropped.
	unsent atomic.Int64
}

// newStream returns a stream that marks lines which it had to drop with the line that gapLine returns.
func newStream(open func() (*os.File, error), gapLine func(message string) []byte) *stream {
	s := &stream{open: open}
	s.Outbox = outbox.New(func(dropped int) error {
		s.writeNow(gapLine(fmt.Sprintf("%d lines were dropped here, because they were not read in time", dropped)))
		return nil
	})
	return s
}

func newStandardStream(file *os.File) *stream {
	return newStream(opened(file), func(message string) []byte { return []byte("warning: " + message + "\n") })
}

func opened(file *os.File) func() (*os.File, error) {
	return func() (*os.File, error) { return file, nil }
}

// writesTo reports whether a standard stream leads to a file.
func (s *stream) writesTo(other fs.FileInfo) bool {
	info, err := s.standardFile().Stat()
	return err == nil && os.SameFile(info, other)
}

// standardFile returns the file of a standard stream, which is always open.
func (s *stream) standardFile() *os.File {
	file, _ := s.open()
	return file
}

// inOrderWith returns a stream for a file that has the same reader as s. The lines of both keep their order.
func (s *stream) inOrderWith(file *os.File) *stream {
	return &stream{Outbox: s.Outbox, open: opened(file)}
}

// post queues bytes, which the caller must leave as they are.
func (s *stream) post(data []byte) {
	s.unsent.Add(1)
	s.Post(len(data), func() error {
		s.writeNow(data)
		s.unsent.Add(-1)
		return nil
	})
}

func (s *stream) printf(format string, args ...any) { s.post(fmt.Appendf(nil, format, args...)) }

// Write queues a copy of data, and never fails.
func (s *stream) Write(data []byte) (int, error) {
	s.post(slices.Clone(data))
	return len(data), nil
}

func (s *stream) writeNow(data []byte) {
	file, err := s.open()
	if err == nil {
		err = s.WriteInPieces(file, data)
	}
	if err != nil {
		s.failure.CompareAndSwap(nil, &err)
	}
}

// finish waits for the reader, and returns why it has not got everything.
func (s *stream) finish(ctx context.Context, patience time.Duration) error {
	err := s.Flush(ctx, patience)
	if failure := s.failure.Load(); failure != nil {
		err = *failure
	} else if s.unsent.Load() == 0 { // Whatever is left belongs to another stream with the same reader.
		return nil
	}
	switch {
	case errors.Is(err, syscall.EPIPE):
		return fmt.Errorf("%w has closed the pipe", errUnread)
	case errors.Is(err, outbox.ErrStalled):
		return fmt.Errorf("%w has taken nothing for %v", errUnread, patience)
	case err != nil:
		return storage.Reason(err)
	}
	return fmt.Errorf("%w fell behind, so %d lines were dropped", errUnread, s.unsent.Load())
}
