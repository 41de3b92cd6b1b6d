package tasks

import (
	"iter"
	"math"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/ledger"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	trials "github.com/xgbrun/xgbrun/internal/train/search"
	"github.com/xgbrun/xgbrun/job"
)

// tuning is the planner of tune. It feeds a study from the ledger, and asks for the rounds that the study wants.
type tuning struct {
	*search
	task   protocol.Tune
	study  *trials.Study
	trials []*tunedTrial
	// settled counts the first trials, which have all ended. Only those count, so that a search which is cut short is a prefix.
	settled int
	// best is the best of those, or nil.
	best *tunedTrial
}

// tunedTrial is a trial as it was last reported.
type tunedTrial struct {
	job.Trial
	wanted int
	// value is that of the watched metric in its best round.
	value float64
	// spec is nil once it has ended.
	spec *modelspec.Spec
}

// newTuning returns a planner that goes on from the ledger.
func newTuning(s *search, task protocol.Tune) (*tuning, error) {
	t := &tuning{search: s, task: task}
	t.study = trials.New(trials.Config{Space: task.Space, Seed: task.Seed, Rounds: task.Train.Job.Rounds, Stopping: s.rule})
	stored := s.ledger.Trials()
	for number, searched := range stored[:min(len(stored), task.Trials)] {
		t.add(searched)
		t.observe(number)
	}
	change, events, err := t.advance()
	if err != nil {
		return nil, err
	}
	return t, s.commit(nil, change, events)
}

func (t *tuning) add(searched map[string]string) {
	t.study.Add(searched)
	t.trials = append(t.trials, &tunedTrial{Trial: job.Trial{Number: len(t.trials) + 1, Params: searched}})
}

// observe tells the study of the rounds that all folds of a trial have.
func (t *tuning) observe(trial int) {
	folds := t.histories(trial)
	values := make([]float64, folds.rounds())
	for round := range values {
		values[round] = t.valueOf(folds, round)
	}
	t.study.Observe(trial, values)
}

// valueOf returns the watched metric after a round. Checkpoints store every value that is not finite as NaN, so it is that here too.
func (t *tuning) valueOf(folds foldHistories, round int) float64 {
	value := folds.mean(round, t.watchedSet(), t.rule.Metric)
	if math.IsInf(value, 0) {
		return math.NaN()
	}
	return value
}

func (t *tuning) update(key ledger.Key) (ledger.Change, []job.Event, error) {
	t.observe(key.Trial)
	return t.advance()
}

// advance takes the study's new trials and decisions.
func (t *tuning) advance() (change ledger.Change, events []job.Event, err error) {
	change.FirstProposed = len(t.trials)
	for len(t.trials) < t.task.Trials {
		searched, ok := t.study.Propose()
		if !ok {
			break
		}
		t.add(searched)
		change.Proposed = append(change.Proposed, searched)
	}
	for _, trial := range t.trials[t.settled:] {
		changed, err := t.refresh(trial)
		if err != nil {
			return change, nil, err
		}
		if !changed {
			continue
		}
		events = append(events, t.event(trial))
		if trial.State != job.TrialRunning && (t.task.Holdout.Folds > 0 || !t.beatsBest(trial)) {
			change.Forget = append(change.Forget, t.keys(trial.Number-1)...)
		}
	}
	change.Forget = append(change.Forget, t.settle()...)
	change.Finished = t.isOver()
	return change, events, nil
}

// refresh brings a trial up to date with the study, and reports whether the user is to hear of that.
func (t *tuning) refresh(trial *tunedTrial) (changed bool, err error) {
	status := t.study.Status(trial.Number - 1)
	changed = status.State != trial.State || status.Rounds != trial.Rounds
	trial.State, trial.Rounds, trial.BestRound, trial.wanted = status.State, status.Rounds, status.BestRound, status.Wanted
	if changed && trial.BestRound > 0 {
		folds := t.histories(trial.Number - 1)
		trial.value = t.valueOf(folds, trial.BestRound-1)
		trial.Metrics = folds[0][trial.BestRound-1]
		if len(folds) > 1 {
			trial.Metrics = folds.combine(trial.BestRound - 1)
		}
	}
	if trial.State != job.TrialRunning {
		trial.spec = nil
	} else if trial.spec == nil {
		trial.spec, err = t.specOf(trial.Params)
	}
	return changed, err
}

// settle takes in the trials that have ended after all earlier ones, and returns the fits whose models cannot be the best any more.
func (t *tuning) settle() (beaten []ledger.Key) {
	for ; t.settled < len(t.trials) && t.trials[t.settled].State != job.TrialRunning; t.settled++ {
		loser := t.trials[t.settled]
		if t.beatsBest(loser) {
			loser, t.best = t.best, loser
		}
		if loser != nil {
			beaten = append(beaten, ledger.Key{Trial: loser.Number - 1}, ledger.Key{Trial: loser.Number - 1, Fold: ledger.Final})
		}
	}
	return beaten
}

// beatsBest reports whether a trial is better than all that have settled. Of equals, the earliest wins.
func (t *tuning) beatsBest(trial *tunedTrial) bool {
	return t.best == nil || t.rule.Compare(trial.value, t.best.value) < 0
}

// isOver reports whether all trials that there will be have ended.
func (t *tuning) isOver() bool { return t.settled == len(t.trials) }

// specOf returns the spec of the job with some parameters.
func (t *tuning) specOf(searched map[string]string) (*modelspec.Spec, error) {
	data := t.data()
	spec, err := makeSpec(t.g, t.inv, data.plan.job, searched, t.services.Library)
	if err != nil {
		return nil, err
	}
	return spec.Agree(data.found, data.plan.rows[0])
}

func (t *tuning) demands() iter.Seq[demand] {
	return func(yield func(demand) bool) {
		for _, trial := range t.trials[t.settled:] {
			if trial.State != job.TrialRunning {
				continue
			}
			d := demand{spec: trial.spec, shape: shapeOf(t.data().plan.job, trial.spec), rounds: trial.wanted, keepsModel: true}
			for _, d.key = range t.keys(trial.Number - 1) {
				if len(t.ledger.Fit(d.key).History) < d.rounds && !yield(d) {
					return
				}
			}
		}
	}
}

// comparedSet names the set of a trial's metrics by which it is judged.
func (t *tuning) comparedSet() string {
	if t.task.Holdout.Folds > 0 {
		return meanSet
	}
	return t.watchedSet()
}

func (t *tuning) event(trial *tunedTrial) job.Event {
	report := &job.TrialReport{Trial: trial.Trial, Set: t.comparedSet(), Metric: t.rule.Metric, Maximize: t.rule.Maximizes()}
	return job.Event{Kind: job.EventTrial, Trial: report}
}

// result describes the trials that have settled. If time ran out before any did, the first counts as far as it has come.
func (t *tuning) result() *job.TuneResult {
	result := &job.TuneResult{
		Set: t.comparedSet(), Metric: t.rule.Metric, Maximize: t.rule.Maximizes(),
		Search: t.task.Space.Describe(), Periods: t.data().periods,
	}
	counted, best := t.trials[:t.settled], t.best
	if first := t.trials[0]; best == nil && first.Rounds > 0 {
		counted, best = t.trials[:1], first
	}
	for _, trial := range counted {
		result.Trials = append(result.Trials, trial.Trial)
	}
	if best != nil {
		result.Best = job.BestTrial{Number: best.Number, Params: best.Params, Rounds: best.BestRound, Metrics: best.Metrics}
	}
	return result
}
