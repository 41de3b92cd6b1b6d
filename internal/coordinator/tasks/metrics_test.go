package tasks

import (
	"math"
	"testing"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/job"
)

var ratio = Metric{Maximize: true, Value: func(totals []float64) (float64, error) { return totals[0] / totals[1], nil }}

func TestARoundHasTheLibrarysMetricsTheAreasAndTheCustomOnes(t *testing.T) {
	task := trainTask(t, job.Params{"eval_metric": "auc,rmse"})
	task.Job.CustomMetrics = []string{"gain"}
	p, _, err := planOn(t, 3, task, 3, 4)
	succeed(t, err)
	m := matrices{data: dataset{plan: p}, areas: []metric.Areas{{Labels: [][]float32{{0, 1, 0, 1}}}}}
	rmse := []protocol.Metric{{Name: "rmse", Value: 0.5}}
	replies := []protocol.BoostReply{
		{Sets: []protocol.Evaluation{{Metrics: rmse, Scores: protocol.Floats{0.1, 0.2, 0.3}, Sums: [][]float64{{9, 3}}}}},
		{Sets: []protocol.Evaluation{{Metrics: rmse}}}, // It has no validation rows.
		{Sets: []protocol.Evaluation{{Metrics: rmse, Scores: protocol.Floats{0.4}, Sums: [][]float64{{1, 1}}}}},
	}
	custom := map[string]Metric{"gain": ratio}
	metrics, err := combineMetrics(m, p.specs[0], custom, replies)
	succeed(t, err)
	// In three of the four pairs, the positive row has the higher score.
	expectEqual(t, metrics, job.Metrics{"valid": {"rmse": 0.5, "auc": 0.75, "gain": 2.5}})

	rule := stoppingRule(task.Job, p.specs[0], custom)
	if rule.Metric != "gain" || rule.Compare(2, 1) >= 0 {
		t.Errorf("early stopping follows %s, and does not prefer the higher value", rule.Metric)
	}
}

func TestACustomMetricNeedsEquallyManySumsFromEachWorker(t *testing.T) {
	_, err := customMetric("gain", ratio, 1, []protocol.Evaluation{{Sums: [][]float64{{0}, {1, 2}}}, {Sums: [][]float64{{0}, {1, 2, 3}}}})
	expectError(t, fault.From(err), job.ErrorFailed, `the metric "gain" gave 2 sums on one worker and 3 on another`)
}

func TestRanksWhoseMetricsDifferAreALoss(t *testing.T) {
	members := assemble(t, job.Cluster{}, []string{"a", "b"}, nil).Members()
	of := func(value float64) protocol.Evaluation {
		return protocol.Evaluation{Metrics: []protocol.Metric{{Name: "rmse", Value: value}}}
	}
	_, err := libraryMetrics(members, []protocol.Evaluation{of(math.NaN()), of(math.NaN())})
	succeed(t, err)
	_, err = libraryMetrics(members, []protocol.Evaluation{of(1), of(2)})
	expectError(t, err, job.ErrorLost, "rank 0 on a and rank 1 on b have different metrics")
}

func TestRanksWhoseModelsDifferAreALossAndOnlyTheFirstSendsIts(t *testing.T) {
	requests := make([]any, 2)
	g := assemble(t, job.Cluster{}, []string{"a", "b"}, func(rank int, request any) any {
		requests[rank] = request
		return protocol.SaveReply{Hash: [32]byte{byte(rank)}}
	})
	_, err := fetchModel(g.Group, matrices{data: dataset{plan: plan{working: g.Members()}, specs: []*modelspec.Spec{{}}}}, true)
	expectError(t, err, job.ErrorLost, "rank 0 on a and rank 1 on b have different models")
	expectEqual(t, requests, []any{protocol.SaveRequest{Send: true, Release: true}, protocol.SaveRequest{Release: true}})
}
