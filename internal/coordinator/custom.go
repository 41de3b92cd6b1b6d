package coordinator

import (
	"fmt"

	"github.com/xgbrun/xgbrun/internal/protocol"
)

func (t *training) checkCustom() error {
	for _, name := range t.task.Job.CustomMetrics {
		if err := t.require("metric", name); err != nil {
			return err
		}
	}
	if name := t.task.Job.CustomObjective; name != "" {
		return t.require("objective", name)
	}
	return nil
}

// combineCustom adds the custom metrics of one validation set to values.
func (t *training) combineCustom(values map[string]float64, rounds []protocol.Round, set int) (err error) {
	for k, name := range t.task.Job.CustomMetrics {
		var total []float64
		for _, round := range rounds {
			if len(round.Sums[set]) == 0 {
				continue
			}
			sums := round.Sums[set][k]
			if total == nil {
				total = make([]float64, len(sums))
			}
			if len(sums) != len(total) {
				return fmt.Errorf("the metric %q gave %d sums on one worker and %d on another", name, len(total), len(sums))
			}
			for i, v := range sums {
				total[i] += v
			}
		}
		if values[name], err = t.Metrics[name].Value(total); err != nil {
			return err
		}
	}
	return nil
}
