package metric

import (
	"math"
	"testing"
)

func TestEarlyStopping(t *testing.T) {
	nan := math.NaN()
	for name, c := range map[string]struct {
		patience     int
		values       []float64
		rounds, best int
	}{
		"patience runs out":          {2, []float64{5, 4, 6, 7, 1}, 4, 2},
		"an improvement renews it":   {2, []float64{5, 6, 4, 6, 6, 1}, 5, 3},
		"a tie is no improvement":    {2, []float64{5, 5, 5, 1}, 3, 1},
		"without it, the last stays": {0, []float64{1, 2, 3}, 3, 3},
		"any value beats NaN":        {2, []float64{nan, 9, nan, nan, 1}, 4, 2},
		"only NaN":                   {1, []float64{nan, nan, nan}, 2, 1},
	} {
		s := Stopping{Patience: c.patience, Metric: "rmse"}
		for i := 0; i < len(c.values) && !s.Stopped(); i++ {
			s.Observe(c.values[i])
		}
		if s.Rounds != c.rounds || s.Best != c.best || math.Float64bits(s.Score) != math.Float64bits(c.values[c.best-1]) {
			t.Errorf("%s: got %+v, want round %d of %d", name, s, c.best, c.rounds)
		}
	}
}

func TestAnImprovementMustExceedMinDelta(t *testing.T) {
	for name, c := range map[string]struct {
		metric       string
		values       []float64
		rounds, best int
	}{
		"small steps are no improvement": {"rmse", []float64{9, 7, 6.75, 6.5, 6.25, 1}, 5, 2},
		"exactly MinDelta is none":       {"rmse", []float64{9, 8, 8, 8, 1}, 4, 1},
		"small steps add up":             {"rmse", []float64{9, 8.5, 8, 7.5, 7.5, 7.5, 7.5, 1}, 7, 4},
		"a metric that rises":            {"auc", []float64{1, 3, 4, 2, 3.5, 9}, 5, 2},
		"any value beats NaN":            {"auc", []float64{math.NaN(), 0, 0, 0, 0, 9}, 5, 2},
	} {
		s := Stopping{Patience: 3, MinDelta: 1, Metric: c.metric}
		for i := 0; !s.Stopped(); i++ {
			s.Observe(c.values[i])
		}
		if s.Rounds != c.rounds || s.Best != c.best || s.Score != c.values[c.best-1] {
			t.Errorf("%s: got %+v, want round %d of %d", name, s, c.best, c.rounds)
		}
	}
}

func TestTheMetricsNameGivesItsDirection(t *testing.T) {
	for best, names := range map[int][]string{
		1: {"rmse", "mape", "error@0.7", "logloss", "aft-nloglik", "tweedie-nloglik@1.5", "f1"},
		2: {"auc", "aucpr", "map", "map-", "ndcg@10", "ndcg@10-", "pre@3", "ams@0.15", "interval-regression-accuracy", "precision"},
	} {
		for _, name := range names {
			s := Stopping{Patience: 5, Metric: name}
			s.Observe(0.1)
			if s.Observe(0.2); s.Best != best {
				t.Errorf("%s prefers %v", name, s.Score)
			}
		}
	}
}
