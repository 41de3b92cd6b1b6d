package tasks

import (
	"cmp"
	"math"
	"time"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/job"
)

// summaryAge is how old the driver's description of the workers may be, if it has to end the job by itself.
const summaryAge = time.Second

// Taking trees out of libxgboost holds up the rounds, and has a fixed cost: it also saves the names of all features and
// categories, and with dropout all earlier trees. So rounds are collected for fetchRatio times as long as the last fetch
// took, within a part of the job's CheckpointEvery. A round that is longer than that is fetched by itself, and
// so are the first few if they repeat little, since that costs next to nothing.
const (
	firstFew       = 100
	cheapRepeat    = 64 << 10
	fetchRatio     = 30
	partOfInterval = 10
)

func longestWithoutFetch(m matrices) time.Duration {
	return time.Duration(cmp.Or(m.data.plan.job.Job.CheckpointEvery, job.DefaultCheckpointEvery)) / partOfInterval
}

// roundStream makes the messages from which the driver builds the checkpoints of a fit.
type roundStream struct {
	g        *group.Group
	matrices matrices
	// sent counts the rounds that the driver has, and due is when to fetch more.
	sent int
	due  time.Time
	// summarized is when the last summary was made.
	summarized time.Time
}

// begin returns the message that comes before the rounds.
func (s *roundStream) begin(start fit) (begin protocol.Begin, err error) {
	p, spec := s.matrices.data.plan, s.matrices.data.specs[0]
	begin.Checkpoint = checkpoint.Header{
		Settings: p.settings, Data: s.matrices.fingerprints, Shares: p.shares(), LibraryGradients: !spec.ExactGradients(),
		Tables: p.job.tables,
	}
	begin.SameOnAnyWorkers = spec.SameOnAnyWorkers()
	if p.job.Resume == nil {
		begin.InitialModel = spec.InitialModel()
	}
	if begin.Finisher, err = spec.Finisher(); err != nil {
		return begin, err
	}
	s.sent = len(start.history)
	begin.Standing, err = s.standing(start)
	return begin, err
}

// isDue reports whether the rounds that the driver lacks are to be sent now.
func (s *roundStream) isDue(progress fit) bool { return progress.over() || !time.Now().Before(s.due) }

// latest returns the message of the rounds that the driver lacks.
func (s *roundStream) latest(progress fit) (rounds protocol.Rounds, err error) {
	defer s.g.EndPhase("checkpoint")
	start := time.Now()
	saved, err := fetchTrees(s.g, s.matrices, s.matrices.data.specs[0], s.sent, len(progress.history), math.MaxInt)
	if err != nil {
		return rounds, err
	}
	rounds = protocol.Rounds{Metrics: progress.history[s.sent:], Trees: saved.Model, Weights: saved.Weights}
	s.sent = len(progress.history)
	if s.sent >= firstFew || saved.Repeated > cheapRepeat {
		s.due = time.Now().Add(min(fetchRatio*time.Since(start), longestWithoutFetch(s.matrices)))
	}
	rounds.Standing, err = s.standing(progress)
	return rounds, err
}

func (s *roundStream) standing(progress fit) (protocol.Standing, error) {
	standing := protocol.Standing{Stopping: progress.stopping, Over: progress.over()}
	if s.matrices.data.plan.job.Hooks.Metric.Whole {
		standing.MetricNames = progress.metricNames
	}
	if time.Since(s.summarized) < summaryAge {
		return standing, nil
	}
	s.summarized = time.Now()
	err := measure(s.g, s.matrices, protocol.MeasureRequest{})
	standing.Summary = new(s.g.Summary())
	return standing, err
}

// measure notes what the workers have used, for the summary.
func measure(g *group.Group, m matrices, request protocol.MeasureRequest) error {
	working := m.data.plan.working
	replies, err := group.AskAll(g, working, protocol.Measure, request)
	for i, reply := range replies {
		working[i].Usage = new(reply.Usage)
	}
	return err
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
	if moved := movedTable(j.Resume.Tables, j.tables); moved != "" {
		return fault.File(j.Job.Checkpoint, "", "the checkpoint is from other rows: %s, so %s; "+
			"use an empty folder, or give --as-of for the checkpoint's version", moved, changes)
	}
	return fault.File(j.Job.Checkpoint, "", "the checkpoint is from another job: %s; undo that, or use an empty folder", changes)
}
