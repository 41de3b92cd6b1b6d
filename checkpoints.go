package xgbrun

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/job"
)

// checkpointKeeper keeps a job's checkpoints: always in memory, and in a folder or with a plugin's host if the job says so.
type checkpointKeeper struct {
	*run
	latest *checkpoint.Checkpoint
	folder *checkpoint.Folder
	// notPruned gives one warning for a folder in which nothing may be deleted.
	notPruned sync.Once
}

// open finds the checkpoint to resume from. path may be empty.
func (k *checkpointKeeper) open(ctx context.Context, path string) (err error) {
	if path != "" {
		k.folder, err = checkpoint.Open(ctx, path)
		if err != nil {
			return err
		}
		k.latest, err = k.folder.Latest(k.warn)
		if err != nil {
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

// outlivesJob reports whether checkpoints are kept anywhere but in memory.
func (k *checkpointKeeper) outlivesJob() bool { return k.folder != nil || k.onCheckpoint != nil }

// keep stores a checkpoint. If that fails it only warns, because ending the job would lose the work so far.
func (k *checkpointKeeper) keep(c *checkpoint.Checkpoint) {
	k.latest = c
	if k.onCheckpoint != nil {
		if data, err := c.Encode(); err == nil {
			k.onCheckpoint(c.Round(), data)
		}
	}
	if k.folder != nil {
		switch err := k.folder.Save(c); {
		case errors.Is(err, checkpoint.ErrNotPruned):
			k.notPruned.Do(func() { k.warn(err.Error()) })
		case err != nil:
			k.warn(fmt.Sprintf("the checkpoint of round %d is kept only in memory: %v", c.Round(), err))
			return
		}
	}
	k.Emit(Event{Kind: job.EventCheckpoint, Round: c.Round()})
}

func (k *checkpointKeeper) warn(text string) { k.Emit(Event{Kind: job.EventWarning, Message: text}) }

func (k *checkpointKeeper) close() {
	if k.folder != nil {
		k.folder.Close()
	}
}
