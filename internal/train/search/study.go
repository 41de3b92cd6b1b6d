// Package search decides which parameters to try, and how many rounds each trial gets.
package search

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
	"github.com/xgbrun/xgbrun/job"
)

// MaxInFlight is the most trials that can be running at one time.
const MaxInFlight = 8

// Config is all that a study depends on, apart from the values that it observes.
type Config struct {
	Space Space
	Seed  int64
	// Rounds is the most that a trial gets.
	Rounds int
	// Stopping gives the metric's direction and the rule for early stopping. It must not have observed a round.
	Stopping metric.Stopping
}

// Status says how far a trial has come, and what it needs next.
type Status struct {
	State job.TrialState
	// Wanted is the round up to which a running trial is to be trained. If it equals Rounds, the trial waits for earlier ones.
	Wanted int
	// Rounds and BestRound are those that count, which may be fewer than were observed.
	Rounds, BestRound int
}

// Study is one search. It is not safe for concurrent use.
type Study struct {
	config Config
	grid   grid
	rungs  []int
	trials []*trial
	tried  map[string]bool
	ended  int
}

type trial struct {
	point    point
	state    job.TrialState
	values   []float64
	stopping metric.Stopping
	scores   []float64
	passed   int
}

// New returns a study without trials.
func New(config Config) *Study {
	s := &Study{config: config, grid: newGrid(config.Space), tried: map[string]bool{}}
	for rounds := config.Rounds; len(s.rungs) == 0 || len(s.rungs) < 4 && rounds >= 5; rounds /= 2 {
		s.rungs = slices.Insert(s.rungs, 0, rounds)
	}
	return s
}

// Propose returns the parameters of the next trial, but does not add it. ok is false while results
// that it depends on are missing. If it is false and no trial is running, the space is used up.
func (s *Study) Propose() (params map[string]string, ok bool) {
	if len(s.trials)-s.ended >= MaxInFlight {
		return nil, false
	}
	random := rowhash.Random(s.config.Seed).For(uint64(len(s.trials)))
	p := make(point, len(s.grid))
	for i, a := range s.grid {
		p[i] = a.at(random.For(uint64(i)).Fraction())
	}
	for range len(s.tried) + 1 {
		if !s.tried[p.key()] {
			return s.grid.params(p), true
		}
		p = s.grid.successor(p)
	}
	return nil, false
}

// Add adds the next trial, which was proposed now or by an earlier run. Trials count from 0.
func (s *Study) Add(params map[string]string) {
	t := &trial{point: s.grid.point(params), state: job.TrialRunning, stopping: s.config.Stopping}
	s.trials = append(s.trials, t)
	s.tried[t.point.key()] = true
}

// Observe takes the watched metric of a trial after each of its rounds so far. Rounds beyond those that are wanted
// count only once they are wanted. Fewer rounds than in an earlier call change nothing.
func (s *Study) Observe(trial int, values []float64) {
	t := s.trials[trial]
	if t.state != job.TrialRunning || len(values) <= len(t.values) {
		return
	}
	t.values = append(t.values, values[len(t.values):]...)
	for i := trial; i < len(s.trials); i++ {
		s.advance(i)
	}
	for s.ended < len(s.trials) && s.trials[s.ended].state != job.TrialRunning {
		s.ended++
	}
}

func (s *Study) advance(number int) {
	t := s.trials[number]
	for t.state == job.TrialRunning {
		for t.stopping.Rounds < min(len(t.values), s.rungs[t.passed]) && !t.stopping.Stopped() {
			t.stopping.Observe(t.values[t.stopping.Rounds])
		}
		if t.stopping.Stopped() || t.stopping.Rounds == s.config.Rounds {
			t.state = job.TrialComplete
			return
		}
		if t.stopping.Rounds < s.rungs[t.passed] {
			return
		}
		t.scores = append(t.scores[:t.passed], t.stopping.Score)
		better, all := 0, 0
		for _, other := range s.trials[:number] {
			if len(other.scores) <= t.passed {
				if other.state == job.TrialRunning {
					return
				}
				continue
			}
			all++
			if t.stopping.Compare(other.scores[t.passed], t.stopping.Score) < 0 {
				better++
			}
		}
		if 2*better > all {
			t.state = job.TrialPruned
			return
		}
		t.passed++
	}
}

// Status returns that of a trial. It can change whenever this trial or an earlier one is observed.
func (s *Study) Status(trial int) Status {
	t := s.trials[trial]
	status := Status{State: t.state, Wanted: t.stopping.Rounds, Rounds: t.stopping.Rounds, BestRound: t.stopping.Best}
	if t.state == job.TrialRunning {
		status.Wanted = s.rungs[t.passed]
		if t.stopping.Patience > 0 {
			status.Wanted = min(status.Wanted, max(t.stopping.Best, 1)+t.stopping.Patience)
		}
	}
	return status
}
