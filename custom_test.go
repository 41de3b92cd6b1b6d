package xgbrun_test

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/worker"
)

var objectives = map[string]worker.Objective{
	"squares": func(margins []float32, truth worker.Truth, grad, hess []float32) error {
		for i, margin := range margins {
			row, target := i/truth.Outputs, i%truth.Outputs
			grad[i], hess[i] = (margin-truth.Labels[target][row])*truth.Weights[row], truth.Weights[row]
		}
		return nil
	},
	"nan": func(_ []float32, _ worker.Truth, grad, _ []float32) error {
		grad[0] = float32(math.NaN())
		return nil
	},
}

func squaredErrors(predictions []float32, truth worker.Truth) ([]float64, error) {
	sums := make([]float64, 2)
	for i, p := range predictions {
		row := i / truth.Outputs
		sums[0] += float64(truth.Weights[row]) * math.Pow(float64(p-truth.Labels[i%truth.Outputs][row]), 2)
		sums[1] += float64(truth.Weights[row])
	}
	return sums, nil
}

var metrics = map[string]worker.Metric{
	"root":    {Sums: squaredErrors, Value: func(totals []float64) float64 { return math.Sqrt(totals[0] / totals[1]) }},
	"mean":    {Sums: squaredErrors},
	"negated": {Sums: squaredErrors, Value: func(totals []float64) float64 { return -totals[0] }, Maximize: true},
}

func regression(t *testing.T, workers int) xgbrun.Job {
	return xgbrun.Job{
		Data: frame(t, 0, 3000), Valid: []xgbrun.Data{frame(t, 3000, 3800), frame(t, 4000, 4002)},
		Labels: []string{"y", "flag"}, Weight: "id", Drop: []string{"query"}, Rounds: 6, Cluster: xgbrun.Cluster{Workers: workers},
	}
}

func TestACustomObjectiveGivesTheModelOfTheSameBuiltInOne(t *testing.T) {
	for _, params := range []xgbrun.Params{nil, {"subsample": 0.6, "rate_drop": 0.3, "max_depth": 12}} {
		custom, builtIn := regression(t, 3), regression(t, 1)
		custom.CustomObjective = "squares"
		custom.Params, builtIn.Params = params, params
		if !bytes.Equal(train(t, custom).Model, train(t, builtIn).Model) {
			t.Errorf("with %v, the models differ", params)
		}
	}
}

// The second set has 2 rows on 3 workers, and the weights make the shares of the first uneven.
func TestACustomMetricIsExactOverUnevenShares(t *testing.T) {
	j := regression(t, 3)
	j.CustomMetrics = []string{"root", "mean"}
	alone := train(t, regression(t, 1)).History
	for round, sets := range train(t, j).History {
		for name, got := range sets {
			want := alone[round][name]["rmse"]
			if math.Abs(got["root"]-want) > 1e-6 || math.Abs(got["mean"]-want*want) > 1e-6 || want == 0 {
				t.Errorf("round %d of %s has %v, but the built-in rmse is %v", round+1, name, got, want)
			}
		}
	}
}

func TestEarlyStoppingFollowsACustomMetric(t *testing.T) {
	j := regression(t, 2)
	j.Valid = j.Valid[:1]
	j.Rounds = 200
	j.EarlyStopping = 5
	want := train(t, j).Summary
	for _, name := range []string{"root", "negated"} {
		j.CustomMetrics = []string{name}
		if got := train(t, j).Summary; got.BestRound != want.BestRound || got.Rounds != want.BestRound+5 || got.BestRound == 1 {
			t.Errorf("%s keeps round %d of %d, and rmse round %d", name, got.BestRound, got.Rounds, want.BestRound)
		}
	}
}

func TestCustomCodeIsChecked(t *testing.T) {
	j := regression(t, 2)
	j.CustomObjective = "nan"
	_, err := xgbrun.Train(t.Context(), j)
	if e := failure(t, err, job.ErrorFailed); !strings.Contains(e.Message, "NaN") {
		t.Error(e)
	}
	j.CustomObjective, j.CustomMetrics = "", []string{"rot"}
	_, err = xgbrun.Train(t.Context(), j)
	_ = failure(t, err, job.ErrorInput)

	j.CustomMetrics, j.Checkpoint = nil, t.TempDir()
	train(t, j)
	j.CustomObjective = "squares"
	_, err = xgbrun.Train(t.Context(), j)
	if e := failure(t, err, job.ErrorInput); !strings.Contains(e.Message, "custom objective") {
		t.Error(e)
	}
}
