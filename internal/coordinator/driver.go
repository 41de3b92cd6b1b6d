package coordinator

import (
	"context"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
)

// driverLink is the coordinator's end of the first worker's stream to the driver. It implements tasks.Driver.
type driverLink struct {
	ctx   context.Context
	conn  *wire.Conn
	inbox <-chan any
	// verdict is set if the driver has ended the job before the coordinator did.
	verdict *protocol.Verdict
}

func (d *driverLink) KeepCheckpoint(c checkpoint.Checkpoint) error {
	if err := d.conn.Send(c); err != nil {
		return err
	}
	select {
	case reply := <-d.inbox:
		if verdict, ended := reply.(protocol.Verdict); ended {
			d.verdict = &verdict
			return verdict.Err
		}
		return nil
	case <-d.ctx.Done():
		return context.Cause(d.ctx)
	}
}

func (d *driverLink) KeepTrial(trial protocol.Trial) error { return d.conn.Send(trial) }

func (d *driverLink) Write(output []byte) (int, error) {
	if err := d.conn.Send(protocol.Chunk{Data: output}); err != nil {
		return 0, err
	}
	return len(output), nil
}

// awaitVerdict returns how the driver says that the job has ended, or false if the driver goes away first.
func (d *driverLink) awaitVerdict() (protocol.Verdict, bool) {
	if d.verdict != nil {
		return *d.verdict, true
	}
	for {
		select {
		case message := <-d.inbox:
			if verdict, ok := message.(protocol.Verdict); ok {
				return verdict, true
			}
		case <-d.ctx.Done():
			return protocol.Verdict{}, false
		}
	}
}
