// Package trials reads the trials of a search in the way that the console and the report both show them.
package trials

import (
	"cmp"
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/job"
)

// Goal is the value by which trials are compared.
type Goal struct {
	Set, Metric string
	Maximize    bool
}

// GoalOf returns the goal of a finished search.
func GoalOf(result *job.TuneResult) Goal {
	return Goal{Set: result.Set, Metric: result.Metric, Maximize: result.Maximize}
}

// String returns a name such as valid-auc.
func (g Goal) String() string { return g.Set + "-" + g.Metric }

// Value returns how a trial did, or NaN if it has had no round yet.
func (g Goal) Value(trial job.Trial) float64 {
	value, ok := trial.Metrics[g.Set][g.Metric]
	if !ok {
		return math.NaN()
	}
	return value
}

// Compare orders trials with the best first. Those without a value come last, and of equal ones the earlier wins.
func (g Goal) Compare(a, b job.Trial) int {
	// cmp.Compare puts NaN below every number, so compare with higher as better.
	merit := func(trial job.Trial) float64 {
		if g.Maximize {
			return g.Value(trial)
		}
		return -g.Value(trial)
	}
	return cmp.Or(cmp.Compare(merit(b), merit(a)), cmp.Compare(a.Number, b.Number))
}

// Ranked returns the trials of a search: first the one that it chose, and then the others from best to worst.
func Ranked(result *job.TuneResult) []job.Trial {
	var chosen, others []job.Trial
	for _, trial := range result.Trials {
		if trial.Number == result.Best.Number {
			chosen = append(chosen, trial)
		} else {
			others = append(others, trial)
		}
	}
	slices.SortFunc(others, GoalOf(result).Compare)
	return append(chosen, others...)
}

// Count returns how many of the trials are in a state.
func Count(all []job.Trial, state job.TrialState) (n int) {
	for _, trial := range all {
		if trial.State == state {
			n++
		}
	}
	return n
}
