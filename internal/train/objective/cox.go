package objective

import (
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/portable"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

// cox is the partial likelihood of proportional hazards, with Breslow's rule for events at the same time.
// As in libxgboost, a weight scales its row's derivatives, and has no part in the risk sets.
func cox(_ params.Values, r *Rows) (Gradient, error) {
	timeline, err := NewTimeline(r)
	if err != nil {
		return nil, err
	}
	hazards := make([]float64, r.Count)
	return func(margins, grad, hess []float32, _ rowhash.Random) {
		r.Team.Spans(r.Count, func(from, to int) {
			for row := from; row < to; row++ {
				hazards[row] = portable.Exp(float64(margins[row]))
			}
		})
		// For a row that lasts through the first k times, inverses[k] and squares[k]
		// add up 1/risk and 1/risk² over all events at those times.
		risks := timeline.Risks(hazards)
		inverses, squares := make([]float64, len(risks)+1), make([]float64, len(risks)+1)
		for k, risk := range risks {
			events := float64(timeline.events[k])
			inverses[k+1] = inverses[k] + events/risk
			squares[k+1] = squares[k] + events/risk/risk
		}
		r.Team.Spans(r.Count, func(from, to int) {
			for row := from; row < to; row++ {
				hazard, k, weight := hazards[row], timeline.Reached(row), float64(r.Weight(row))
				expected := float64(hazard * inverses[k]) // the number of events that the model expects of this row
				excess := expected
				if r.Labels[0][row] > 0 {
					excess--
				}
				grad[row], hess[row] = float32(excess*weight), float32((expected-float64(hazard*hazard*squares[k]))*weight)
			}
		})
	}, nil
}
