package search

import (
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/job"
)

const (
	// maxRungs puts the first rung at an eighth of the rounds. Earlier than that, the values say too little.
	maxRungs = 4
	// minRungRounds is the fewest rounds after which a trial may be pruned.
	minRungRounds = 5
	// A trial is pruned if more than this percentage of the earlier trials at its rung have a better forecast.
	keptPercent = 40
	// Under early stopping, the rounds are often only a generous limit, and few trials would get as far as an eighth of it.
	// A trial is then taken to need at most this many times the patience, or usualRounds if that is more.
	patiencesInATrial, usualRounds = 20, 400
)

// rungsFor halves the rounds that a trial is expected to need again and again. It returns the
// results in ascending order, followed by all rounds.
func rungsFor(rounds, patience int) []int {
	expected := rounds
	if patience > 0 && patience < rounds/patiencesInATrial {
		expected = min(rounds, max(patiencesInATrial*patience, usualRounds))
	}
	rungs := []int{rounds}
	for half := expected / 2; len(rungs) < maxRungs && half >= minRungRounds; half /= 2 {
		rungs = slices.Insert(rungs, 0, half)
	}
	return rungs
}

// advance takes a trial through as many rungs as its own values and those of the earlier trials allow.
func (s *Study) advance(number int) {
	t := s.trials[number]
	for t.state == job.TrialRunning {
		for t.stopping.Rounds < min(len(t.values), s.rungs[t.rung]) && !t.stopping.Stopped() {
			t.stopping.Observe(t.values[t.stopping.Rounds])
			t.curve = append(t.curve, t.stopping.Score)
		}
		if t.stopping.Stopped() || t.stopping.Rounds == s.config.Rounds {
			for len(t.forecasts) < len(s.rungs) {
				t.forecasts = append(t.forecasts, t.stopping.Score)
			}
			t.end(job.TrialComplete)
			return
		}
		if t.stopping.Rounds < s.rungs[t.rung] {
			return
		}
		if len(t.forecasts) == t.rung {
			t.forecasts = append(t.forecasts, forecast(t.curve))
		}
		keep, decided := t.judge(s.trials[:number])
		switch {
		case !decided:
			return
		case keep:
			t.rung++
		default:
			t.end(job.TrialPruned)
		}
	}
}

// judge compares a trial at its rung with the earlier ones. It cannot decide while one of them may still get there.
func (t *trial) judge(earlier []*trial) (keep, decided bool) {
	rivals, better := 0, 0
	for _, other := range slices.Backward(earlier) {
		if other.mayStillReach(t.rung) {
			return false, false
		}
		if t.rung < len(other.forecasts) {
			rivals++
			if t.stopping.Compare(other.forecasts[t.rung], t.forecasts[t.rung]) < 0 {
				better++
			}
		}
	}
	return 100*better <= keptPercent*rivals, true
}

func (t *trial) mayStillReach(rung int) bool {
	return t.state == job.TrialRunning && len(t.forecasts) <= rung
}

func (t *trial) end(state job.TrialState) {
	t.state = state
	t.values, t.curve = nil, nil
}

// forecast guesses the score at which a curve will end, by carrying on its latest trend. The score so far would favour
// a high eta and deep trees, which start fast and then level off or overfit.
func forecast(curve []float64) float64 {
	// The trend is the change from the third quarter of the rounds to the fourth. As a curve flattens,
	// all that is still to come adds up to about this many such changes.
	const changesToCome = 2
	n := len(curve)
	trend := mean(curve[n-n/4:]) - mean(curve[n-2*(n/4):n-n/4])
	if math.IsNaN(trend) || math.IsInf(trend, 0) {
		return curve[n-1]
	}
	return curve[n-1] + float64(changesToCome*trend)
}

func mean(values []float64) float64 {
	sum := 0.0
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}
