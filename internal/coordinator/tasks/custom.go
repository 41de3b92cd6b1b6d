package tasks

import (
	"fmt"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// Metric is the coordinator's part of a custom metric.
type Metric struct {
	// Value gives the metric from the totals of the workers' sums.
	Value    func(totals []float64) (float64, error)
	Maximize bool
}

// requireCustomCode checks that all workers have the Go code that a job names.
func requireCustomCode(g *group.Group, j job.Job) error {
	for _, name := range j.CustomMetrics {
		if err := g.RequireCode("metric", name); err != nil {
			return err
		}
	}
	if j.CustomObjective != "" {
		return g.RequireCode("objective", j.CustomObjective)
	}
	return nil
}

// customMetric returns the value on one set of the job's k-th custom metric.
func customMetric(name string, m Metric, k int, parts []protocol.Evaluation) (float64, error) {
	var totals []float64
	for _, part := range parts {
		if len(part.Sums) == 0 { // The worker has no rows of this set.
			continue
		}
		sums := part.Sums[k]
		if totals == nil {
			totals = make([]float64, len(sums))
		}
		if len(sums) != len(totals) {
			return 0, fmt.Errorf("the metric %q gave %d sums on one worker and %d on another", name, len(totals), len(sums))
		}
		for i, sum := range sums {
			totals[i] += sum
		}
	}
	return m.Value(totals)
}
