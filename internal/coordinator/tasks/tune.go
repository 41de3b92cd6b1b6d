package tasks

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/ledger"
	"github.com/xgbrun/xgbrun/internal/train/params"
	trials "github.com/xgbrun/xgbrun/internal/train/search"
	"github.com/xgbrun/xgbrun/job"
)

// mostShapes bounds the shapes of matrices that a ring holds for each fold.
const mostShapes = 8

// tune searches a space of parameters, and sees to it that the driver has the model of the best trial.
func tune(g *group.Group, task protocol.Tune, driver Driver, services Services) (done protocol.Done, err error) {
	var deadline <-chan time.Time
	if task.Train.Job.MaxTime > 0 {
		deadline = time.After(task.TimeLeft)
	}
	s, err := beginSearch(g, tuningJob(task), driver, services)
	if err != nil {
		return done, err
	}
	t, err := newTuning(s, task)
	if err != nil {
		return done, err
	}
	if err := s.run(t, deadline); err != nil {
		return done, err
	}

	result := t.result()
	if len(result.Trials) == 0 {
		return done, fault.Failed("no trial had a result after --max-time %v, so there is no model", task.Train.Job.MaxTime)
	}
	chosen, err := t.deliverBest(result.Best)
	if err != nil {
		return done, err
	}
	if task.Holdout.Folds > 0 {
		s.countAllRows()
	}
	summary := job.Summary{Rounds: result.Best.Rounds, BestRound: result.Best.Rounds, Metrics: result.Best.Metrics}
	if !t.isOver() {
		summary.StoppedBy = job.StoppedByMaxTime
	}
	return protocol.Done{Tune: result, Chosen: &chosen, Summary: summary}, nil
}

// tuningJob describes a task as a search. The extremes of its space stand for the trials, of which none is known yet.
func tuningJob(task protocol.Tune) searchJob {
	folds, extremes := max(task.Holdout.Folds, 1), task.Space.Extremes()
	j := searchJob{
		trainingJob: trainingJob{Train: task.Train, candidates: extremes, holdout: task.Holdout},
		demand: ringDemand{
			most: min(task.Trials, trials.MaxInFlight) * folds, limit: task.Rings,
			slotsNeeded: folds, slotsWanted: folds * countShapes(task),
		},
		// The rungs of the halving follow from the rounds.
		settings: map[string]string{"--rounds": fmt.Sprint(task.Train.Job.Rounds), "--seed": fmt.Sprint(task.Seed)},
	}
	for name, values := range task.Space.Describe() {
		j.settings["parameter "+name] = strings.Join(values, ",")
	}
	return j
}

// countShapes returns how many shapes of matrices the trials of a task may need, up to mostShapes.
func countShapes(task protocol.Tune) int {
	maxBins := task.Space.Describe()["max_bin"]
	if slices.ContainsFunc(maxBins, trials.IsRange) {
		return mostShapes
	}
	allowsTwins := map[bool]bool{}
	for _, extreme := range task.Space.Extremes() {
		allowsTwins[params.Values{ByName: extreme}.TreatsFeaturesAlike()] = true
	}
	return min(max(len(maxBins), 1)*len(allowsTwins), mostShapes)
}

// deliverBest returns the fit whose model in the ledger is that of the best trial. If there is none, it has one trained.
func (t *tuning) deliverBest(best job.BestTrial) (chosen protocol.Chosen, err error) {
	trial := best.Number - 1
	spec, err := t.specOf(best.Params)
	if err != nil {
		return chosen, err
	}
	chosen = protocol.Chosen{Key: ledger.Key{Trial: trial}, Rounds: best.Rounds}
	if chosen.Finisher, err = spec.Finisher(); err != nil {
		return chosen, err
	}
	final := &finalFit{
		search: t.search, finished: t.isOver(),
		demand: demand{
			key: ledger.Key{Trial: trial, Fold: ledger.Final}, spec: spec, shape: shapeOf(t.data().plan.job, spec),
			rounds: best.Rounds, keepsModel: true,
		},
	}
	underFolds := t.task.Holdout.Folds > 0
	if !underFolds && final.isIn(chosen.Key) {
		return chosen, nil
	}
	if underFolds && !final.isIn(final.key) {
		t.g.Notef("training trial %d again on all rows, for %d rounds", best.Number, best.Rounds)
	}
	chosen.Key = final.key
	return chosen, t.run(final, nil)
}

// finalFit is the planner of the one fit that makes the model to deliver.
type finalFit struct {
	*search
	demand
	// finished says that the search has had all of its trials.
	finished bool
}

// isIn reports whether the model of a fit in the ledger can be cut to the one to deliver.
func (f *finalFit) isIn(key ledger.Key) bool {
	kept := f.ledger.Fit(key).ModelRounds
	return kept == f.rounds || (kept > f.rounds && !f.spec.Params.DropsTrees()) // Dropout has rescaled the earlier trees.
}

func (f *finalFit) demands() iter.Seq[demand] {
	return func(yield func(demand) bool) {
		if !f.isIn(f.key) {
			yield(f.demand)
		}
	}
}

func (f *finalFit) update(ledger.Key) (ledger.Change, []job.Event, error) {
	return ledger.Change{Finished: f.finished && f.isIn(f.key)}, nil, nil
}
