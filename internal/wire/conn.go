// Package wire carries messages between the processes of a job, and defines
// those between the driver and a worker.
//
// Messages are gob values. Both ends run the same version, so only Hello has to stay as it is.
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

type envelope struct {
	// Message is nil in a heartbeat.
	Message any
	// Idle says that the sender has made no progress since its last heartbeat.
	Idle bool
}

// Conn is a stream of messages with heartbeats. It is safe for concurrent use.
type Conn struct {
	stream io.ReadWriteCloser
	inbox  chan any
	ctx    context.Context
	end    context.CancelCauseFunc
	tasks  sync.WaitGroup

	sending sync.Mutex
	encoder *gob.Encoder

	// reads is odd while a read waits for the peer, and grows with each.
	reads     atomic.Uint64
	idleBeats atomic.Int64
}

// New takes over a stream. Closing the stream must interrupt its reads and writes.
func New(stream io.ReadWriteCloser) *Conn {
	c := &Conn{stream: stream, inbox: make(chan any, 1), encoder: gob.NewEncoder(stream)}
	c.ctx, c.end = context.WithCancelCause(context.Background())
	c.tasks.Go(c.receive)
	c.tasks.Go(func() {
		<-c.ctx.Done()
		_ = stream.Close()
	})
	return c
}

type countedReader struct{ *Conn }

func (r countedReader) Read(p []byte) (int, error) {
	r.reads.Add(1)
	defer r.reads.Add(1)
	return r.stream.Read(p)
}

func (c *Conn) receive() {
	defer close(c.inbox)
	decoder := gob.NewDecoder(bufio.NewReader(countedReader{c}))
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
		if e.Message != nil {
			select {
			case c.inbox <- e.Message:
			case <-c.ctx.Done():
				return
			}
		}
	}
}

// Watch starts sending heartbeats, and ends the Conn if the peer is silent for
// timeout. idle, if set, is asked before each heartbeat.
func (c *Conn) Watch(timeout time.Duration, idle func() bool) {
	c.every(timeout/Beats, func() { _ = c.send(envelope{Idle: idle != nil && idle()}) })
	// Counting ticks, not time, keeps a process that was suspended from blaming its peer.
	var last uint64
	var missed int
	c.every(timeout/Beats, func() {
		if reads := c.reads.Load(); reads != last || reads%2 == 0 {
			last, missed = reads, 0
		} else if missed++; missed >= Beats-1 {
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

// Send sends a message of a registered type. When the stream is broken, Receive tells why.
func (c *Conn) Send(message any) error { return c.send(envelope{Message: message}) }

func (c *Conn) send(e envelope) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	return c.encoder.Encode(e)
}

// Receive returns the next message.
func (c *Conn) Receive(ctx context.Context) (any, error) {
	select {
	case message, ok := <-c.inbox:
		if !ok {
			return nil, context.Cause(c.ctx)
		}
		return message, nil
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

// Expect receives a message that must be a T. A Failure is returned as its error.
func Expect[T any](ctx context.Context, c *Conn) (T, error) {
	message, err := c.Receive(ctx)
	if err != nil {
		var none T
		return none, err
	}
	return As[T](message)
}

// As returns a message that must be a T. A Failure is returned as its error.
func As[T any](message any) (T, error) {
	want, ok := message.(T)
	if failure, failed := message.(interface{ Reason() error }); failed {
		return want, failure.Reason()
	}
	if !ok {
		return want, fmt.Errorf("internal error: got a %T where a %T was due", message, want)
	}
	return want, nil
}

// Ack acknowledges a message.
type Ack struct{}

func init() { gob.Register(Ack{}) }
