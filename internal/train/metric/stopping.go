package metric

import (
	"cmp"
	"slices"
	"strings"
)

// Stopping follows one metric over the rounds. Its state is a function of the
// values so far, so a job that resumes replays them.
type Stopping struct {
	// Patience is the number of rounds without improvement after which to stop; 0 never stops.
	Patience int
	// MinDelta is by how much a value must beat the best so far to be an improvement.
	MinDelta float64
	// Maximize says whether higher is better. If it is nil, that follows from the name in Metric.
	Metric   string
	Maximize *bool

	// Rounds counts the values so far. Best is the round to keep, and Score its value.
	Rounds, Best int
	Score        float64
}

// Observe takes the value of the next round.
func (s *Stopping) Observe(value float64) {
	s.Rounds++
	if s.Patience == 0 || s.Best == 0 || s.improves(value) {
		s.Best, s.Score = s.Rounds, value
	}
}

// improves reports whether a value is better than the best so far by more than MinDelta. It rounds as XGBoost's EarlyStopping does.
func (s *Stopping) improves(value float64) bool {
	if s.Maximizes() {
		return s.Compare(value-s.MinDelta, s.Score) < 0
	}
	return s.Compare(value, s.Score-s.MinDelta) < 0
}

// Maximizes reports whether higher values are better.
func (s Stopping) Maximizes() bool {
	if s.Maximize != nil {
		return *s.Maximize
	}
	return HigherIsBetter(s.Metric)
}

// Compare orders values from the best to the worst. NaN is the worst.
func (s Stopping) Compare(a, b float64) int {
	if s.Maximizes() {
		return cmp.Compare(b, a)
	}
	return cmp.Compare(-b, -a) // cmp.Compare(a, b) would put NaN first.
}

// Stopped reports whether patience has run out.
func (s *Stopping) Stopped() bool { return s.Patience > 0 && s.Rounds-s.Best >= s.Patience }

// HigherIsBetter tells a metric's direction from its name. As in XGBoost's EarlyStopping, the start of the name is
// enough, so that a caller's own "precision" or "auc_top" is maximized.
func HigherIsBetter(metric string) bool {
	switch parse(metric).kind {
	case "ams", "interval-regression-accuracy":
		return true
	case "mape":
		return false
	}
	startsWith := func(prefix string) bool { return strings.HasPrefix(metric, prefix) }
	return slices.ContainsFunc([]string{"auc", "pre", "map", "ndcg"}, startsWith)
}
