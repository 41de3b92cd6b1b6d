package search

import (
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/job"
)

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
	// rungs has the rounds after which trials are compared, in ascending order. The last is Config.Rounds.
	rungs  []int
	trials []*trial
	// tried has the key of each trial's point.
	tried map[string]bool
}

type trial struct {
	point point
	state job.TrialState
	// values has all that were observed, and stopping has followed those that count so far.
	// curve has the Score of stopping after each of those. A trial that has ended needs neither slice.
	values   []float64
	stopping metric.Stopping
	curve    []float64
	// forecasts has, for each rung that the trial has reached, the score with which it was then expected to end.
	// A complete trial has reached all rungs.
	forecasts []float64
	// rung is the index of the rung that the trial is on its way to, or waits at.
	rung int
}

// New returns a study without trials.
func New(config Config) *Study {
	rungs := rungsFor(config.Rounds, config.Stopping.Patience)
	return &Study{config: config, grid: newGrid(config.Space), rungs: rungs, tried: map[string]bool{}}
}

// Add adds the next trial, which was proposed now or by an earlier run. Trials count from 0.
func (s *Study) Add(params map[string]string) {
	t := &trial{point: s.grid.point(params), state: job.TrialRunning, stopping: s.config.Stopping}
	s.trials = append(s.trials, t)
	s.tried[t.point.key()] = true
	s.advance(len(s.trials) - 1) // It is complete already if there are no rounds to train.
}

// Observe takes the watched metric of a trial after each of its rounds so far. Rounds beyond those that are wanted
// count only once they are wanted. Fewer rounds than in an earlier call change nothing.
func (s *Study) Observe(trial int, values []float64) {
	t := s.trials[trial]
	if t.state != job.TrialRunning || len(values) <= len(t.values) {
		return
	}
	t.values = append(t.values, values[len(t.values):]...)
	for number := trial; number < len(s.trials); number++ {
		s.advance(number)
	}
}

// Status returns that of a trial. It can change whenever this trial or an earlier one is observed.
func (s *Study) Status(trial int) Status {
	t := s.trials[trial]
	status := Status{State: t.state, Wanted: t.stopping.Rounds, Rounds: t.stopping.Rounds, BestRound: t.stopping.Best}
	if t.state == job.TrialRunning {
		status.Wanted = s.rungs[t.rung]
		if t.stopping.Patience > 0 && t.stopping.Patience < status.Wanted {
			status.Wanted = min(status.Wanted, max(t.stopping.Best, 1)+t.stopping.Patience)
		}
	}
	return status
}
