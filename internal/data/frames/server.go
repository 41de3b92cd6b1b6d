package frames

import (
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"iter"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/transport/chunks"
)

// Source returns a job's sets, once they are ready.
type Source func(context.Context) ([]Input, error)

// Server is the driver's side: it answers one worker.
type Server struct {
	source  Source
	send    func(any) error
	streams map[int]outgoing
	tasks   sync.WaitGroup
}

// outgoing is a stream that is being sent.
type outgoing struct {
	// unread holds a token for each chunk that the worker has not taken yet. Sending waits while it is full.
	unread chan struct{}
	cancel context.CancelFunc
}

// NewServer returns a server that answers through send.
func NewServer(source Source, send func(any) error) *Server {
	return &Server{source: source, send: send, streams: map[int]outgoing{}}
}

// Handle takes a message if it is for the server, and reports whether it was. It does not block.
// Calls must not overlap.
func (s *Server) Handle(ctx context.Context, message any) bool {
	switch m := message.(type) {
	case list:
		s.open(ctx, m.Stream, func(_ context.Context, sets []Input, w io.Writer) error {
			c, err := catalogOf(sets)
			if err != nil {
				return err
			}
			return gob.NewEncoder(w).Encode(c)
		})
	case fetch:
		s.open(ctx, m.Stream, func(ctx context.Context, sets []Input, w io.Writer) error {
			batches := sets[m.Set].Frame[m.Rows.Partition].Read(ctx, m.Columns, m.Rows.Start, m.Rows.End)
			return Encode(w, nil, s.reportingProgress(m.Stream, batches))
		})
	case credit:
		select {
		case <-s.streams[m.Stream].unread:
		default:
		}
	case stop:
		if stream, ok := s.streams[m.Stream]; ok {
			stream.cancel()
			delete(s.streams, m.Stream)
		}
	default:
		return false
	}
	return true
}

// reportingProgress tells the worker that batches keep coming. It would take a slow partition for one that has stalled,
// since small batches wait until they fill a chunk.
func (s *Server) reportingProgress(id int, batches iter.Seq2[arrow.RecordBatch, error]) iter.Seq2[arrow.RecordBatch, error] {
	const leastGap = 50 * time.Millisecond
	return func(yield func(arrow.RecordBatch, error) bool) {
		reported := time.Now()
		for batch, err := range batches {
			if time.Since(reported) >= leastGap {
				_ = s.send(progress{id}) // If the connection is broken, the next chunk fails.
				reported = time.Now()
			}
			if !yield(batch, err) {
				return
			}
		}
	}
}

// open sends what write writes as the stream id, in the background.
func (s *Server) open(ctx context.Context, id int, write func(context.Context, []Input, io.Writer) error) {
	ctx, cancel := context.WithCancel(ctx)
	stream := outgoing{unread: make(chan struct{}, window), cancel: cancel}
	s.streams[id] = stream
	sendChunk := func(data []byte) error {
		select {
		case stream.unread <- struct{}{}:
			return s.send(chunk{Stream: id, Data: data})
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	s.tasks.Go(func() {
		err := recovering(func() error {
			sets, err := s.source(ctx)
			if err != nil {
				return err
			}
			return chunks.Write(func(w io.Writer) error { return write(ctx, sets, w) }, sendChunk)
		})
		last := chunk{Stream: id}
		if err != nil {
			last.Err = fault.From(err)
		}
		_ = s.send(last) // If the connection is broken, whoever receives on it reports that.
	})
}

// Wait returns when no partition is being read any more. End the context and the stream first.
func (s *Server) Wait() { s.tasks.Wait() }

// recovering calls do, and turns a panic into an error. Arrow panics on a malformed batch, which must not end the
// caller's program.
func recovering(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("reading the frame: panic: %v", cause)
		}
	}()
	return do()
}
