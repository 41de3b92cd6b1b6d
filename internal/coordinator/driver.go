package coordinator

import (
	"bytes"
	"context"
	"errors"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
)

// backlog is the most messages that may wait to be sent to the driver. Within it, rounds do not wait for the network.
const backlog = 4

// driverLink is the coordinator's end of the first worker's stream to the driver. It implements tasks.Driver.
type driverLink struct {
	ctx    context.Context
	outbox chan any
	asker  *protocol.Asker
	// ended is closed once the driver has sent verdict.
	ended   chan struct{}
	verdict protocol.Verdict
}

// newDriverLink returns a link that works until ctx ends.
func newDriverLink(ctx context.Context, conn *wire.Conn, inbox <-chan any, asker *protocol.Asker) *driverLink {
	d := &driverLink{ctx: ctx, outbox: make(chan any, backlog), asker: asker, ended: make(chan struct{})}
	go d.send(conn)
	go d.listen(inbox)
	return d
}

func (d *driverLink) send(conn *wire.Conn) {
	for {
		select {
		case message := <-d.outbox:
			conn.Post(message)
		case <-d.ctx.Done():
			return
		}
	}
}

func (d *driverLink) listen(inbox <-chan any) {
	for {
		select {
		case message := <-inbox:
			if verdict, ok := message.(protocol.Verdict); ok {
				d.verdict = verdict
				close(d.ended)
				return
			}
		case <-d.ctx.Done():
			return
		}
	}
}

// Keep queues any message. All arrive in their order.
func (d *driverLink) Keep(message any) {
	select {
	case d.outbox <- message:
	case <-d.ctx.Done():
	}
}

// Ask puts a question to the driver's hooks. It arrives after all that was queued.
func (d *driverLink) Ask(question protocol.Question) (protocol.Answer, error) {
	ctx, cancel := context.WithCancelCause(d.ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-d.ended:
			cancel(errors.New("the driver has ended the job"))
		case <-ctx.Done():
		}
	}()
	return d.asker.Ask(ctx, d.Keep, question)
}

func (d *driverLink) Write(output []byte) (int, error) {
	d.Keep(protocol.Chunk{Data: bytes.Clone(output)})
	return len(output), context.Cause(d.ctx)
}

// awaitVerdict returns how the driver says that the job has ended, or false if the driver goes away first.
func (d *driverLink) awaitVerdict() (protocol.Verdict, bool) {
	select {
	case <-d.ended:
		return d.verdict, true
	case <-d.ctx.Done():
		return protocol.Verdict{}, false
	}
}
