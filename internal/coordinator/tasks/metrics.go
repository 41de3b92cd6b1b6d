package tasks

import (
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/job"
)

// combineMetrics returns the metrics of a round, from the replies of the working members.
func combineMetrics(m matrices, spec *modelspec.Spec, custom map[string]Metric, replies []protocol.BoostReply) (job.Metrics, error) {
	j := m.data.plan.job.Job
	metrics := job.Metrics{}
	for v, set := range j.Valid {
		parts := make([]protocol.Evaluation, len(replies))
		for i, reply := range replies {
			parts[i] = reply.Sets[v]
		}
		values, err := libraryMetrics(m.data.plan.working, parts)
		if err != nil {
			return nil, err
		}
		if m.areas != nil {
			m.areas[v].LinearGain = !spec.Params.Bool("ndcg_exp_gain", true)
			addAreas(values, &m.areas[v], spec.Areas(), parts)
		}
		for k, name := range j.CustomMetrics {
			if values[name], err = customMetric(name, custom[name], k, parts); err != nil {
				return nil, err
			}
		}
		metrics[set.Name] = values
	}
	return metrics, nil
}

// libraryMetrics returns those that libxgboost has computed, which must be the same on all ranks.
func libraryMetrics(working []*group.Member, parts []protocol.Evaluation) (map[string]float64, error) {
	for i, part := range parts {
		if !slices.EqualFunc(part.Metrics, parts[0].Metrics, sameMetric) {
			return nil, diverged(working[0], working[i], "metrics")
		}
	}
	values := map[string]float64{}
	for _, m := range parts[0].Metrics {
		values[m.Name] = m.Value
	}
	return values, nil
}

func sameMetric(a, b protocol.Metric) bool {
	return a == b || (math.IsNaN(a.Value) && math.IsNaN(b.Value))
}

// addAreas computes the wanted areas under curves from the scores of all ranks.
func addAreas(values map[string]float64, areas *metric.Areas, wanted []string, parts []protocol.Evaluation) {
	var scores []float32
	for _, part := range parts {
		scores = append(scores, part.Scores...)
	}
	computed := areas.Compute(scores, wanted)
	for _, name := range wanted {
		values[name] = computed[name]
	}
}
