package tasks

import (
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/job"
)

// rankCandidates combines the folds of each candidate, and sorts the candidates from the best to the worst.
func rankCandidates(task protocol.CV, trials []protocol.Trial, rule metric.Stopping) *job.CVResult {
	// histories is by candidate, then by fold.
	histories := make([][][]job.Metrics, len(task.Candidates))
	for candidate := range histories {
		histories[candidate] = make([][]job.Metrics, task.Folds)
	}
	for _, trial := range trials {
		histories[trial.Candidate][trial.Fold] = trial.History
	}

	result := &job.CVResult{Metric: rule.Metric, Folds: task.Folds}
	for i, searched := range task.Candidates {
		candidate := combineFolds(histories[i], task.Train.Job.Valid[0].Name, rule)
		candidate.Params = searched
		result.Candidates = append(result.Candidates, candidate)
	}
	score := func(c job.Candidate) float64 { return c.History[c.BestRound-1]["mean"][rule.Metric] }
	slices.SortStableFunc(result.Candidates, func(a, b job.Candidate) int { return rule.Compare(score(a), score(b)) })
	return result
}

// combineFolds takes the mean and the sample standard deviation of a set's metrics, for as many rounds as all folds have.
func combineFolds(folds [][]job.Metrics, set string, rule metric.Stopping) job.Candidate {
	rule.Patience = math.MaxInt // Each fold has stopped by itself. The rule only finds the best round of the means.
	n := float64(len(folds))
	shortest := slices.MinFunc(folds, func(a, b []job.Metrics) int { return len(a) - len(b) })
	var candidate job.Candidate
	for round, example := range shortest {
		means, deviations := map[string]float64{}, map[string]float64{}
		for name := range example[set] {
			var mean, variance float64
			for _, fold := range folds {
				mean += fold[round][set][name] / n
			}
			for _, fold := range folds {
				distance := fold[round][set][name] - mean
				variance += distance * distance / (n - 1)
			}
			means[name] = mean
			deviations[name] = math.Sqrt(variance)
		}
		rule.Observe(means[rule.Metric])
		candidate.History = append(candidate.History, job.Metrics{"mean": means, "std": deviations})
	}
	candidate.BestRound = rule.Best
	return candidate
}
