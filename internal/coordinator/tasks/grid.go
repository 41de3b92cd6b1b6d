package tasks

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/train/ledger"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/job"
)

// grid is the planner of cross-validation. Each candidate of the job is a trial, and none is pruned.
type grid struct {
	*search
	candidates []gridCandidate
	// finished counts the fits that have been trained once.
	finished int
}

type gridCandidate struct {
	shape matrixShape
	// wanted is how many rounds each fold is to have. Until all have been trained once, it is 0, and each stops by itself.
	wanted int
	// lacking tells, for each fold, whether it has not come so far.
	lacking []bool
}

// newGrid returns a grid that goes on from the ledger.
func newGrid(s *search) *grid {
	g := &grid{search: s}
	for trial, spec := range s.data().specs {
		c := gridCandidate{shape: shapeOf(s.data().plan.job, spec)}
		for _, history := range s.histories(trial) {
			ended := g.endsByItself(history)
			c.lacking = append(c.lacking, !ended)
			if ended {
				g.finished++
			}
		}
		g.candidates = append(g.candidates, c)
		g.extend(trial)
	}
	return g
}

func (g *grid) limit() int { return g.data().plan.job.Job.Rounds }

// endsByItself reports whether a fit has all rounds, or would have stopped early within those that it has.
func (g *grid) endsByItself(history []job.Metrics) bool {
	rule := g.rule
	for i := 0; i < len(history) && !rule.Stopped(); i++ {
		rule.Observe(history[i][g.watchedSet()][rule.Metric])
	}
	return rule.Stopped() || len(history) == g.limit()
}

func (g *grid) demands() iter.Seq[demand] {
	return func(yield func(demand) bool) {
		for fold := range g.folds() {
			for trial, c := range g.candidates {
				if c.lacking[fold] && !yield(g.demandOf(ledger.Key{Trial: trial, Fold: fold})) {
					return
				}
			}
		}
	}
}

func (g *grid) demandOf(key ledger.Key) demand {
	c := g.candidates[key.Trial]
	d := demand{
		key: key, spec: g.rings[0].data.specs[key.Trial], shape: c.shape, rounds: c.wanted,
		keepsModel: g.rule.Patience > 0, reportsRounds: true,
	}
	if c.wanted == 0 {
		d.rounds, d.stopsEarly = g.limit(), true
	}
	return d
}

func (g *grid) update(key ledger.Key) (change ledger.Change, events []job.Event, err error) {
	c, history := &g.candidates[key.Trial], g.ledger.Fit(key).History
	extended := c.wanted > 0
	if len(history) < c.wanted || (!extended && !g.endsByItself(history)) {
		return change, nil, nil
	}
	c.lacking[key.Fold] = false
	if !extended {
		g.finished++
	}
	g.extend(key.Trial)
	if !slices.Contains(c.lacking, true) {
		change.Forget = g.keys(key.Trial)
	} else if len(history) == g.limit() {
		change.Forget = []ledger.Key{key}
	}
	return change, []job.Event{g.foldEvent(key, history, extended)}, nil
}

// extend asks for more rounds of a candidate's folds, if they all have what was asked for and their mean has not stopped.
func (g *grid) extend(trial int) {
	c, folds := &g.candidates[trial], g.histories(trial)
	if slices.Contains(c.lacking, true) {
		return
	}
	mean := g.followMean(folds)
	if mean.Stopped() || mean.Rounds == g.limit() {
		return
	}
	// Each return to a fold builds its matrices again, so it goes a little further than the mean is sure to need.
	longest := len(slices.MaxFunc(folds, compareLengths))
	c.wanted = min(max(longest, mean.Best+g.rule.Patience)+g.rule.Patience, g.limit())
	for fold, history := range folds {
		c.lacking[fold] = len(history) < c.wanted
	}
}

// followMean applies early stopping to the mean over the folds, for as many rounds as all have.
func (g *grid) followMean(folds foldHistories) metric.Stopping {
	rule := g.rule
	if rule.Patience == 0 {
		rule.Patience = math.MaxInt // The rule still finds the best round.
	}
	for round := 0; round < folds.rounds() && !rule.Stopped(); round++ {
		rule.Observe(folds.mean(round, g.watchedSet(), rule.Metric))
	}
	return rule
}

// foldEvent reports a fit that has the rounds that were asked for.
func (g *grid) foldEvent(key ledger.Key, history []job.Metrics, extended bool) job.Event {
	message := fmt.Sprintf("%d/%d: fold %d", g.finished, len(g.candidates)*g.folds(), key.Fold+1)
	if extended {
		message = fmt.Sprintf("extended: fold %d", key.Fold+1)
	}
	searched := g.data().plan.job.candidates[key.Trial]
	for _, name := range slices.Sorted(maps.Keys(searched)) {
		message += " " + name + "=" + searched[name]
	}
	return job.Event{Kind: job.EventFold, Round: len(history), Metrics: history[len(history)-1], Message: message}
}

// ranked combines the folds of each candidate, and sorts the candidates from the best to the worst.
func (g *grid) ranked() (ranked []job.Candidate) {
	for trial, searched := range g.data().plan.job.candidates {
		folds := g.histories(trial)
		mean := g.followMean(folds)
		candidate := job.Candidate{Params: searched, BestRound: mean.Best}
		for round := range mean.Rounds {
			candidate.History = append(candidate.History, folds.combine(round))
		}
		ranked = append(ranked, candidate)
	}
	score := func(c job.Candidate) float64 { return c.History[c.BestRound-1][meanSet][g.rule.Metric] }
	slices.SortStableFunc(ranked, func(a, b job.Candidate) int { return g.rule.Compare(score(a), score(b)) })
	return ranked
}
