package driver

import (
	"time"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
)

// Outputs takes what a job produces. Under a scheduler, only the first rank's driver calls any of these.
type Outputs struct {
	// Checkpoint, Trial and Chunk take what the coordinator sends on the way.
	Checkpoint func(*checkpoint.Checkpoint)
	Trial      func(protocol.Trial)
	Chunk      func([]byte) error
	// Deliver, if set, stores the outputs.
	Deliver func(protocol.Done) error
}

// deliver completes a job that the coordinator has done.
func (d *driver) deliver(done *protocol.Done) (err error) {
	if d.Deliver != nil {
		err = d.Deliver(*done)
	}
	done.Summary.Restarts = d.restarts
	done.Summary.Seconds["total"] = time.Since(d.start).Seconds()
	return err
}
