package xgbrun

import (
	"context"
	"fmt"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/job"
)

// keeper keeps a job's checkpoints: always in memory, and in a folder or with a plugin's host if the job says so.
type keeper struct {
	*run
	latest *checkpoint.Checkpoint
	folder *checkpoint.Folder
}

// open finds the checkpoint to resume from. path may be empty.
func (k *keeper) open(ctx context.Context, path string) (err error) {
	if path != "" {
		if k.folder, err = checkpoint.Open(ctx, path); err != nil {
			return err
		}
		if k.latest, err = k.folder.Latest(k.warn); err != nil {
			return err
		}
	}
	if k.resume != nil {
		given, err := checkpoint.Decode(k.resume)
		if err != nil {
			return fault.Input("cannot resume from the checkpoint: %v", err)
		}
		if given.Round() > k.latest.Round() {
			k.latest = given
		}
	}
	if k.latest != nil {
		k.Emit(Event{Kind: job.EventResume, Round: k.latest.Round()})
	}
	return nil
}

func (k *keeper) outlivesJob() bool { return k.folder != nil || k.onCheckpoint != nil }

// keep only warns if the checkpoint cannot be stored. Losing the work so far would be worse.
func (k *keeper) keep(c *checkpoint.Checkpoint) {
	if k.latest = c; k.onCheckpoint != nil {
		if data, err := c.Encode(); err == nil {
			k.onCheckpoint(c.Round(), data)
		}
	}
	if k.folder != nil {
		if err := k.folder.Save(c); err != nil {
			k.warn(fmt.Sprintf("the checkpoint of round %d is kept only in memory: %v", c.Round(), err))
			return
		}
	}
	k.Emit(Event{Kind: job.EventCheckpoint, Round: c.Round()})
}

func (k *keeper) warn(text string) { k.Emit(Event{Kind: job.EventWarning, Message: text}) }

func (k *keeper) close() {
	if k.folder != nil {
		k.folder.Close()
	}
}
