package objective

import (
	"math"

	"github.com/xgbrun/xgbrun/internal/train/exact"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

// absoluteError rounds the corner of the loss off, over a width that shrinks with the residuals.
func absoluteError(_ params.Values, r *Rows) (Gradient, error) {
	return smoothed(r, r.Labels, func(_ int, residual, scale float64) (grad, hess float64) {
		curvature := absoluteCurvature(residual, scale)
		return residual * curvature, curvature
	}), nil
}

func absoluteCurvature(residual, scale float64) float64 {
	if length := hypot(scale, residual); length > 0 {
		return scale / length
	}
	return 1
}

// smoothed makes the gradient of a loss that depends on a residual, and on the scale of all residuals of its output.
// labels has the column that each output is fitted to.
func smoothed(r *Rows, labels [][]float32, loss func(output int, residual, scale float64) (grad, hess float64)) Gradient {
	outputs := len(labels)
	return func(margins, grad, hess []float32, _ rowhash.Random) {
		residual := func(row, output int) float64 { return float64(margins[row*outputs+output] - labels[output][row]) }
		scales := r.residualScales(outputs, residual)
		r.Team.Spans(r.Count, func(from, to int) {
			for row := from; row < to; row++ {
				weight := float64(r.Weight(row))
				for output, scale := range scales {
					g, h := loss(output, residual(row, output), scale)
					grad[row*outputs+output], hess[row*outputs+output] = float32(g*weight), float32(h*weight)
				}
			}
		})
	}
}

// residualScales returns a typical size for the residuals of each output, on which outliers have little effect:
// the square of the mean of their square roots. It is a collective.
func (r *Rows) residualScales(outputs int, residual func(row, output int) float64) []float64 {
	totals := r.totals(outputs+1, func(row int, sums []exact.Sum) {
		weight := r.Weight(row)
		for output := range outputs {
			sums[output].Add(weight * float32(math.Sqrt(math.Abs(residual(row, output)))))
		}
		sums[outputs].Add(weight)
	})
	scales := make([]float64, outputs)
	if weight := totals[outputs]; weight > 0 {
		for output := range scales {
			root := totals[output] / weight
			scales[output] = float64(float32(root * root))
		}
	}
	return scales
}

// smoothedMedians takes one step of reweighted least squares from the mean of each target.
func smoothedMedians(p params.Values, r *Rows) []float64 {
	scores := labelMeans(p, r)
	scales := r.residualScales(len(scores), func(row, target int) float64 { return scores[target] - float64(r.Labels[target][row]) })
	for target, mean := range scores {
		scores[target] = r.mean(r.Labels[target], func(label float64) float64 { return absoluteCurvature(mean-label, scales[target]) })
	}
	return scores
}
