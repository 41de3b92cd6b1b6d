package worker

import (
	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/objective"
)

// evaluator measures a fit's model on this worker's rows of one validation set.
type evaluator struct {
	*fit
	set      *matrix
	measures []metric.Measure
	// custom has the program's metrics, and truth what they get to see of the rows.
	custom map[string]Metric
	truth  Truth
	// predictions has those of the latest round, and sorter hands them out in order.
	predictions []float32
	sorter      metric.Sorter
}

// newEvaluator prepares the fit's metrics. That may be a collective.
func newEvaluator(f *fit, set *matrix, custom map[string]Metric) (*evaluator, error) {
	e := &evaluator{fit: f, set: set, custom: custom}
	for _, name := range f.request.Tallied {
		measure, err := metric.MeasureOf(name, f.request.Params, set.rows)
		if err != nil {
			return nil, err
		}
		e.measures = append(e.measures, measure)
	}
	if len(f.request.CustomMetrics) > 0 {
		e.truth = truthOf(set.rows, f.outputs)
	}
	return e, nil
}

// evaluate measures the latest round. A worker without rows takes part too, since a metric may be a collective.
func (e *evaluator) evaluate() (result protocol.Evaluation, err error) {
	hasRows := e.set.rows.Count > 0
	if hasRows {
		if err := e.predict(); err != nil {
			return result, err
		}
	}
	for _, measure := range e.measures {
		result.Tallies = append(result.Tallies, measure(e.predictions, e.outputs))
	}
	if hasRows && len(e.request.CustomMetrics) > 0 {
		err = e.measureCustom(&result)
	}
	return result, err
}

// predict brings the predictions up to date.
func (e *evaluator) predict() (err error) {
	name := e.request.Params.Objective()
	if !objective.Known(name) {
		e.predictions, err = e.booster.PredictMatrix(e.set.Matrix, cgo.Value)
		return err
	}
	link := objective.LinkOf(name)
	return e.booster.ReadMargins(e.set.Matrix, false, func(margins []float32) error {
		e.predictions = append(e.predictions[:0], margins...)
		e.set.rows.Team.Spans(e.set.rows.Count, func(from, to int) {
			link(e.predictions[from*e.outputs:to*e.outputs], e.outputs)
		})
		return nil
	})
}

// sorted returns the next validation rows in the order of their scores.
func (w *worker) sorted(request protocol.SortedRequest) (protocol.SortedReply, error) {
	e := w.fit.evaluators[request.Set]
	if request.Start {
		e.sorter.Start(e.predictions, e.set.rows, request.Output, e.outputs)
	}
	next := e.sorter.Next(request.Rows)
	return protocol.SortedReply{Scores: next.Scores, Labels: next.Labels, Weights: next.Weights}, nil
}
