// Package outbox keeps a job from waiting for whoever reads its output.
//
// An Outbox is a queue of messages, and one goroutine that sends them in order. A message is a function, so the
// reader may be a pipe, a terminal or a gRPC stream. Only that goroutine ever blocks on the reader.
// All methods are safe for concurrent use.
package outbox

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"
)

const (
	// Limit is how many bytes may wait for a reader. Beyond it, the oldest messages are dropped.
	Limit = 16 << 20
	// overhead is what a message takes besides its own bytes.
	overhead = 256
	// pieceSize is the least that the reader of a pipe must take to make room in it.
	pieceSize = 4096
)

// ErrStalled is the error of a Flush that has given up on the reader.
var ErrStalled = errors.New("the reader has stalled")

// Outbox sends messages in the background. After one has failed, it drops all others.
type Outbox struct {
	reportGap func(dropped int) error

	mu    sync.Mutex
	queue []message
	// held counts the bytes of the ordinary messages in queue, and heldSnapshots those of the snapshots.
	held, heldSnapshots int
	// sending says that the goroutine runs, which it does only while there is something to send.
	sending bool
	// gap counts the messages that were dropped since the last one sent.
	gap int
	// stalled says that a wait has run out of patience, and that the reader has taken nothing since.
	stalled bool
	err     error
	// progress, if set, is closed when the reader next takes something.
	progress chan struct{}
}

type message struct {
	size     int
	send     func() error
	snapshot bool
}

// New returns an empty Outbox. reportGap is sent in place of each run of dropped messages, to tell the reader.
func New(reportGap func(dropped int) error) *Outbox { return &Outbox{reportGap: reportGap} }

// Post queues a message of some bytes. It never waits.
func (o *Outbox) Post(size int, send func() error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	size += overhead
	for o.held > 0 && o.held+size > Limit {
		oldest := slices.IndexFunc(o.queue, func(m message) bool { return !m.snapshot })
		o.take(oldest)
		o.gap++
	}
	o.add(message{size: size, send: send})
}

// PostSnapshot queues a message that makes all earlier snapshots needless, as a checkpoint does. It replaces those
// that are unsent, unless they and it are within Limit together. The newest is never dropped. It never waits.
func (o *Outbox) PostSnapshot(size int, send func() error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	size += overhead
	if o.heldSnapshots+size > Limit {
		o.queue = slices.DeleteFunc(o.queue, func(m message) bool { return m.snapshot })
		o.heldSnapshots = 0
	}
	o.add(message{size: size, send: send, snapshot: true})
}

// WaitForRoom slows a writer down to its reader's pace, so that the next Post drops nothing.
// It gives up when Flush would.
func (o *Outbox) WaitForRoom(ctx context.Context, patience time.Duration) {
	_ = o.wait(ctx, patience, func() bool { return o.held <= Limit/2 }) // The reader's trouble shows in Flush.
}

// Flush waits until all is sent, and returns the error of the message that failed, if one did. It gives up when ctx
// ends, or with ErrStalled when the reader has taken nothing for as long as patience. A patience of 0 has no end.
func (o *Outbox) Flush(ctx context.Context, patience time.Duration) error {
	return o.wait(ctx, patience, func() bool { return !o.sending })
}

// WriteInPieces is for a message to write its bytes with. Each piece that the reader takes then counts as progress.
func (o *Outbox) WriteInPieces(w io.Writer, data []byte) error {
	for piece := range slices.Chunk(data, pieceSize) {
		if _, err := w.Write(piece); err != nil {
			return err
		}
		o.mu.Lock()
		o.noteProgress()
		o.mu.Unlock()
	}
	return nil
}

// wait returns once done, which is called with the lock held, reports true.
func (o *Outbox) wait(ctx context.Context, patience time.Duration, done func() bool) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for !done() {
		if o.stalled {
			return ErrStalled
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if o.progress == nil {
			o.progress = make(chan struct{})
		}
		progress := o.progress
		var timeout <-chan time.Time
		if patience > 0 {
			timeout = time.After(patience)
		}
		o.mu.Unlock()
		timedOut := false
		select {
		case <-progress:
		case <-ctx.Done():
		case <-timeout:
			timedOut = true
		}
		o.mu.Lock()
		if timedOut && o.progress == progress {
			o.stalled = true
		}
	}
	return o.err
}

// sendAll is the goroutine.
func (o *Outbox) sendAll() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 && o.err == nil {
		send := o.next()
		o.mu.Unlock()
		err := send()
		o.mu.Lock()
		o.err = err
		o.noteProgress()
	}
	o.queue = nil
	o.held, o.heldSnapshots = 0, 0
	o.sending = false
}

// The methods below are called with the lock held.

func (o *Outbox) add(m message) {
	if o.err != nil {
		return
	}
	o.queue = append(o.queue, m)
	*o.counterOf(m) += m.size
	if !o.sending {
		o.sending = true
		go o.sendAll()
	}
}

// next returns what to send next.
func (o *Outbox) next() (send func() error) {
	if gap := o.gap; gap > 0 {
		o.gap = 0
		return func() error { return o.reportGap(gap) }
	}
	return o.take(0).send
}

// take removes a message that is at or near the front of the queue.
func (o *Outbox) take(i int) message {
	m := o.queue[i]
	copy(o.queue[1:], o.queue[:i])
	o.queue[0] = message{}
	o.queue = o.queue[1:]
	*o.counterOf(m) -= m.size
	return m
}

func (o *Outbox) counterOf(m message) *int {
	if m.snapshot {
		return &o.heldSnapshots
	}
	return &o.held
}

func (o *Outbox) noteProgress() {
	o.stalled = false
	if o.progress != nil {
		close(o.progress)
		o.progress = nil
	}
}
