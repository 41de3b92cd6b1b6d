package tasks

import (
	"fmt"
	"maps"
	"slices"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/job"
)

// maxKeptModels bounds the bytes of the models that are kept in case their folds need more rounds.
// A fold without its model is trained again from the start, which gives the same metrics.
const maxKeptModels = 128 << 20

// search is the state of a cross-validation.
type search struct {
	task protocol.CV
	rule metric.Stopping
	// histories and models are by candidate, then by fold. An entry is nil until that fold has been trained.
	histories [][][]job.Metrics
	models    [][][]byte
	// keptBytes is the size of all models.
	keptBytes int
	// finished counts the folds of all candidates that have a history. data is the Data of their trials.
	finished int
	data     uint64
}

// newSearch returns a search that has the trials of earlier attempts.
func newSearch(task protocol.CV, rule metric.Stopping) *search {
	s := &search{task: task, rule: rule}
	for range task.Candidates {
		s.histories = append(s.histories, make([][]job.Metrics, task.Folds))
		s.models = append(s.models, make([][]byte, task.Folds))
	}
	for _, trial := range task.Trials {
		s.record(trial)
	}
	return s
}

// record takes a trial, in place of any shorter one of the same candidate and fold.
func (s *search) record(trial protocol.Trial) {
	if s.histories[trial.Candidate][trial.Fold] == nil {
		s.finished++
	}
	s.histories[trial.Candidate][trial.Fold] = trial.History
	s.data = trial.Data
}

// roundsWanted returns how many rounds each fold of a candidate is to have. Until all its folds have been trained once,
// that is 0, and each stops by itself.
func (s *search) roundsWanted(candidate int) int {
	folds := s.histories[candidate]
	if slices.ContainsFunc(folds, func(history []job.Metrics) bool { return history == nil }) {
		return 0
	}
	limit := s.task.Train.Job.Rounds
	mean, stopped := s.combineFolds(candidate)
	if stopped || len(mean.History) == limit {
		return len(mean.History)
	}
	// Each return to a fold builds its matrices again, so it goes a little further than the mean is sure to need.
	longest := slices.MaxFunc(folds, func(a, b []job.Metrics) int { return len(a) - len(b) })
	return min(max(len(longest), mean.BestRound+s.rule.Patience)+s.rule.Patience, limit)
}

// batch is the fits that share the matrices of one fold.
type batch struct {
	fold int
	// These have an entry for each fit. rounds is as roundsWanted gives it.
	candidates, rounds []int
	specs              []*modelspec.Spec
}

// nextBatches lists the work that the trials so far leave, fold after fold.
func (s *search) nextBatches(data dataset) []*batch {
	wanted := make([]int, len(data.specs))
	for candidate := range wanted {
		wanted[candidate] = s.roundsWanted(candidate)
	}
	var batches []*batch
	for fold := range s.task.Folds {
		byShape := map[matrixShape]*batch{}
		for candidate, spec := range data.specs {
			if history := s.histories[candidate][fold]; history != nil && len(history) >= wanted[candidate] {
				continue
			}
			shape := shapeOf(data.plan.job, spec)
			if byShape[shape] == nil {
				byShape[shape] = &batch{fold: fold}
				batches = append(batches, byShape[shape])
			}
			b := byShape[shape]
			b.candidates = append(b.candidates, candidate)
			b.rounds = append(b.rounds, wanted[candidate])
			b.specs = append(b.specs, spec)
		}
	}
	return batches
}

// runBatch builds the matrices of a fold, and trains its fits.
func (s *search) runBatch(g *group.Group, data dataset, b *batch, driver Driver, custom map[string]Metric) error {
	if _, err := group.AskAll(g, data.plan.working, protocol.ChooseSlot, protocol.ChooseSlotRequest{Empty: true}); err != nil {
		return err
	}
	fold := data.plan.job.holdout
	fold.Fold = b.fold
	m, err := build(g, data, fold, b.specs[0])
	if err != nil {
		return err
	}
	for i, spec := range b.specs {
		trial := protocol.Trial{Candidate: b.candidates[i], Fold: b.fold}
		start, model := newFit(m, spec, custom), m.startModel
		if b.rounds[i] > 0 {
			model = s.extend(&start, model, trial, b.rounds[i])
		}
		if err := startBoosters(g, m, spec, model); err != nil {
			return err
		}
		result, err := boost(g, m, spec, start, custom, func(progress fit) error {
			g.Emit(progress.lastRound())
			return nil
		})
		if err != nil {
			return err
		}
		trial.History = result.history
		if err := s.keepModel(g, m, spec, trial); err != nil {
			return err
		}
		driver.Keep(trial)
		s.record(trial)
		g.Emit(s.foldEvent(trial, b.rounds[i] > 0))
	}
	return nil
}

// extend makes a new fit run to so many rounds, and returns the model to start from:
// the trial's if that was kept, and otherwise initial.
func (s *search) extend(f *fit, initial []byte, trial protocol.Trial, rounds int) []byte {
	f.limit = rounds
	f.stopping.Patience = 0
	model := s.models[trial.Candidate][trial.Fold]
	if model == nil {
		return initial
	}
	for _, metrics := range s.histories[trial.Candidate][trial.Fold] {
		f.record(metrics)
	}
	return model
}

// keepModel checks that all ranks have the same model, and keeps that if the trial may need more rounds and there is room.
func (s *search) keepModel(g *group.Group, m matrices, spec *modelspec.Spec, trial protocol.Trial) error {
	defer g.EndPhase("boost")
	kept := &s.models[trial.Candidate][trial.Fold]
	s.keptBytes -= len(*kept)
	// The position bias of unbiased ranking is not restored from a model.
	canGoOn := len(trial.History) < s.task.Train.Job.Rounds && !spec.Params.Bool("lambdarank_unbiased", false)
	room := maxKeptModels - s.keptBytes
	reply, err := fetchRounds(g, m, protocol.SaveRequest{Send: canGoOn && room > 0}, spec.InitialRounds()+len(trial.History), room)
	if err != nil {
		return err
	}
	*kept = reply.Model
	s.keptBytes += len(*kept)
	return measure(g, m, protocol.MeasureRequest{})
}

// foldEvent reports a trial.
func (s *search) foldEvent(trial protocol.Trial, extended bool) job.Event {
	message := fmt.Sprintf("%d/%d: fold %d", s.finished, len(s.task.Candidates)*s.task.Folds, trial.Fold+1)
	if extended {
		message = fmt.Sprintf("extended: fold %d", trial.Fold+1)
	}
	searched := s.task.Candidates[trial.Candidate]
	for _, name := range slices.Sorted(maps.Keys(searched)) {
		message += " " + name + "=" + searched[name]
	}
	rounds := len(trial.History)
	return job.Event{Kind: job.EventFold, Round: rounds, Metrics: trial.History[rounds-1], Message: message}
}
