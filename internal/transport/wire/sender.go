package wire

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
)

// sender encodes envelopes onto a stream, one at a time.
type sender struct {
	// turn holds a value while an envelope is being sent. Unlike with a mutex,
	// the clock of testing/synctest goes on while a goroutine waits for it.
	turn    chan struct{}
	stream  *recordingWriter
	buffer  *bufio.Writer
	encoder *gob.Encoder
	started bool
}

func newSender(stream io.Writer) *sender {
	s := &sender{turn: make(chan struct{}, 1), stream: &recordingWriter{Writer: stream}}
	s.buffer = bufio.NewWriter(s.stream)
	s.encoder = gob.NewEncoder(s.buffer)
	return s
}

func (s *sender) send(e envelope) error {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	if !s.started {
		// gob describes each type once. That of the envelope must arrive even if the first message is dropped.
		s.started = true
		if err := s.write(envelope{}); err != nil {
			return err
		}
	}
	var bulks []bulk
	e.Message, bulks = detach(e.Message)
	for _, b := range bulks {
		for _, p := range b.pieces() {
			if err := s.write(envelope{Piece: &p}); err != nil {
				return err
			}
		}
	}
	err := s.write(e)
	if err == nil || s.stream.err != nil {
		return err
	}
	// The stream works, so the message is at fault. Drop the part that is encoded, and tell the peer.
	reason := fmt.Sprintf("%T: %v", e.Message, err)
	s.buffer.Reset(s.stream)
	return errors.Join(fmt.Errorf("%w: %s", ErrEncoding, reason), s.write(envelope{EncodingErr: reason}))
}

func (s *sender) write(e envelope) error {
	if err := s.encoder.Encode(e); err != nil {
		return err
	}
	return s.buffer.Flush()
}

// recordingWriter remembers that a write has failed. gob's errors do not tell that apart from a bad value.
type recordingWriter struct {
	io.Writer
	err error
}

func (w *recordingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if err != nil {
		w.err = err
	}
	return n, err
}
