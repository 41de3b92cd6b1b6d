package tasks

import (
	"time"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
)

// summaryAge is how old the driver's description of the workers may be, if it has to end the job by itself.
const summaryAge = time.Second

// roundStream makes the messages from which the driver builds the checkpoints of a fit.
type roundStream struct {
	g        *group.Group
	matrices matrices
	// summarized is when the last summary was made.
	summarized time.Time
}

// begin returns the message that comes before the rounds.
func (s *roundStream) begin(start fit) (begin protocol.Begin, err error) {
	p, spec := s.matrices.data.plan, s.matrices.data.specs[0]
	begin.Checkpoint = checkpoint.Header{
		Settings: p.settings, Data: s.matrices.fingerprints, Shares: p.shares(), LibraryGradients: !spec.ExactGradients(),
	}
	begin.SameOnAnyWorkers = spec.SameOnAnyWorkers()
	if p.job.Resume == nil {
		begin.InitialModel = spec.InitialModel()
	}
	if begin.Finisher, err = spec.Finisher(); err != nil {
		return begin, err
	}
	begin.Standing, err = s.standing(start)
	return begin, err
}

// latest returns the message of the round that has just ended.
func (s *roundStream) latest(progress fit) (round protocol.Round, err error) {
	defer s.g.EndPhase("checkpoint")
	spec := s.matrices.data.specs[0]
	request := protocol.SaveRequest{From: spec.InitialRounds() + len(progress.history) - 1, Send: true, Weights: spec.Params.DropsTrees()}
	piece, err := fetchPiece(s.g, s.matrices, request)
	if err != nil {
		return round, err
	}
	trees, known := s.matrices.twins.Narrow(piece.Model)
	if !known {
		return round, fault.Failed("this version of libxgboost stores its trees in a form that xgbrun does not know")
	}
	round = protocol.Round{Metrics: progress.lastRound().Metrics, Trees: trees, Weights: piece.Weights}
	round.Standing, err = s.standing(progress)
	return round, err
}

func (s *roundStream) standing(progress fit) (protocol.Standing, error) {
	standing := protocol.Standing{Stopping: progress.stopping, Over: progress.over()}
	if time.Since(s.summarized) < summaryAge {
		return standing, nil
	}
	s.summarized = time.Now()
	err := measure(s.g, s.matrices, protocol.MeasureRequest{})
	standing.Summary = new(s.g.Summary())
	return standing, err
}

// fetchPiece checks that all ranks have the same trees in a piece of their models, and returns the first one's reply.
func fetchPiece(g *group.Group, m matrices, request protocol.SaveRequest) (protocol.SaveReply, error) {
	working := m.data.plan.working
	replies, err := group.Ask(g, working, protocol.Save, func(i int) protocol.SaveRequest {
		if i == 0 {
			return request
		}
		return protocol.SaveRequest{From: request.From}
	})
	if err != nil {
		return protocol.SaveReply{}, err
	}
	for i, reply := range replies {
		if reply.Hash != replies[0].Hash { // A collective that failed silently causes that, so it counts as a loss.
			return protocol.SaveReply{}, fault.Lost("%v and %v have different models", working[0], working[i])
		}
	}
	return replies[0], nil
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
	return fault.File(j.Job.Checkpoint, "", "the checkpoint is from another job: %s; undo that, or use an empty folder", changes)
}
