package objective

import (
	"math"

	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/portable"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

// acceleratedFailure models the logarithm of a time, which is known to lie between two bounds, as the margin plus noise.
func acceleratedFailure(p params.Values, r *Rows) (Gradient, error) {
	noise := NoiseOf(p)
	return func(margins, grad, hess []float32, _ rowhash.Random) {
		r.Team.Spans(r.Count, func(from, to int) {
			for row := from; row < to; row++ {
				g, h := noise.derivatives(float64(margins[row]), float64(r.Lower[row]), float64(r.Upper[row]))
				grad[row], hess[row] = float32(g)*r.Weight(row), float32(h)*r.Weight(row)
			}
		})
	}, nil
}

// aftLimit bounds the size of both derivatives.
const aftLimit = 15

// Noise is the distribution of the logarithm of a time around its margin.
type Noise struct {
	distribution
	scale float64
	// tooLow and tooHigh are the derivatives for a margin so far from the time that the formulas divide by 0.
	tooLow, tooHigh struct{ grad, hess float64 }
}

// NoiseOf returns the noise that the parameters name.
func NoiseOf(p params.Values) Noise {
	n := Noise{scale: float64(float32(p.Float("aft_loss_distribution_scale", 1)))}
	switch p.ByName["aft_loss_distribution"] {
	case "logistic":
		n.distribution = logisticDistribution{}
		n.tooLow.grad, n.tooHigh.grad = -1/n.scale, 1/n.scale
	case "extreme":
		n.distribution = extremeDistribution{}
		n.tooLow.grad, n.tooHigh.grad = -aftLimit, 1/n.scale
		n.tooLow.hess = aftLimit
	default:
		n.distribution = normalDistribution{}
		n.tooLow.grad, n.tooHigh.grad = -aftLimit, aftLimit
		n.tooLow.hess = 1 / (n.scale * n.scale)
		n.tooHigh.hess = n.tooLow.hess
	}
	return n
}

// standardize returns how many scales a time lies above the margin.
func (n Noise) standardize(margin, time float64) float64 {
	return (portable.Log(time) - margin) / n.scale
}

// likelihood returns the chance of a time between the bounds, or its density if they are equal,
// and the first two derivatives of that by the standardized time.
func (n Noise) likelihood(margin, lower, upper float64) (value, slope, bend float64) {
	if lower == upper {
		return n.density(n.standardize(margin, lower))
	}
	value = 1
	if !math.IsInf(upper, 1) {
		z := n.standardize(margin, upper)
		value = n.below(z)
		slope, bend, _ = n.density(z)
	}
	if lower > 0 {
		z := n.standardize(margin, lower)
		density, densitySlope, _ := n.density(z)
		value -= n.below(z)
		slope -= density
		bend -= densitySlope
	}
	return value, slope, bend
}

// Loss returns the negative log-likelihood of a time between the bounds.
func (n Noise) Loss(margin, lower, upper float64) float64 {
	const leastLikelihood = 1e-12
	value, _, _ := n.likelihood(margin, lower, upper)
	if lower == upper {
		value /= n.scale * lower
	}
	if !(value > leastLikelihood) { // That includes NaN, for a time of 0.
		value = leastLikelihood
	}
	return -portable.Log(value)
}

// derivatives returns those of Loss by the margin.
func (n Noise) derivatives(margin, lower, upper float64) (grad, hess float64) {
	value, slope, bend := n.likelihood(margin, lower, upper)
	scaled := n.scale * value
	grad = slope / scaled
	hess = (float64(slope*slope) - float64(value*bend)) / (scaled * scaled)
	if !isFinite(grad) || !isFinite(hess) {
		limit := n.tooHigh
		if n.standardize(margin, lower) > 0 {
			limit = n.tooLow
		}
		if !isFinite(grad) {
			grad = limit.grad
		}
		if !isFinite(hess) {
			hess = limit.hess
		}
	}
	return min(max(grad, -aftLimit), aftLimit), min(max(hess, leastHessian), aftLimit)
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
