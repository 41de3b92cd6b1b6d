package tasks

import (
	"testing"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/job"
)

var ratio = Metric{Maximize: new(true), Value: func(totals []float64) (float64, error) { return totals[0] / totals[1], nil }}

// tallyOf returns the tally of rows of weight 1 with these losses.
func tallyOf(losses ...float32) []metric.Tally {
	var tally metric.Tally
	for _, loss := range losses {
		tally.Loss.Add(loss)
		tally.Weight.Add(1)
	}
	return []metric.Tally{tally}
}

func TestARoundHasTheTalliedTheSweptAndTheCustomMetrics(t *testing.T) {
	task := trainTask(t, job.Params{"eval_metric": "auc,rmse"})
	task.Job.CustomMetrics = []string{"gain"}
	sorted := []protocol.SortedReply{
		{Scores: protocol.Floats{0.3, 0.2, 0.1}, Labels: protocol.Floats{0, 1, 0}},
		{}, // It has no validation rows.
		{Scores: protocol.Floats{0.4}, Labels: protocol.Floats{1}},
	}
	g := assemble(t, job.Cluster{}, []string{"a", "a", "a"}, func(rank int, _ any) any { return sorted[rank] })
	p, err := makePlan(g.Group, sharedInventory(g, 3, 4), singleModel(task), fakeLibrary{})
	succeed(t, err)
	m := matrices{data: dataset{plan: p}, rows: p.rows}
	replies := []protocol.BoostReply{
		{Sets: []protocol.Evaluation{{Tallies: tallyOf(0, 0.25, 0), Sums: [][]float64{{9, 3}}}}},
		{Sets: []protocol.Evaluation{{Tallies: tallyOf()}}},
		{Sets: []protocol.Evaluation{{Tallies: tallyOf(0.75), Sums: [][]float64{{1, 1}}}}},
	}
	custom := map[string]Metric{"gain": ratio}
	metrics, names, err := combineMetrics(g.Group, m, p.specs[0], custom, replies)
	succeed(t, err)
	expectEqual(t, names, []string{"auc", "rmse", "gain"})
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

func TestRanksWhoseModelsDifferAreALossAndOnlyTheFirstSendsIts(t *testing.T) {
	requests := make([]any, 2)
	g := assemble(t, job.Cluster{}, []string{"a", "b"}, func(rank int, request any) any {
		requests[rank] = request
		return protocol.SaveReply{Hash: [32]byte{byte(rank)}}
	})
	_, err := fetchPiece(g.Group, matrices{data: dataset{plan: plan{working: g.Members()}}}, protocol.SaveRequest{From: 3, Send: true})
	expectError(t, err, job.ErrorLost, "rank 0 on a and rank 1 on b have different models")
	expectEqual(t, requests, []any{protocol.SaveRequest{From: 3, Send: true}, protocol.SaveRequest{From: 3}})
}
