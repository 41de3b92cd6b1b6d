package frames

import (
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"sync"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/transport/chunks"
)

// Source returns a job's sets, once they are ready.
type Source func(context.Context) ([]Input, error)

// Server answers one worker.
type Server struct {
	source  Source
	send    func(any) error
	streams map[int]outgoing
	tasks   sync.WaitGroup
}

type outgoing struct {
	credits chan struct{}
	cancel  context.CancelFunc
}

// NewServer returns a server that answers through send.
func NewServer(source Source, send func(any) error) *Server {
	return &Server{source: source, send: send, streams: map[int]outgoing{}}
}

// Handle reports whether a message was for the server. It does not block. Calls must not overlap.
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
			return Encode(w, nil, sets[m.Set].Frame[m.Rows.Partition].Read(ctx, m.Columns, m.Rows.Start, m.Rows.End))
		})
	case credit:
		select {
		case <-s.streams[m.Stream].credits:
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

func (s *Server) open(ctx context.Context, id int, write func(context.Context, []Input, io.Writer) error) {
	ctx, cancel := context.WithCancel(ctx)
	stream := outgoing{make(chan struct{}, window), cancel}
	s.streams[id] = stream
	s.tasks.Go(func() {
		err := guard(func() error {
			sets, err := s.source(ctx)
			if err != nil {
				return err
			}
			return chunks.Write(func(w io.Writer) error { return write(ctx, sets, w) }, func(data []byte) error {
				select {
				case stream.credits <- struct{}{}:
					return s.send(chunk{Stream: id, Data: data})
				case <-ctx.Done():
					return ctx.Err()
				}
			})
		})
		last := chunk{Stream: id}
		if err != nil {
			last.Err = fault.From(err)
		}
		_ = s.send(last) // A broken stream shows when it is read.
	})
}

// Wait returns when no partition is being read any more. End the context and the stream first.
func (s *Server) Wait() { s.tasks.Wait() }

// guard keeps a malformed batch, on which Arrow panics, from ending the caller's program.
func guard(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("reading the frame: panic: %v", cause)
		}
	}()
	return do()
}
