package tasks

import (
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/job"
)

// The sets in which the metrics of several folds are reported.
const (
	meanSet      = "mean"
	deviationSet = "std"
)

// foldHistories has the metrics of one trial, by fold and then by round.
type foldHistories [][]job.Metrics

// rounds counts those that every fold has.
func (folds foldHistories) rounds() int { return len(slices.MinFunc(folds, compareLengths)) }

func compareLengths(a, b []job.Metrics) int { return len(a) - len(b) }

// mean returns that of one metric in a round, which counts from 0.
func (folds foldHistories) mean(round int, set, name string) (mean float64) {
	for _, fold := range folds {
		mean += fold[round][set][name] / float64(len(folds))
	}
	return mean
}

// combine returns the mean and the sample standard deviation of each metric in a round. Those of the
// rows that are held out are the sets "mean" and "std", and any of the training rows "train-mean" and "train-std".
func (folds foldHistories) combine(round int) job.Metrics {
	combined := job.Metrics{}
	for set, example := range folds[0][round] {
		means, deviations := map[string]float64{}, map[string]float64{}
		for name := range example {
			means[name] = folds.mean(round, set, name)
			var variance float64
			for _, fold := range folds {
				distance := fold[round][set][name] - means[name]
				variance += distance * distance / float64(len(folds)-1)
			}
			deviations[name] = math.Sqrt(variance)
		}
		prefix := ""
		if set == job.TrainSet {
			prefix = set + "-"
		}
		combined[prefix+meanSet], combined[prefix+deviationSet] = means, deviations
	}
	return combined
}
