package worker

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/coordinator"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
)

// Truth is what is known of one worker's rows. Do not change it.
type Truth struct {
	// Labels has a column for each label, or the lower and the upper bound of
	// survival times. A text label has the numbers of its classes, in sorted order.
	Labels [][]float32
	// Weights has one for each row: 1, if the job names no column for them.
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

// Metric is computed in two steps, so that it is exact however uneven the shares are.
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

func (c Config) combiners() map[string]coordinator.Metric {
	combiners := map[string]coordinator.Metric{}
	for name, m := range c.Metrics {
		combiners[name] = coordinator.Metric{Maximize: m.Maximize, Value: func(totals []float64) (value float64, err error) {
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
		}}
	}
	return combiners
}

// runCustom words the failure of the program's own code. A crash would count as a loss, and be retried.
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
		if frame, more := frames.Next(); !more || !strings.Contains(frame.Function, "runtime") {
			return fmt.Sprintf("%s:%d", frame.File, frame.Line)
		}
	}
}

func (s *set) copyTruth() Truth {
	truth := Truth{Weights: slices.Clone(s.weights()), Queries: s.Groups}
	for _, column := range slices.Concat(s.field(cgo.Label), s.field(cgo.LabelLower), s.field(cgo.LabelUpper)) {
		truth.Labels = append(truth.Labels, slices.Clone(column))
	}
	if truth.Weights == nil {
		truth.Weights = slices.Repeat([]float32{1}, s.Spool.Rows())
	}
	return truth
}

func (t *trainer) update(iteration int, objective string) error {
	train := t.sets[0]
	if objective == "" {
		return t.booster.Update(iteration, train.matrix)
	}
	train.truth.Outputs = t.model.Outputs
	return t.booster.UpdateWith(iteration, train.matrix, t.model.Outputs, func(margins, grad, hess []float32) error {
		if err := runCustom("objective", objective, func() error { return t.config.Objectives[objective](margins, train.truth, grad, hess) }); err != nil {
			return err
		}
		for i := range grad { // The library would grow trees of NaN, or none, without a word.
			if g, h := float64(grad[i]), float64(hess[i]); math.IsNaN(g+h) || math.IsInf(g+h, 0) || h < 0 {
				return fault.Failed("the objective %q gave grad %v and hess %v at the margin %v; both must be finite, and hess not negative", objective, g, h, margins[i])
			}
		}
		return nil
	})
}

func (t *trainer) measure(s *set, metrics []string) ([][]float64, error) {
	predictions, err := t.scores(s.matrix)
	sums := make([][]float64, len(metrics))
	s.truth.Outputs = len(predictions) / s.rows
	for i := 0; err == nil && i < len(metrics); i++ {
		err = runCustom("metric", metrics[i], func() (err error) {
			sums[i], err = t.config.Metrics[metrics[i]].Sums(predictions, s.truth)
			return err
		})
	}
	return sums, err
}
