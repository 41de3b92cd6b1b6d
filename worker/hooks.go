package worker

import (
	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/gradient"
	"github.com/xgbrun/xgbrun/internal/train/objective"
)

// This file has the worker's part in the hooks, which run in its driver's process or beyond.

// scoredRows returns what a hook gets to see of some rows.
func scoredRows(rows *objective.Rows, scores []float32, outputs int) protocol.ScoredRows {
	scored := protocol.ScoredRows{
		Scores: scores, Outputs: outputs, Lower: rows.Lower, Upper: rows.Upper, Weights: rows.Weights, Queries: rows.Queries,
	}
	for _, column := range rows.Labels {
		scored.Labels = append(scored.Labels, column)
	}
	return scored
}

// askGradients has the objective of the hooks fill in the pairs.
func (f *fit) askGradients(margins []float32, pairs gradient.Pairs) error {
	rounds, err := f.booster.Rounds()
	if err != nil {
		return err
	}
	answer, err := f.ask(protocol.AskGradients{Round: rounds - f.request.InitialRounds, Rows: scoredRows(f.fitted, margins, f.outputs)})
	copy(pairs.Grad, answer.Grad)
	copy(pairs.Hess, answer.Hess)
	return err
}

// measureForHook returns this worker's sums for the metric of the hooks, or its rows if that metric needs all of them.
func (e *evaluator) measureForHook(predictions []float32) (sums []float64, rows protocol.ScoredRows, err error) {
	hook, scores := e.request.Hooks.Metric, predictions
	if hook.Margins {
		if scores, err = e.booster.PredictMatrix(e.set.Matrix, cgo.Margin); err != nil {
			return nil, rows, err
		}
	}
	rows = scoredRows(e.set.rows, scores, len(scores)/e.set.rows.Count)
	if hook.Whole {
		return nil, rows, nil
	}
	answer, err := e.ask(protocol.AskSums{Rows: rows})
	return answer.Sums, protocol.ScoredRows{}, err
}
