package search

import (
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/train/portable"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

// MaxInFlight is the most trials that can be running at one time.
const MaxInFlight = 12

// lags has, for each rung, how many trials back a trial must be for a proposal to see its result at that rung.
// The later rungs take longer to reach, so that waiting for them sooner would leave workers idle.
var lags = [maxRungs]int{4, 6, 8, MaxInFlight}

const (
	// A proposal learns from the best trials and the latest ones. That bounds its time.
	bestLearnt, latestLearnt = 32, 16
	// It is the most promising of so many random points, each near one of the few best trials.
	candidates, centres = 200, 3
	// thriftyTrials is the first trial to be proposed without regard to what its rounds cost.
	thriftyTrials = 8
)

// result is what a proposal may know of an earlier trial.
type result struct {
	number   int
	forecast float64
}

// Propose returns the parameters of the next trial, but does not add it. ok is false while results
// that it depends on are missing. If it is false and no trial is running, the space is used up.
func (s *Study) Propose() (params map[string]string, ok bool) {
	if len(s.trials) == 0 {
		return s.grid.params(s.firstPoint()), true
	}
	results, ok := s.visibleResults()
	if !ok {
		return nil, false
	}
	pending := s.trials[len(results):]
	results = s.worthLearning(results)
	p, ok := s.mostPromising(s.fit(results, pending), results)
	if !ok {
		return nil, false
	}
	return s.grid.params(p), true
}

// visibleResults returns the results that the next proposal sees, by number, or false if some are still missing.
func (s *Study) visibleResults() (results []result, ok bool) {
	lags := lags[maxRungs-len(s.rungs):]
	results = make([]result, max(0, len(s.trials)-lags[0]+1))
	rung := 0
	for number := len(results) - 1; number >= 0; number-- {
		for rung+1 < len(lags) && len(s.trials)-number >= lags[rung+1] {
			rung++
		}
		t := s.trials[number]
		if t.mayStillReach(rung) {
			return nil, false
		}
		results[number] = result{number, t.forecasts[min(rung, len(t.forecasts)-1)]}
	}
	return results, true
}

// worthLearning returns the best results and the latest ones, from the best to the worst.
func (s *Study) worthLearning(results []result) []result {
	var chosen []result
	for i, r := range results {
		place := len(chosen)
		for place > 0 && s.config.Stopping.Compare(r.forecast, chosen[place-1].forecast) < 0 {
			place--
		}
		chosen = slices.Insert(chosen, place, r)
		if i < len(results)-latestLearnt {
			chosen = chosen[:min(len(chosen), bestLearnt)]
		}
	}
	return chosen
}

// fit models results, which are sorted from the best. Lower scores are better.
func (s *Study) fit(results []result, pending []*trial) *gaussianProcess {
	process := newGaussianProcess(s.grid)
	// Only the order of the results counts, so neither the metric's scale nor a trial that diverged can upset the model.
	// The logit of the rank, so scaled, is close to a standard normal variable.
	for rank, r := range results {
		odds := (float64(rank) + 0.5) / (float64(len(results)-rank) - 0.5)
		process.learn(s.trials[r.number].point, portable.Log(odds)/1.7)
	}
	// Taking the pending trials to do as expected keeps the next one away from them.
	for _, t := range pending {
		expected, _ := process.predict(t.point)
		process.learn(t.point, expected)
	}
	return process
}

// mostPromising returns an untried point that may well score best, or false if all have been tried.
func (s *Study) mostPromising(process *gaussianProcess, results []result) (point, bool) {
	// The first few trials lean to small trees, which give results sooner. If that went on, it would hide what large ones can do.
	thrift := 0.15 * float64(max(0, thriftyTrials-len(s.trials)))
	random := rowhash.Random(s.config.Seed).For(uint64(len(s.trials)))
	var best, candidate point
	lowest := math.Inf(1)
	for i := range candidates {
		centre := s.trials[0]
		if len(results) > 0 {
			centre = s.trials[results[i%min(len(results), centres)].number]
		}
		// Most candidates range widely. The others refine what has been found.
		reach := 0.75
		if i%4 == 0 {
			reach = 0.25
		}
		candidate = s.grid.near(centre.point, reach, random.For(uint64(i)))
		if s.tried[candidate.key()] {
			continue
		}
		expected, deviation := process.predict(candidate)
		if hope := expected - deviation + float64(thrift*s.grid.expense(candidate)); hope < lowest {
			best, lowest = candidate, hope
		}
	}
	if best != nil {
		return best, true
	}
	for range len(s.tried) {
		candidate = s.grid.successor(candidate)
		if !s.tried[candidate.key()] {
			return candidate, true
		}
	}
	return nil, false
}
