package tasks

import (
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/job"
)

// rankCandidates combines the folds of each candidate, and sorts the candidates from the best to the worst.
func (s *search) rankCandidates() *job.CVResult {
	rule := s.rule
	result := &job.CVResult{Metric: rule.Metric, Folds: s.task.Folds}
	for i, searched := range s.task.Candidates {
		candidate, _ := s.combineFolds(i)
		candidate.Params = searched
		result.Candidates = append(result.Candidates, candidate)
	}
	score := func(c job.Candidate) float64 { return c.History[c.BestRound-1]["mean"][rule.Metric] }
	slices.SortStableFunc(result.Candidates, func(a, b job.Candidate) int { return rule.Compare(score(a), score(b)) })
	return result
}

// combineFolds takes the mean and the sample standard deviation of a candidate's metrics, for as many rounds
// as all folds have. It ends sooner if early stopping ends the mean, and reports whether it does.
func (s *search) combineFolds(number int) (candidate job.Candidate, stopped bool) {
	folds, set := s.histories[number], s.task.Train.Job.Valid[0].Name
	rule := s.rule
	if rule.Patience == 0 {
		rule.Patience = math.MaxInt // The rule still finds the best round.
	}
	n := float64(len(folds))
	shortest := slices.MinFunc(folds, func(a, b []job.Metrics) int { return len(a) - len(b) })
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
		if rule.Stopped() {
			break
		}
	}
	candidate.BestRound = rule.Best
	return candidate, rule.Stopped()
}
