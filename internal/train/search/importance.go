package search

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/job"
)

// rangeGroups is the number of groups into which the trials are divided by their value in a range.
const rangeGroups = 4

// Importance returns each parameter's share in what set the good trials apart from the poor ones. The shares add up to 1,
// or are all 0 if no parameter explains more than chance would.
//
// It is the variance of the trials' ranks that each parameter explains by itself. So it misses what parameters do only
// together, and describes the trials that were run rather than the whole space. Running trials are left out.
func Importance(space map[string][]string, trials []job.Trial, value func(job.Trial) float64, maximize bool) map[string]float64 {
	trials = slices.DeleteFunc(slices.Clone(trials), func(t job.Trial) bool { return t.State == job.TrialRunning })
	ranks := rankTrials(trials, value, maximize)
	shares, total := map[string]float64{}, 0.0
	names := slices.Sorted(maps.Keys(space))
	for _, name := range names {
		isRange := slices.ContainsFunc(space[name], IsRange)
		shares[name] = explainedVariance(ranks, groupTrials(trials, name, isRange))
		total += shares[name]
	}
	if total > 0 {
		for _, name := range names {
			shares[name] /= total
		}
	}
	return shares
}

// rankTrials returns the place of each trial, from the best. Values after different numbers of rounds do not compare,
// so a trial ranks below all that were pruned later than it, or not at all.
func rankTrials(trials []job.Trial, value func(job.Trial) float64, maximize bool) []float64 {
	survived := func(t job.Trial) int {
		switch {
		case math.IsNaN(value(t)):
			return 0
		case t.State == job.TrialPruned:
			return t.Rounds
		}
		return math.MaxInt
	}
	direction := metric.Stopping{Maximize: &maximize}
	compare := func(a, b job.Trial) int {
		return cmp.Or(cmp.Compare(survived(b), survived(a)), direction.Compare(value(a), value(b)))
	}
	sorted := slices.SortedFunc(slices.Values(trials), compare)
	ranks := make([]float64, len(trials))
	for i, t := range trials {
		better, _ := slices.BinarySearchFunc(sorted, t, compare)
		ranks[i] = float64(better)
	}
	return ranks
}

// groupTrials returns the indices of the trials that have the same value in a list, or similar values in a range.
func groupTrials(trials []job.Trial, name string, isRange bool) [][]int {
	var numbers []float64
	for _, t := range trials {
		numbers = append(numbers, number(t.Params[name]))
	}
	slices.Sort(numbers)
	byValue := map[string][]int{}
	for i, t := range trials {
		key := t.Params[name]
		if isRange {
			lower, _ := slices.BinarySearch(numbers, number(key))
			key = numberText(float64(lower * rangeGroups / len(trials)))
		}
		byValue[key] = append(byValue[key], i)
	}
	var groups [][]int
	for _, key := range slices.Sorted(maps.Keys(byValue)) {
		groups = append(groups, byValue[key])
	}
	return groups
}

// explainedVariance returns the share of the variance of values that lies between the groups, less the share
// that groups drawn at random would have. This is the adjusted R² of a one-way analysis of variance.
func explainedVariance(values []float64, groups [][]int) float64 {
	if len(groups) < 2 || len(groups) == len(values) {
		return 0
	}
	total, within := squaredDeviations(values), 0.0
	if total == 0 {
		return 0
	}
	for _, group := range groups {
		var members []float64
		for _, i := range group {
			members = append(members, values[i])
		}
		within += squaredDeviations(members)
	}
	return max(0, 1-(within/float64(len(values)-len(groups)))/(total/float64(len(values)-1)))
}

func squaredDeviations(values []float64) float64 {
	centre, squares := mean(values), 0.0
	for _, value := range values {
		deviation := value - centre
		squares += float64(deviation * deviation)
	}
	return squares
}
