package tasks

import (
	"errors"
	"time"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/internal/train/ledger"
)

// reportEvery is the least time between two reports of a stint, unless the job asks for checkpoints more often.
const reportEvery = 500 * time.Millisecond

// stint is one ring's work on one demand. It has a goroutine of its own, which changes nothing that others read.
type stint struct {
	demand
	ring *ring
	slot int
	// builds says that the slot's matrices are yet to be made.
	builds   bool
	matrices matrices
	// past is the fit so far. boosterRounds is not 0 if the slot's booster has so many of its rounds, and is to go on.
	past          ledger.Fit
	boosterRounds int
	// room is how many more bytes of trees the ledger takes.
	room int

	metrics map[string]Metric
	reports chan<- report
	halt    <-chan struct{}

	// reported counts the rounds that have been, and due is when to report more.
	reported int
	due      time.Time
}

// report is what a stint has to tell: an error, or some rounds.
type report struct {
	err    error
	rounds ledger.Rounds
	// last ends the stint. The rest says what its slot then holds.
	last     bool
	ring     *ring
	slot     int
	matrices matrices
}

var errHalted = errors.New("the search has been halted")

// run does the work, and ends with an error or a last report.
func (s *stint) run() {
	err := s.train()
	if err != nil && !errors.Is(err, errHalted) {
		s.send(report{err: err})
	}
}

func (s *stint) send(r report) {
	select {
	case s.reports <- r:
	case <-s.ring.g.Over():
	}
}

func (s *stint) train() error {
	g := s.ring.g
	if err := s.prepareMatrices(); err != nil {
		return err
	}
	start, err := s.prepareBoosters()
	if err != nil {
		return err
	}
	s.reported = len(start.history)
	s.due = time.Now().Add(min(reportEvery, longestWithoutFetch(s.matrices)))
	return boost(g, s.matrices, s.spec, start, s.metrics, s.afterRound)
}

// prepareMatrices has the workers turn to the slot, and fill it if need be.
func (s *stint) prepareMatrices() (err error) {
	g, data := s.ring.g, s.ring.data
	choice := protocol.ChooseSlotRequest{Slot: s.slot, Empty: s.builds}
	if _, err := group.AskAll(g, data.plan.working, protocol.ChooseSlot, choice); err != nil || !s.builds {
		return err
	}
	rule := data.plan.job.holdout
	rule.Fold = s.ring.foldOf(s.key)
	if rule.Fold == ledger.Final { // It trains on all rows, and so has none to validate on.
		rule = holdout.Rule{}
		data.plan.job.Job.Valid = nil
	}
	s.matrices, err = build(g, data, rule, s.spec)
	return err
}

// prepareBoosters has the boosters stand as far into the fit as they can without training, and returns it up to there.
func (s *stint) prepareBoosters() (fit, error) {
	start := newFit(s.matrices, s.spec, s.metrics)
	start.limit = s.rounds
	if !s.stopsEarly {
		start.stopping.Patience = 0
	}
	rounds := s.boosterRounds
	if rounds == 0 {
		var model []byte
		model, rounds = s.modelToLoad()
		if err := startBoosters(s.ring.g, s.matrices, s.spec, model); err != nil {
			return start, err
		}
	}
	for _, metrics := range s.past.History[:rounds] {
		start.record(metrics)
	}
	if rounds > 0 && rounds != s.past.ModelRounds { // The ledger's model lacks earlier rounds, so it cannot take later ones.
		s.room = 0
	}
	return start, nil
}

// modelToLoad returns the ledger's model of the fit and its rounds, or else what the first round adds to.
func (s *stint) modelToLoad() (model []byte, rounds int) {
	// The position bias of unbiased ranking is not restored from a model.
	if kept := s.past.ModelRounds; kept > 0 && kept < s.rounds && !s.spec.Params.Bool("lambdarank_unbiased", false) {
		if widened, fits := s.matrices.twins.Widen(s.past.Model.Bytes()); fits {
			return widened, kept
		}
	}
	return s.matrices.startModel, 0
}

func (s *stint) afterRound(progress *fit) error {
	if s.reportsRounds {
		s.ring.g.Emit(progress.lastRound())
	}
	halted := false
	select {
	case <-s.halt:
		halted = true
	default:
	}
	last := progress.over() || halted
	if !last && time.Now().Before(s.due) {
		return nil
	}
	if progress.over() && !s.keepsModel {
		s.room = 0
	}
	if err := s.report(*progress, last); err != nil {
		return err
	}
	if halted {
		return errHalted
	}
	return nil
}

// report checks that all ranks have the same trees in the latest rounds, and sends those. It sends their trees if there is room.
func (s *stint) report(progress fit, last bool) error {
	g, began := s.ring.g, time.Now()
	saved, err := fetchTrees(g, s.matrices, s.spec, s.reported, len(progress.history), s.room)
	if err != nil {
		return err
	}
	rounds := ledger.Rounds{
		Key: s.key, From: s.reported, Metrics: progress.history[s.reported:], Trees: saved.Model, Weights: saved.Weights,
	}
	if saved.Model == nil {
		s.room = 0
	} else if s.reported == 0 {
		rounds.InitialModel = s.spec.InitialModel()
	}
	s.room -= len(saved.Model)
	s.reported = len(progress.history)
	s.due = time.Now().Add(min(max(fetchRatio*time.Since(began), reportEvery), longestWithoutFetch(s.matrices)))
	if last {
		if err := measure(g, s.matrices, protocol.MeasureRequest{}); err != nil {
			return err
		}
	}
	g.EndPhase("checkpoint")
	s.send(report{rounds: rounds, last: last, ring: s.ring, slot: s.slot, matrices: s.matrices})
	return nil
}
