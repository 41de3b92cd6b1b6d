package xgbrun

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// WithHooks has Train, CV or Tune call the caller's own objective, metric or callback.
func WithHooks(hooks job.Hooks) Option { return func(o *options) { o.hooks = hooks } }

func hasHooks(hooks job.Hooks) bool {
	return hooks.Objective != nil || hooks.Metric != nil || hooks.Callback != nil
}

// addHooks tells a task which hooks its driver has. To the workers, they are a custom objective and a custom metric.
func (r *run) addHooks(task *protocol.Train) error {
	objective, metric := r.hooks.Objective, r.hooks.Metric
	switch {
	case objective != nil && (objective.Name == "" || objective.Gradients == nil):
		return fault.Input("the objective of the hooks needs a Name and Gradients")
	case objective != nil && task.Job.CustomObjective != "":
		return fault.Input("give an objective in the hooks or as CustomObjective, not both")
	case metric != nil && (metric.Name == "" || slices.Contains(task.Job.CustomMetrics, metric.Name)):
		return fault.Input("the metric of the hooks needs a name of its own")
	case metric != nil && !hasOneForm(metric):
		return fault.Input("the metric %q needs either Sums and Value, or Whole", metric.Name)
	}
	r.Hooks = r.hooks
	task.Hooks.Callback = r.hooks.Callback != nil
	if objective != nil {
		task.Hooks.Objective = true
		task.Job.CustomObjective = objective.Name
	}
	if metric != nil {
		task.Hooks.Metric = protocol.HookMetricOf(metric)
		task.Job.CustomMetrics = append(slices.Clip(task.Job.CustomMetrics), metric.Name)
	}
	return nil
}

// addSearchHooks is addHooks for a job with many fits.
func (r *run) addSearchHooks(task *protocol.Train) error {
	if r.hooks.Callback != nil {
		return fault.Input("a callback follows a single model, so it does not apply to cross-validation or tuning")
	}
	return r.addHooks(task)
}

func hasOneForm(metric *job.MetricHook) bool {
	if metric.Whole != nil {
		return metric.Sums == nil && metric.Value == nil
	}
	return metric.Sums != nil && metric.Value != nil
}
