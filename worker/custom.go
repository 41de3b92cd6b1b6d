package worker

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/coordinator/tasks"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/gradient"
	"github.com/xgbrun/xgbrun/internal/train/objective"
)

// Truth is what is known of one worker's rows. Do not change it.
type Truth struct {
	// Labels has a column for each label, or the lower and the upper bound of
	// survival times. A text label has the numbers of its classes, in sorted order.
	Labels [][]float32
	// Weights has one for each row: 1, if the job names no column for them.
	// For an objective they include the job's ClassWeight, and for a metric they do not.
	Weights []float32
	// Queries gives the number of rows in each query of a ranking job. Those rows are adjacent.
	Queries []uint32
	// Outputs is the number of margins or predictions for each row. They come row after row.
	Outputs int
}

// Objective fills in the first and second derivative of a loss at each margin,
// weights included. For the model not to depend on the split, a row's values must
// follow from that row, or its query, alone.
type Objective func(margins []float32, truth Truth, grad, hess []float32) error

// Metric is computed in two steps, so that it is that of the whole set however uneven the shares are.
type Metric struct {
	// Sums reduces one worker's predictions to numbers that can be added to those
	// of the others: a total and a weight, say, or the bins of a histogram. It must
	// always give equally many. It is not called on a worker without rows.
	Sums func(predictions []float32, truth Truth) ([]float64, error)
	// Value gives the metric from the totals. The default divides the first by the second.
	Value func(totals []float64) float64
	// Maximize tells early stopping that higher is better.
	Maximize bool
}

// provides lists the program's Go code, for the coordinator to check that every worker has what a job names.
func (c Config) provides() (names []string) {
	for name := range c.Functions {
		names = append(names, protocol.Provision("function", name))
	}
	for name := range c.Objectives {
		names = append(names, protocol.Provision("objective", name))
	}
	for name := range c.Metrics {
		names = append(names, protocol.Provision("metric", name))
	}
	slices.Sort(names)
	return names
}

// combiners returns the coordinator's part of each metric.
func (c Config) combiners() map[string]tasks.Metric {
	combiners := map[string]tasks.Metric{}
	for name, m := range c.Metrics {
		combiners[name] = tasks.Metric{
			Maximize: &m.Maximize,
			Value:    func(totals []float64) (float64, error) { return m.valueOf(name, totals) },
		}
	}
	return combiners
}

// valueOf returns the metric, given the totals of all workers' sums.
func (m Metric) valueOf(name string, totals []float64) (value float64, err error) {
	err = runCustom("metric", name, func() error {
		switch {
		case m.Value != nil:
			value = m.Value(totals)
		case len(totals) == 2:
			value = totals[0] / totals[1]
		default:
			return fmt.Errorf("without a Value it needs 2 sums, not %d", len(totals))
		}
		return nil
	})
	return value, err
}

// runCustom runs the program's own code, and names it in any error.
// It turns a panic into an error too, because a crashed worker would count as lost, and the job be tried again.
func runCustom(kind, name string, run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the %s panicked at %s: %v", protocol.Provision(kind, name), panicSite(), cause)
		}
	}()
	if err := run(); err != nil {
		return fmt.Errorf("the %s failed: %w", protocol.Provision(kind, name), err)
	}
	return nil
}

// panicSite returns the line that panicked, when a deferred function calls it.
func panicSite() string {
	stack := make([]uintptr, 16)
	frames := runtime.CallersFrames(stack[:runtime.Callers(3, stack)])
	for {
		frame, more := frames.Next()
		if !more || !strings.Contains(frame.Function, "runtime") {
			return fmt.Sprintf("%s:%d", frame.File, frame.Line)
		}
	}
}

// truthOf returns what custom code gets to see of some rows.
func truthOf(rows *objective.Rows, outputs int) Truth {
	truth := Truth{Labels: rows.Labels, Weights: rows.Weights, Queries: rows.Queries, Outputs: outputs}
	if truth.Labels == nil {
		truth.Labels = [][]float32{rows.Lower, rows.Upper}
	}
	if truth.Weights == nil {
		truth.Weights = slices.Repeat([]float32{1}, rows.Count)
	}
	return truth
}

// derive has a custom objective fill in the pairs, which it gets as zeros. The margins that it gets are its own to keep.
func (o Objective) derive(name string, margins []float32, truth Truth, pairs gradient.Pairs) error {
	clear(pairs.Grad)
	clear(pairs.Hess)
	return runCustom("objective", name, func() error { return o(slices.Clone(margins), truth, pairs.Grad, pairs.Hess) })
}

// checkGradients refuses gradients from which the library would silently grow trees of NaN, or no trees. Objectives that
// are written for XGBoost, such as the focal loss, have a negative hess for some rows, so a hook mayCurveDown.
func checkGradients(name string, margins []float32, pairs gradient.Pairs, mayCurveDown bool) error {
	for i := range pairs.Grad {
		g, h := float64(pairs.Grad[i]), float64(pairs.Hess[i])
		var rule string
		switch {
		case math.IsNaN(g+h) || math.IsInf(g+h, 0):
			rule = "both must be finite"
		case h < 0 && !mayCurveDown:
			rule = "both must be finite, and hess not negative"
		default:
			continue
		}
		return fault.Failed("the objective %q gave grad %v and hess %v at the margin %v; %s", name, g, h, margins[i], rule)
	}
	return nil
}

// measureCustom adds this worker's part in each of the job's custom metrics to a result.
func (e *evaluator) measureCustom(result *protocol.Evaluation) (err error) {
	predictions := slices.Clone(e.predictions)
	if e.request.Params.Objective() == "survival:aft" { // Custom metrics get the times, and the built-in ones their logarithms.
		if predictions, err = e.booster.PredictMatrix(e.set.Matrix, cgo.Value); err != nil {
			return err
		}
	}
	result.Sums = make([][]float64, len(e.request.CustomMetrics))
	for i, name := range e.request.CustomMetrics {
		if name == e.request.Hooks.Metric.Name {
			result.Sums[i], result.Rows, err = e.measureForHook(predictions)
		} else {
			err = runCustom("metric", name, func() (err error) {
				result.Sums[i], err = e.custom[name].Sums(predictions, e.truth)
				return err
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
