package tasks

import (
	"fmt"
	"maps"

	"github.com/dustin/go-humanize"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/job"
)

// Metric is the coordinator's part of a custom metric.
type Metric struct {
	// Value gives the metric from the totals of the workers' sums.
	Value func(totals []float64) (float64, error)
	// Maximize is nil if that follows from the name.
	Maximize *bool
	// whole, if set, takes the place of sums and Value.
	whole func(protocol.ScoredRows) ([]job.MetricValue, error)
}

// requireCustomCode checks that all workers have the Go code that a job names. That of a hook is the driver's.
func requireCustomCode(g *group.Group, task protocol.Train) error {
	for _, name := range task.Job.CustomMetrics {
		if name == task.Hooks.Metric.Name {
			continue
		}
		if err := g.RequireCode("metric", name); err != nil {
			return err
		}
	}
	if task.Job.CustomObjective != "" && !task.Hooks.Objective {
		return g.RequireCode("objective", task.Job.CustomObjective)
	}
	return nil
}

// withHookMetric returns the program's metrics, and that of the hooks if there is one.
// Unless it keepsNames, a metric of the whole set gives only its last value, under the name that the job knows it by.
func withHookMetric(g *group.Group, own map[string]Metric, hook protocol.HookMetric, driver Driver, keepsNames bool) map[string]Metric {
	if hook.Name == "" {
		return own
	}
	m := Metric{Value: func(totals []float64) (float64, error) {
		answer, err := driver.Ask(protocol.AskValue{Totals: totals})
		if err != nil {
			return 0, err
		}
		return answer.Values[0].Value, nil
	}}
	if hook.Maximize || hook.Minimize {
		m.Maximize = &hook.Maximize
	}
	if hook.Whole {
		m.whole = func(rows protocol.ScoredRows) ([]job.MetricValue, error) {
			warnOfGathering(g, hook.Name, rows)
			answer, err := driver.Ask(protocol.AskWhole{Rows: rows})
			if err != nil || keepsNames {
				return answer.Values, err
			}
			last := answer.Values[len(answer.Values)-1]
			if m.Maximize == nil && metric.HigherIsBetter(last.Name) != metric.HigherIsBetter(hook.Name) {
				return nil, fault.Input("the names of the metric %q and of its value %q disagree on whether higher is better; "+
					"set maximize", hook.Name, last.Name)
			}
			return []job.MetricValue{{Name: hook.Name, Value: last.Value}}, nil
		}
	}
	all := map[string]Metric{}
	maps.Copy(all, own)
	all[hook.Name] = m
	return all
}

// warnOfGathering says what a metric of the whole set costs: in a note, or in a warning if it is much. The driver shows each once.
func warnOfGathering(g *group.Group, name string, rows protocol.ScoredRows) {
	const much = 64 << 20
	count := len(rows.Scores) / rows.Outputs
	size := 4 * (len(rows.Scores) + count*len(rows.Labels) + len(rows.Lower) + len(rows.Upper) + len(rows.Weights))
	tell := g.Notef
	if size > much {
		tell = g.Warnf
	}
	tell("the metric %q is not made of sums, so every round sends the scores and labels of %d rows (%s) to one process",
		name, count, humanize.IBytes(uint64(size)))
}

// measure returns the values on one set of the job's k-th custom metric. The parts are in the order of their rows.
func (m Metric) measure(name string, k int, parts []protocol.Evaluation) ([]job.MetricValue, error) {
	if m.whole == nil {
		value, err := customMetric(name, m, k, parts)
		return []job.MetricValue{{Name: name, Value: value}}, err
	}
	var rows protocol.ScoredRows
	for _, part := range parts {
		rows.Append(part.Rows)
	}
	return m.whole(rows)
}

// customMetric is measure for a metric that is made of sums.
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
