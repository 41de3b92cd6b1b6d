// Package wire carries messages between the processes of a job, and notices when a peer goes silent.
//
// Messages are gob values of registered types. Package protocol defines them.
package wire

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// Beats is the number of heartbeats in one timeout.
const Beats = 10

// ErrSilent is behind the error of a Conn whose peer missed its heartbeats.
var ErrSilent = errors.New("no heartbeat")

// ErrEncoding is behind the error for a message that gob cannot encode. Both ends get it: it is a bug, not a loss.
var ErrEncoding = errors.New("internal error: cannot encode a message")

// envelope is what goes on the wire. Processes of any two versions must be able to exchange one.
type envelope struct {
	// Message is nil in a heartbeat.
	Message any
	// Idle says that the sender has made no progress since its last heartbeat.
	Idle bool
	// EncodingErr stands in for a message that the sender could not encode.
	EncodingErr string
	// Piece, if set, belongs to the next message.
	Piece *piece
}

// Conn is a stream of messages with heartbeats. It is safe for concurrent use.
type Conn struct {
	stream io.ReadWriteCloser
	inbox  chan envelope
	ctx    context.Context
	end    context.CancelCauseFunc
	tasks  sync.WaitGroup

	sender *sender

	// reads is odd while a read waits for the peer, and grows with each.
	reads     atomic.Uint64
	idleBeats atomic.Int64
}

// New takes over a stream. Closing the stream must interrupt its reads and writes.
func New(stream io.ReadWriteCloser) *Conn {
	c := &Conn{stream: stream, inbox: make(chan envelope, 1), sender: newSender(stream)}
	c.ctx, c.end = context.WithCancelCause(context.Background())
	c.tasks.Go(c.receive)
	c.tasks.Go(func() {
		<-c.ctx.Done()
		_ = stream.Close()
	})
	return c
}

// countedReader lets Watch tell whether a read is waiting, and whether any has ended since it last looked.
type countedReader struct{ *Conn }

func (r countedReader) Read(p []byte) (int, error) {
	r.reads.Add(1)
	defer r.reads.Add(1)
	return r.stream.Read(p)
}

func (c *Conn) receive() {
	defer close(c.inbox)
	decoder := gob.NewDecoder(bufio.NewReader(countedReader{c}))
	var bulks assembler
	for {
		var e envelope
		if err := decoder.Decode(&e); err != nil {
			c.end(err)
			return
		}
		if e.Idle {
			c.idleBeats.Add(1)
		} else {
			c.idleBeats.Store(0)
		}
		if e.Piece != nil {
			if err := bulks.add(*e.Piece); err != nil {
				c.end(err)
				return
			}
		}
		if e.Message != nil || e.EncodingErr != "" {
			e.Message = bulks.attach(e.Message)
			select {
			case c.inbox <- e:
			case <-c.ctx.Done():
				return
			}
		}
	}
}

// Watch starts sending heartbeats, and ends the Conn if the peer is silent for
// timeout. idle, if set, is asked before each heartbeat.
func (c *Conn) Watch(timeout time.Duration, idle func() bool) {
	c.every(timeout/Beats, func() {
		_ = c.sender.send(envelope{Idle: idle != nil && idle()}) // A broken stream shows when it is read.
	})
	// Counting ticks, not time, keeps a process that was suspended from blaming its peer.
	var lastReads uint64
	var missed int
	c.every(timeout/Beats, func() {
		reads := c.reads.Load()
		stillWaiting := reads == lastReads && reads%2 == 1
		lastReads = reads
		if !stillWaiting {
			missed = 0
			return
		}
		missed++
		if missed >= Beats-1 {
			c.end(fmt.Errorf("%w for %v", ErrSilent, timeout))
		}
	})
}

func (c *Conn) every(period time.Duration, do func()) {
	c.tasks.Go(func() {
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				do()
			case <-c.ctx.Done():
				return
			}
		}
	})
}

// Idle reports whether the peer has said for a whole timeout that it makes no progress.
func (c *Conn) Idle() bool { return c.idleBeats.Load() >= Beats }

// Send sends a message of a registered type.
func (c *Conn) Send(message any) error { return c.sender.send(envelope{Message: message}) }

// Post is Send for a caller that has nothing to do about an error. None is lost that way:
// a broken stream fails Receive at both ends, and a message that cannot be encoded fails it at the peer.
func (c *Conn) Post(message any) { _ = c.Send(message) }

// Receive returns the next message.
func (c *Conn) Receive(ctx context.Context) (any, error) {
	select {
	case e, open := <-c.inbox:
		switch {
		case !open:
			return nil, context.Cause(c.ctx)
		case e.EncodingErr != "":
			return nil, fmt.Errorf("%w: %s", ErrEncoding, e.EncodingErr)
		}
		return e.Message, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Context returns a context that ends with the Conn, and whose cause tells why.
func (c *Conn) Context() context.Context { return c.ctx }

// Close closes the stream and waits for that to finish.
func (c *Conn) Close() {
	c.end(io.ErrClosedPipe)
	c.tasks.Wait()
}

// Expect receives a message that must be a T. If it gets one with a method Reason instead, that gives the error.
func Expect[T any](ctx context.Context, c *Conn) (T, error) {
	message, err := c.Receive(ctx)
	want, ok := message.(T)
	if err != nil || ok {
		return want, err
	}
	if failure, failed := message.(interface{ Reason() error }); failed {
		return want, failure.Reason()
	}
	return want, fmt.Errorf("internal error: got a %T where a %T was due", message, want)
}

// Ack is a message without content.
type Ack struct{}

// Agents and drivers of any two versions exchange it, so its name on the wire must never change.
func init() { gob.RegisterName("github.com/xgbrun/xgbrun/internal/wire.Ack", Ack{}) }
