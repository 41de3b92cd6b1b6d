package objective

import (
	"math"

	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/portable"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

// derivatives fills in those of a loss that depends on one margin and one label alone, before any weight.
// grad starts out as a copy of the margins.
type derivatives func(labels, grad, hess []float32)

// pointwise makes an objective of such a loss. It has an output for each column of labels.
func pointwise(lossFor func(params.Values) derivatives) func(params.Values, *Rows) (Gradient, error) {
	return func(p params.Values, r *Rows) (Gradient, error) {
		loss, positiveScale := lossFor(p), positiveScale(p)
		labels, outputs := interleave(r.Labels), len(r.Labels)
		return func(margins, grad, hess []float32, _ rowhash.Random) {
			r.Team.Spans(r.Count, func(from, to int) {
				first, end := from*outputs, to*outputs
				copy(grad[first:], margins[first:end])
				loss(labels[first:end], grad[first:end], hess[first:end])
				if r.Weights == nil && positiveScale == 1 {
					return
				}
				for row := from; row < to; row++ {
					for i := row * outputs; i < (row+1)*outputs; i++ {
						weight := r.Weight(row)
						if positiveScale != 1 && labels[i] == 1 {
							weight *= positiveScale
						}
						grad[i] *= weight
						hess[i] *= weight
					}
				}
			})
		}, nil
	}
}

// interleave returns the values of the columns row after row.
func interleave(columns [][]float32) []float32 {
	if len(columns) == 1 {
		return columns[0]
	}
	values := make([]float32, len(columns)*len(columns[0]))
	for c, column := range columns {
		for row, value := range column {
			values[row*len(columns)+c] = value
		}
	}
	return values
}

// leastHessian keeps a row from having no curvature at all.
const leastHessian = 1e-16

func squaredError(params.Values) derivatives {
	return func(labels, grad, hess []float32) {
		for i, margin := range grad {
			grad[i], hess[i] = margin-labels[i], 1
		}
	}
}

func logistic(params.Values) derivatives {
	return func(labels, grad, hess []float32) {
		portable.ExpEach(grad, -1)
		for i, oddsAgainst := range grad {
			probability := 1 / (oddsAgainst + 1)
			grad[i], hess[i] = probability-labels[i], atLeast(probability*(1-probability), leastHessian)
		}
	}
}

func gamma(params.Values) derivatives {
	return func(labels, grad, hess []float32) {
		portable.ExpEach(grad, 1)
		for i, mean := range grad {
			ratio := labels[i] / mean
			grad[i], hess[i] = 1-ratio, ratio
		}
	}
}

// poisson overstates the curvature by max_delta_step, which shortens the steps.
func poisson(p params.Values) derivatives {
	damping := float32(p.Float("max_delta_step", 0.7))
	return func(labels, grad, hess []float32) {
		for i, margin := range grad {
			hess[i] = margin + damping
		}
		portable.ExpEach(grad, 1)
		portable.ExpEach(hess, 1)
		for i, label := range labels {
			grad[i] -= label
		}
	}
}

func tweedie(p params.Values) derivatives {
	power := float32(p.Float("tweedie_variance_power", 1.5))
	return func(labels, grad, hess []float32) {
		copy(hess, grad)
		portable.ExpEach(grad, 1-power)
		portable.ExpEach(hess, 2-power)
		for i, label := range labels {
			falling, rising := grad[i], hess[i]
			grad[i], hess[i] = rising-float32(label*falling), float32((2-power)*rising)-float32(label*(1-power)*falling)
		}
	}
}

func squaredLogError(params.Values) derivatives {
	const lowestMargin, leastCurvature = -1 + 1e-6, 1e-6
	return func(labels, grad, hess []float32) {
		for i, margin := range grad {
			prediction := float64(atLeast(margin, lowestMargin))
			excess, shifted := portable.Log1p(prediction)-portable.Log1p(float64(labels[i])), prediction+1
			grad[i], hess[i] = float32(excess/shifted), atLeast(float32((1-excess)/(shifted*shifted)), leastCurvature)
		}
	}
}

func pseudoHuber(p params.Values) derivatives {
	slope := float64(float32(p.Float("huber_slope", 1)))
	return func(labels, grad, hess []float32) {
		for i, margin := range grad {
			residual := float64(margin - labels[i])
			stretch := hypot(1, residual/slope)
			grad[i], hess[i] = float32(residual/stretch), float32(1/(stretch*stretch*stretch))
		}
	}
}

func hinge(params.Values) derivatives {
	return func(labels, grad, hess []float32) {
		for i, margin := range grad {
			grad[i], hess[i] = 0, 0
			if side := float32(2*labels[i]) - 1; margin*side < 1 {
				grad[i], hess[i] = -side, 1
			}
		}
	}
}

func hypot(a, b float64) float64 { return math.Sqrt(float64(a*a) + float64(b*b)) }
