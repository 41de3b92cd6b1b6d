package xgbrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/xgbrun/xgbrun/internal/cluster/keeper"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/job"
)

// checkpoints connects a job's keeper to its folder and to a plugin's host, as far as it has those.
type checkpoints struct {
	*run
	path   string
	folder *checkpoint.Folder
	// calling is held around every call of the caller's code, which the keeper makes from its own goroutines.
	calling sync.Mutex
}

// keepCheckpoints gives the run its keeper. path and every are as in Job.
func (r *run) keepCheckpoints(ctx context.Context, path string, every job.Duration) *checkpoints {
	c := &checkpoints{run: r, path: path}
	emit := r.Emit
	r.Emit = func(event Event) {
		c.calling.Lock()
		defer c.calling.Unlock()
		emit(event)
	}
	r.Model = keeper.New(ctx, time.Duration(cmp.Or(every, job.DefaultCheckpointEvery)), r.Emit)
	return c
}

// open finds the checkpoint to resume from.
func (c *checkpoints) open(ctx context.Context) (err error) {
	var latest *checkpoint.Checkpoint
	var stores []keeper.Store
	if c.path != "" {
		if c.folder, err = checkpoint.Open(ctx, c.path, c.Emit); err != nil {
			return err
		}
		if latest, err = c.folder.Latest(ctx, c.warn); err != nil {
			return err
		}
		stores = append(stores, keeper.Store{Name: c.path, Save: c.folder.Save, Backlog: checkpoint.PartSize})
	}
	if c.onCheckpoint != nil {
		stores = append(stores, keeper.Store{Name: "the plugin's host", Save: c.sendToHost})
	}
	if c.resume != nil {
		given, err := checkpoint.Decode(c.resume)
		if err != nil {
			return fault.Input("cannot resume from the checkpoint: %v", err)
		}
		if given.Round() > latest.Round() {
			latest = given
			if c.folder != nil {
				c.folder.Diverge()
			}
		}
	}
	err = c.Model.Open(latest, stores...)
	if err == nil && latest != nil {
		c.Emit(Event{Kind: job.EventResume, Round: latest.Round()})
	}
	return err
}

func (c *checkpoints) sendToHost(ctx context.Context, s checkpoint.Snapshot) error {
	data, err := s.Encode()
	if err != nil {
		return err
	}
	c.calling.Lock()
	defer c.calling.Unlock()
	if ctx.Err() == nil { // Otherwise the job has returned.
		c.onCheckpoint(s.Rounds(), data)
	}
	return ctx.Err()
}

func (c *checkpoints) warn(text string) { c.Emit(Event{Kind: job.EventWarning, Message: text}) }

// close writes the last checkpoint. It returns the error that the job has ended with, which then says where to go on from.
func (c *checkpoints) close(err error) error {
	round := c.Model.Close()
	if c.folder == nil {
		return err
	}
	c.folder.Close()
	if stopped, ok := errors.AsType[*Error](err); ok && stopped.Kind == job.ErrorCancelled && round > 0 {
		where := fmt.Sprintf("round %d, which is", round)
		if c.Model.KeepsSearch() {
			where = "the trials so far, which are"
		}
		stopped.Message += fmt.Sprintf("; the same job goes on from %s saved in %s", where, c.path)
	}
	return err
}
