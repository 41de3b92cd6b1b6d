package tasks

import (
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/evaluation"
	"github.com/xgbrun/xgbrun/internal/train/exact"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/scoring"
	"github.com/xgbrun/xgbrun/job"
)

// evaluate has the workers score their rows and hold the predictions, and then judges those. It needs no ring.
func evaluate(g *group.Group, task protocol.Eval, services Services) (done protocol.Done, err error) {
	inv, err := takeInventory(g, protocol.Train{})
	if err != nil {
		return done, err
	}
	g.EndPhase("join")
	if inv.rows(0) == 0 {
		filtered := trainingJob{Train: protocol.Train{Job: job.Job{Where: task.Job.Where}}}.describeFilters(0)
		return done, fault.File(strings.Join(task.Job.Data.Paths, ", "), "", "the data has no rows%s", filtered)
	}
	request, err := services.CheckEvaluation(task, inv.layouts[0], g.Warn)
	if err != nil {
		return done, err
	}
	request.AllRows = inv.rows(0)
	for _, note := range request.Spec.Notes {
		g.Notef("%s", note)
	}

	spec, workers, err := holdPredictions(g, inv, request)
	if err != nil {
		return done, err
	}
	if done.Eval, err = evaluation.Judge(spec, workers); err != nil {
		return done, err
	}
	warnOfUndefined(g, done.Eval)
	g.EndPhase("judge")
	if spec.Details {
		err = explain(g, inv, request, done.Eval.Details)
	}
	return done, err
}

// holdPredictions shares out the rows, and has them scored. It returns the spec as the labels complete it, and the way to the shares.
func holdPredictions(g *group.Group, inv inventory, request protocol.HoldRequest) (evaluation.Spec, evaluation.Workers, error) {
	spec := request.Spec
	working, requests, err := planHolding(g, inv, request)
	if err != nil {
		return spec, evaluation.Workers{}, err
	}
	replies, err := group.Ask(g, working, protocol.Hold, func(i int) protocol.HoldRequest { return requests[i] })
	if err != nil {
		return spec, evaluation.Workers{}, err
	}
	g.EndPhase("score")

	workers := reachShares(g, working)
	var negatives []string
	for _, reply := range replies {
		workers.Shares = append(workers.Shares, reply.Contents)
		negatives = append(negatives, reply.Negative)
	}
	for model, prefix := range []string{"", "--against: "}[:len(spec.Models)] {
		unseen := map[string]int64{}
		for _, reply := range replies {
			addCounts(unseen, reply.Unseen[model])
		}
		if warning := scoring.DescribeUnseen(unseen); warning != "" {
			g.Warn(prefix + warning)
		}
	}
	if spec.Truth.AnyNegative {
		err = spec.Truth.NameNegative(negatives)
	}
	return spec, workers, err
}

// planHolding returns the members that get rows, in the order of those, and the request of each.
func planHolding(g *group.Group, inv inventory, request protocol.HoldRequest) ([]*group.Member, []protocol.HoldRequest, error) {
	defer g.EndPhase("plan")
	rows, err := divide(g, inv, request.Spec.Group)
	if err != nil {
		return nil, nil, err
	}
	var working []*group.Member
	for _, p := range inv.pools {
		working = append(working, putToWork(p.members, rows)...)
	}
	g.AllotThreads(working)
	memory := group.DivideMemory(working)
	requests := make([]protocol.HoldRequest, len(working))
	for i, m := range working {
		request.Rows, request.Threads = rows[m], m.Threads
		if err := checkHoldable(m, request, memory[i]); err != nil {
			return nil, nil, err
		}
		requests[i] = request
		request.FirstQuery += int64(len(request.Rows.Queries.Sizes))
	}
	return working, requests, nil
}

// checkHoldable refuses a share that is too large for a worker, before that reads it.
func checkHoldable(m *group.Member, request protocol.HoldRequest, memory int64) error {
	const maxQueries = 1 << 24 // A float32 holds their numbers.
	needed := m.Rows * request.Spec.BytesPerRow() * (100 + protocol.HoldSlackPercent) / 100
	switch queries := len(request.Rows.Queries.Sizes); {
	case m.Rows > maxRows:
		return fault.Input("%v would hold %d rows, but a worker can hold at most %d; use more workers", m, m.Rows, maxRows)
	case queries > maxQueries:
		return fault.Input("%v would hold %d queries, but a worker can hold at most %d; use more workers", m, queries, maxQueries)
	case memory > 0 && needed > memory:
		return fault.Input("%v needs %s for the labels and predictions of %d rows, but has %s; use more hosts or more memory",
			m, humanize.IBytes(uint64(needed)), m.Rows, humanize.IBytes(uint64(memory)))
	}
	return nil
}

// reachShares returns the calls that evaluation.Judge makes on the working members.
func reachShares(g *group.Group, working []*group.Member) evaluation.Workers {
	return evaluation.Workers{
		Threads: max(g.Members()[0].Threads, 1), // The coordinator runs in that worker, which waits meanwhile.
		Sums: func(request evaluation.SumsRequest) ([][]evaluation.PartSums, error) {
			replies, err := group.AskAll(g, working, protocol.Sums, request)
			parts := make([][]evaluation.PartSums, len(replies))
			for i, reply := range replies {
				parts[i] = reply.Parts
			}
			return parts, err
		},
		Sorted: func(requests []evaluation.SortedRequest) ([]metric.Scored, error) {
			replies, err := group.Ask(g, working, protocol.SortedParts, func(i int) evaluation.SortedRequest { return requests[i] })
			rows := make([]metric.Scored, len(replies))
			for i, reply := range replies {
				rows[i] = metric.Scored{Scores: reply.Scores, Labels: reply.Labels, Weights: reply.Weights, Parts: reply.Parts}
			}
			return rows, err
		},
	}
}

func warnOfUndefined(g *group.Group, result *job.EvalResult) {
	var undefined []string
	for _, name := range result.MetricNames {
		if math.IsNaN(result.Metrics[name]) {
			undefined = append(undefined, name)
		}
	}
	if len(undefined) > 0 {
		g.Warnf("these rows give no value for %s: they lack a class, a spread or any weight, or no threshold is reached",
			fault.List(undefined))
	}
}

// explain adds each feature's mean absolute SHAP value to the details. The workers read their features once more for that.
func explain(g *group.Group, inv inventory, held protocol.HoldRequest, details *job.EvalDetails) error {
	defer g.EndPhase("explain")
	rows, err := divide(g, inv, "")
	if err != nil {
		return err
	}
	var working []*group.Member
	for _, m := range g.Members() {
		if rows[m].Rows() > 0 {
			working = append(working, m)
		}
	}
	replies, err := group.Ask(g, working, protocol.Explain, func(i int) protocol.ExplainRequest {
		request := held.Scorings[0]
		request.Share, request.Threads = rows[working[i]].Share, working[i].Threads
		return protocol.ExplainRequest{Scoring: request, First: rows[working[i]].First, AllRows: held.AllRows, Seed: held.Spec.Seed}
	})
	if err != nil {
		return err
	}
	if refusal := replies[0].Refusal; refusal != "" {
		g.Warnf("the report has no SHAP values: %s", refusal)
		return nil
	}
	sums := make([]exact.Sum, len(replies[0].Features))
	for _, reply := range replies {
		details.ImportanceRows += reply.Rows
		for feature := range sums {
			sums[feature].Merge(&reply.Sums[feature])
		}
	}
	details.Importance = evaluation.ImportanceOf(replies[0].Features, sums, details.ImportanceRows*int64(held.Spec.Models[0].Outputs))
	return nil
}
