package library

import (
	"fmt"
	"maps"
	"math"
	"testing"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/train/exact/exacttest"
	"github.com/xgbrun/xgbrun/internal/train/gradient"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
	"github.com/xgbrun/xgbrun/job"
)

var objectiveCases = []struct {
	name   string
	params job.Params
	label  labelling
}{
	{"reg:squarederror", nil, numbers},
	{"reg:squarederror", job.Params{"scale_pos_weight": 3}, binary},
	{"reg:squarederror", job.Params{"multi_strategy": "multi_output_tree"}, twoNumbers},
	{"reg:linear", nil, twoNumbers},
	{"reg:logistic", nil, chances},
	{"binary:logistic", nil, binary},
	{"binary:logistic", job.Params{"scale_pos_weight": 7}, twoBinary},
	{"binary:logitraw", nil, binary},
	{"binary:logitraw", job.Params{"scale_pos_weight": 0.5}, binary},
	{"binary:hinge", nil, binary},
	{"reg:gamma", nil, positive},
	{"count:poisson", nil, counts},
	{"count:poisson", job.Params{"max_delta_step": 0.2, "scale_pos_weight": 2}, counts},
	{"reg:tweedie", nil, counts},
	{"reg:tweedie", job.Params{"tweedie_variance_power": 1.2}, counts},
	{"reg:squaredlogerror", nil, positive},
	{"reg:pseudohubererror", nil, numbers},
	{"reg:pseudohubererror", job.Params{"huber_slope": 3}, numbers},
	{"reg:absoluteerror", nil, twoNumbers},
	{"reg:quantileerror", job.Params{"quantile_alpha": "[0.1,0.5,0.8]"}, numbers},
	{"reg:expectileerror", job.Params{"expectile_alpha": "[0.1,0.5,0.8]"}, numbers},
	{"multi:softprob", job.Params{"num_class": 4}, grades},
	{"multi:softmax", job.Params{"num_class": 5, "multi_strategy": "multi_output_tree"}, grades},
	{"survival:cox", nil, times},
	{"survival:aft", nil, bounds},
	{"survival:aft", job.Params{"aft_loss_distribution": "logistic", "aft_loss_distribution_scale": 0.7}, bounds},
	{"survival:aft", job.Params{"aft_loss_distribution": "extreme", "aft_loss_distribution_scale": 1.5}, bounds},
	{"rank:ndcg", nil, grades},
	{"rank:ndcg", job.Params{"lambdarank_num_pair_per_sample": 4, "ndcg_exp_gain": false}, grades},
	{"rank:map", nil, binary},
	{"rank:pairwise", nil, grades},
	{"rank:pairwise", job.Params{"lambdarank_normalization": false, "lambdarank_score_normalization": false}, grades},
}

// trainExactly adds rounds with our gradients, as a worker does.
func trainExactly(tb *table, booster *cgo.Booster, matrix *cgo.Matrix, rounds int) {
	derive, outputs := must(objective.GradientOf(tb.params, tb.rows)), tb.margins.Columns
	for round := range rounds {
		must(0, booster.UpdateWith(round, matrix, outputs, func(margins, grad, hess []float32) error {
			derive(margins, grad, hess, rowhash.Random(round))
			gradient.Pairs{Grad: grad, Hess: hess, Outputs: outputs, Peers: exacttest.Alone}.Round()
			return nil
		}))
	}
}

func trainAsLibrary(booster *cgo.Booster, matrix *cgo.Matrix, rounds int) {
	for round := range rounds {
		must(0, booster.Update(round, matrix))
	}
}

func TestEachObjectiveGivesTheLibrarysPredictions(t *testing.T) {
	const rounds = 6
	for _, c := range objectiveCases {
		for _, extras := range []struct{ weights, margins bool }{{false, false}, {true, false}, {true, true}} {
			t.Run(fmt.Sprint(c.name, c.params, extras), func(t *testing.T) {
				tb := newTable(t, withObjective(c.name, c.params), c.label, extras.weights, objective.IsRanking(c.name))
				theirs, theirMatrix := tb.booster(tb.params, extras.margins)
				trainAsLibrary(theirs, theirMatrix, rounds)
				ours, ourMatrix := tb.booster(tb.params.With("base_score", must(objective.BaseScore(tb.params, tb.rows))), extras.margins)
				trainExactly(tb, ours, ourMatrix, rounds)

				got := must(ours.PredictMatrix(ourMatrix, cgo.Margin))
				expectNear(t, "margin", got, must(theirs.PredictMatrix(theirMatrix, cgo.Margin)))
				if c.name != "multi:softmax" && c.name != "survival:aft" { // Their metrics do not judge what they predict.
					objective.LinkOf(c.name)(got, tb.margins.Columns)
					expectNear(t, "prediction", got, must(ours.PredictMatrix(ourMatrix, cgo.Value)))
				}
			})
		}
	}
}

func withObjective(name string, others job.Params) job.Params {
	all := job.Params{"objective": name, "max_depth": 3}
	maps.Copy(all, others)
	return all
}

func expectNear(t *testing.T, what string, got, want []float32) {
	t.Helper()
	for i := range want {
		if !near(float64(got[i]), float64(want[i])) {
			t.Fatalf("%s %d is %v, want %v", what, i, got[i], want[i])
		}
	}
}

func TestEveryObjectiveThatIsSuggestedIsCompared(t *testing.T) {
	compared := map[string]bool{}
	for _, c := range objectiveCases {
		compared["objective="+c.name] = true
	}
	for _, suggestion := range params.Suggestions("objective=") {
		if !compared[suggestion] {
			t.Errorf("%s is not compared with the library", suggestion)
		}
	}
}

// The pairs differ, so only the average step can agree. With so many pairs, that is close to the step of all pairs.
func TestSampledPairsGiveTheLibrarysStepsOnAverage(t *testing.T) {
	for _, name := range []string{"rank:ndcg", "rank:pairwise"} {
		given := withObjective(name, job.Params{"lambdarank_pair_method": "mean", "lambdarank_num_pair_per_sample": 300, "max_depth": 1})
		given["max_bin"] = 2 // Noise cannot move the threshold then.
		given["lambda"] = 50 // The size of the gradients matters too, then, and not only their ratio.
		tb := newTable(t, given, grades, true, true)
		theirs, theirMatrix := tb.booster(tb.params.With("base_score", "0"), false)
		trainAsLibrary(theirs, theirMatrix, 1)
		ours, ourMatrix := tb.booster(tb.params.With("base_score", "0"), false)
		trainExactly(tb, ours, ourMatrix, 1)
		got, want := must(ours.PredictMatrix(ourMatrix, cgo.Margin)), must(theirs.PredictMatrix(theirMatrix, cgo.Margin))
		for i := range want {
			if want[i] == 0 || math.Abs(float64(got[i]/want[i])-1) > 0.01 {
				t.Fatalf("%s: margin %d is %v, want %v", name, i, got[i], want[i])
			}
		}
	}
}

// Far from its time, the formulas for a row divide by 0, and limits take their place.
func TestSurvivalTimesFarFromTheirMarginsGetTheLibrarysLimits(t *testing.T) {
	for _, distribution := range []string{"normal", "logistic", "extreme"} {
		for _, start := range []string{"1e-30", "1e30"} {
			given := job.Params{"aft_loss_distribution": distribution, "aft_loss_distribution_scale": 0.05, "base_score": start}
			tb := newTable(t, withObjective("survival:aft", given), bounds, false, false)
			theirs, theirMatrix := tb.booster(tb.params, false)
			trainAsLibrary(theirs, theirMatrix, 1)
			ours, ourMatrix := tb.booster(tb.params, false)
			trainExactly(tb, ours, ourMatrix, 1)
			got, want := must(ours.PredictMatrix(ourMatrix, cgo.Margin)), must(theirs.PredictMatrix(theirMatrix, cgo.Margin))
			expectNear(t, fmt.Sprint(given, ": margin"), got, want)
		}
	}
}
