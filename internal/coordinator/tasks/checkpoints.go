package tasks

import (
	"time"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/job"
)

// The time between checkpoints is this multiple of what the last one took, and at least checkpointGap.
const (
	checkpointRatio = 125
	checkpointGap   = 200 * time.Millisecond
)

// checkpointer sends the driver the checkpoints of a fit.
type checkpointer struct {
	g          *group.Group
	matrices   matrices
	driver     Driver
	freeMemory func()
	due        time.Time
}

// saveIfDue takes a checkpoint, unless the last one is too recent.
func (c *checkpointer) saveIfDue(history []job.Metrics) error {
	start := time.Now()
	if !start.After(c.due) {
		return nil
	}
	if err := c.save(history); err != nil {
		return err
	}
	// Each step on the model's way leaves copies of it, and rounds make too little garbage to get them collected.
	c.freeMemory()
	c.due = time.Now().Add(max(checkpointRatio*time.Since(start), checkpointGap))
	c.g.EndPhase("checkpoint")
	return nil
}

func (c *checkpointer) save(history []job.Metrics) error {
	model, err := fetchModel(c.g, c.matrices, false)
	if err != nil {
		return err
	}
	c.freeMemory()
	return c.driver.KeepCheckpoint(c.checkpoint(history, model))
}

func (c *checkpointer) checkpoint(history []job.Metrics, model []byte) checkpoint.Checkpoint {
	p := c.matrices.data.plan
	return checkpoint.Checkpoint{
		Settings: p.settings, Data: c.matrices.fingerprints, Shares: p.shares(),
		LibraryGradients: !c.matrices.data.specs[0].ExactGradients(), History: history, Model: model,
	}
}

// refuseChanges returns an error if a job's settings or data differ from those in the checkpoint that it resumes from.
func refuseChanges(g *group.Group, j trainingJob, stored, current map[string]string) error {
	changes := checkpoint.Changes(stored, current)
	switch {
	case changes == "":
		return nil
	case g.Restarted():
		return fault.Input("the data changed while the job ran: %s", changes)
	}
	return fault.File(j.Job.Checkpoint, "", "the checkpoint is from another job: %s; undo that, or use an empty folder", changes)
}
