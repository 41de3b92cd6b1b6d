package tasks

import (
	"maps"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// callback lets the caller's job.Hooks steer a fit.
type callback struct {
	driver        Driver
	initialRounds int
	// sets names the measured sets, in the order that a job.Round has them in.
	sets []string
}

func newCallback(driver Driver, m matrices) callback {
	j := m.data.plan.job.Job
	c := callback{driver: driver, initialRounds: m.data.specs[0].InitialRounds()}
	if j.TrainMetrics {
		c.sets = append(c.sets, job.TrainSet)
	}
	for _, valid := range j.Valid {
		c.sets = append(c.sets, valid.Name)
	}
	return c
}

// replay consults the caller before the first round, and after each that a fit has from its checkpoint.
// It returns the fit with those decisions made, which may have stopped it earlier.
func (c callback) replay(resumed fit) (fit, error) {
	f := resumed.withoutRounds()
	for {
		if err := c.consult(&f); err != nil {
			return f, err
		}
		if f.over() || len(f.history) == len(resumed.history) {
			return f, nil
		}
		f.record(resumed.history[len(f.history)])
	}
}

// consult shows the caller the latest round of a fit, which the driver must have, and applies the decision.
func (c callback) consult(f *fit) error {
	question := protocol.AskDecision{Number: len(f.history), InitialRounds: c.initialRounds, Last: f.over()}
	if question.Number > 0 {
		question.Metrics = c.inOrder(f.history[question.Number-1], f.metricNames)
	}
	answer, err := c.driver.Ask(question)
	if err != nil {
		return err
	}
	if answer.Stop && question.Number == 0 {
		return fault.Failed("the callback has stopped the job before its first round, so there is no model")
	}
	if answer.Stop {
		f.limit = question.Number
	}
	if f.changes == nil {
		f.changes = map[string]string{}
	}
	maps.Copy(f.changes, answer.Params)
	return nil
}

func (c callback) inOrder(metrics job.Metrics, names []string) (sets []job.SetMetrics) {
	for _, set := range c.sets {
		ordered := job.SetMetrics{Set: set}
		for _, name := range names {
			ordered.Values = append(ordered.Values, job.MetricValue{Name: name, Value: metrics[set][name]})
		}
		sets = append(sets, ordered)
	}
	return sets
}
