package library

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

type metricCase struct {
	objective string
	// metrics is empty for the objective's default.
	metrics   string
	params    job.Params
	label     labelling
	inQueries bool
}

var metricCases = []metricCase{
	{"reg:squarederror", "rmse,mae,mape,mphe", nil, twoNumbers, false},
	{"reg:pseudohubererror", "", job.Params{"huber_slope": 2.5}, numbers, false},
	{"reg:gamma", "rmsle,gamma-deviance,gamma-nloglik,tweedie-nloglik@1.3", nil, positive, false},
	{"count:poisson", "", nil, counts, false},
	{"reg:tweedie", "", job.Params{"tweedie_variance_power": 1.7}, counts, false},
	{"binary:logistic", "logloss,error,error@0.7,auc,aucpr,ams@0.15,ams@0", nil, binary, false},
	{"binary:logistic", "logloss,error,auc,aucpr", nil, twoBinary, false},
	{"reg:logistic", "logloss,error,auc", nil, chances, false},
	{"binary:hinge", "", nil, binary, false},
	{"multi:softprob", "mlogloss,merror,auc,aucpr", job.Params{"num_class": 4}, grades, false},
	{"multi:softmax", "mlogloss,merror", job.Params{"num_class": 4}, grades, false},
	{"reg:quantileerror", "", job.Params{"quantile_alpha": "[0.1,0.7]"}, numbers, false},
	{"reg:squarederror", "quantile", job.Params{"quantile_alpha": 0.3}, twoNumbers, false},
	{"reg:expectileerror", "", job.Params{"expectile_alpha": "[0.1,0.7]"}, numbers, false},
	{"survival:cox", "", nil, times, false},
	{"survival:cox", "", nil, counts, false}, // Many of its times are equal.
	{"survival:aft", "aft-nloglik,interval-regression-accuracy", nil, bounds, false},
	// As a default, the library's metric would ignore the scale.
	{"survival:aft", "aft-nloglik", job.Params{"aft_loss_distribution": "logistic", "aft_loss_distribution_scale": 0.5}, bounds, false},
	{"survival:aft", "", job.Params{"aft_loss_distribution": "extreme"}, bounds, false},
	{"rank:ndcg", "ndcg-,ndcg@5-,auc", nil, grades, true},
	{"rank:ndcg", "ndcg@5-", job.Params{"ndcg_exp_gain": false}, positive, true},
	{"rank:map", "map,map@3,map@3-,pre,pre@4,aucpr", nil, binary, true},
	{"rank:map", "", job.Params{"lambdarank_pair_method": "mean"}, binary, true},
}

// unweightedMetricCases has those that the library computes only without weights, or wrongly with them:
// it adds 1 for a query without relevant rows, whatever its weight.
var unweightedMetricCases = []metricCase{
	{"binary:logistic", "ndcg,ndcg@500,map,map@500,pre@50", nil, binary, false},
	{"rank:ndcg", "ndcg,ndcg@5", nil, binary, true},
	{"rank:ndcg", "", nil, grades, true},
	{"rank:pairwise", "", job.Params{"lambdarank_pair_method": "mean"}, grades, true},
}

// measure computes a metric as a worker and the coordinator do.
func measure(tb *table, name string, predictions []float32) float64 {
	outputs := tb.margins.Columns
	if !metric.NeedsSweep(name, tb.rows.Queries != nil) {
		tally := must(metric.MeasureOf(name, tb.params, tb.rows))(predictions, outputs)
		return tally.Value(name)
	}
	var sorter metric.Sorter
	return must(metric.Sweep{
		Metrics: []string{name}, Params: tb.params, Rows: rowCount, Targets: len(tb.rows.Labels), Outputs: outputs, Streams: 1,
		Fetch: func(output int, start bool, wanted []int) ([]metric.Scored, error) {
			if start {
				sorter.Start(predictions, tb.rows, output, outputs)
			}
			return []metric.Scored{sorter.Next(wanted[0])}, nil
		},
	}.Run())[name]
}

func TestEachMetricHasTheLibrarysValue(t *testing.T) {
	compared := map[string]bool{}
	for i, c := range append(metricCases, unweightedMetricCases...) {
		for _, weighted := range []bool{false, i < len(metricCases)} {
			given := withObjective(c.objective, c.params)
			if c.metrics != "" {
				given["eval_metric"] = c.metrics
			}
			t.Run(fmt.Sprint(given, weighted), func(t *testing.T) {
				tb := newTable(t, given, c.label, weighted, c.inQueries)
				// Without base margins many scores tie, and ams orders those as it pleases.
				booster, matrix := tb.booster(tb.params, weighted || strings.Contains(c.metrics, "ams"))
				trainAsLibrary(booster, matrix, 2)
				predictions := must(booster.PredictMatrix(matrix, cgo.Margin))
				objective.LinkOf(c.objective)(predictions, tb.margins.Columns)
				for _, want := range must(booster.Eval(matrix)) {
					if got := measure(tb, want.Name, predictions); !near(got, want.Value) || !metric.Known(want.Name) {
						t.Errorf("%s is %v, want %v", want.Name, got, want.Value)
					}
					kind, _, _ := strings.Cut(want.Name, "@")
					compared["eval_metric="+kind] = true
				}
			})
		}
	}
	for _, suggestion := range params.Suggestions("eval_metric=") {
		if !compared[suggestion] {
			t.Errorf("%s is not compared with the library", suggestion)
		}
	}
}
