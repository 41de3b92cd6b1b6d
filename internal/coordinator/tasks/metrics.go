package tasks

import (
	"maps"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/job"
)

// measuredSet is a set whose metrics are computed after each round.
type measuredSet struct {
	name string
	rows int64
	// place is that of its entry in a protocol.BoostReply.
	place int
}

// measuredSets returns the validation sets, and then the training set if the job asks for its metrics.
func measuredSets(m matrices) (sets []measuredSet) {
	j := m.data.plan.job.Job
	for v, valid := range j.Valid {
		sets = append(sets, measuredSet{name: valid.Name, rows: m.rows[1+v], place: v})
	}
	if j.TrainMetrics {
		sets = append(sets, measuredSet{name: job.TrainSet, rows: m.rows[0], place: len(sets)})
	}
	return sets
}

// combineMetrics returns the metrics of a round, from the replies of the working members, and their names in order.
func combineMetrics(
	g *group.Group, m matrices, spec *modelspec.Spec, custom map[string]Metric, replies []protocol.BoostReply,
) (metrics job.Metrics, names []string, err error) {
	j := m.data.plan.job.Job
	tallied, swept := spec.SplitMetrics()
	metrics = job.Metrics{}
	for _, set := range measuredSets(m) {
		var parts []protocol.Evaluation
		for _, i := range m.data.plan.inRowOrder() {
			parts = append(parts, replies[i].Sets[set.place])
		}
		values := talliedMetrics(tallied, parts)
		if len(swept) > 0 {
			more, err := sweepOf(g, m, spec, set, swept).Run()
			if err != nil {
				return nil, nil, err
			}
			maps.Copy(values, more)
		}
		names = spec.MetricNames()
		for k, name := range j.CustomMetrics {
			measured, err := custom[name].measure(name, k, parts)
			if err != nil {
				return nil, nil, err
			}
			for _, each := range measured {
				if _, taken := values[each.Name]; taken {
					return nil, nil, fault.Input("the metric %q gives a value named %q, which another one has too", name, each.Name)
				}
				values[each.Name] = each.Value
				names = append(names, each.Name)
			}
		}
		metrics[set.name] = values
	}
	return metrics, names, nil
}

// talliedMetrics adds up the workers' tallies for each of the metrics.
func talliedMetrics(names []string, parts []protocol.Evaluation) map[string]float64 {
	values := map[string]float64{}
	for k, name := range names {
		var total metric.Tally
		for _, part := range parts {
			total.Merge(&part.Tallies[k])
		}
		values[name] = total.Value(name)
	}
	return values
}

// sweepOf returns the sweep over a set, which fetches its rows from the working members.
func sweepOf(g *group.Group, m matrices, spec *modelspec.Spec, set measuredSet, metrics []string) metric.Sweep {
	p := m.data.plan
	var members []*group.Member
	for _, i := range p.inRowOrder() {
		members = append(members, p.working[i])
	}
	return metric.Sweep{
		Metrics: metrics, Params: spec.InEffect(), Streams: len(members),
		Rows: set.rows, Targets: len(p.job.Job.Labels), Outputs: spec.Outputs(),
		Fetch: func(output int, start bool, wanted []int) ([]metric.Scored, error) {
			replies, err := group.Ask(g, members, protocol.Sorted, func(i int) protocol.SortedRequest {
				return protocol.SortedRequest{Start: start, Set: set.place, Output: output, Rows: wanted[i]}
			})
			parts := make([]metric.Scored, len(replies))
			for i, reply := range replies {
				parts[i] = metric.Scored{Scores: reply.Scores, Labels: reply.Labels, Weights: reply.Weights}
			}
			return parts, err
		},
	}
}
