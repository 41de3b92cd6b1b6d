package objective

import (
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/sorting"
	"github.com/xgbrun/xgbrun/internal/train/exact"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/portable"
)

// quantileError replaces the jump in the slope of the pinball loss by a hyperbolic tangent. It has an output for each alpha.
func quantileError(p params.Values, r *Rows) (Gradient, error) {
	// width is that of the tangent, as a part of the residuals' scale.
	const width, leastRatio = 0.04, 3e-4
	alphas := p.Floats("quantile_alpha")
	return smoothed(r, slices.Repeat(r.Labels, len(alphas)), func(output int, residual, scale float64) (grad, hess float64) {
		if scale <= 0 {
			return 0, 0
		}
		x := residual / (width * scale)
		tangent, ratio := portable.Tanh(x), 1.0
		if x != 0 {
			ratio = max(tangent/x, leastRatio)
		}
		return scale / 2 * (tangent + 1 - float64(2*alphas[output])), ratio / (2 * width)
	}), nil
}

// sortQuantiles keeps the predicted quantiles from crossing.
func sortQuantiles(values []float32, outputs int) {
	for row := range slices.Chunk(values, outputs) {
		slices.Sort(row)
	}
}

// labelQuantiles returns those of the labels of all workers. As in libxgboost, it interpolates
// between neighbours only if there are no weights.
func labelQuantiles(p params.Values, r *Rows) (quantiles []float64) {
	total := r.totals(1, func(row int, sums []exact.Sum) { sums[0].Add(r.Weight(row)) })[0]
	for _, alpha := range p.Floats("quantile_alpha") {
		if r.Weights != nil {
			quantiles = append(quantiles, r.labelAtWeight(float64(float32(total*alpha))))
			continue
		}
		place := min(max(float64(alpha*(total+1)), 1), total)
		whole := math.Floor(place)
		low, high := r.labelAtWeight(whole), r.labelAtWeight(min(whole+1, total))
		quantiles = append(quantiles, low+float64((place-whole)*(high-low)))
	}
	return quantiles
}

// labelAtWeight returns the lowest label at which the weight of all labels up to it reaches target.
// It finds the label's sorting.FloatKey one byte at a time, from the highest, so no labels are sent or sorted.
func (r *Rows) labelAtWeight(target float64) float64 {
	var key uint32
	for shift := 24; shift >= 0; shift -= 8 {
		// Among the labels that start with the bytes found so far, weigh each value of the next byte.
		weights := r.totals(256, func(row int, sums []exact.Sum) {
			if k := sorting.FloatKey(r.Labels[0][row]); uint64(k^key)>>(shift+8) == 0 {
				sums[k>>shift&0xff].Add(r.Weight(row))
			}
		})
		chosen := max(slices.IndexFunc(weights, func(w float64) bool { return w > 0 }), 0)
		for next := chosen + 1; next < len(weights) && weights[chosen] < target; next++ {
			if weights[next] > 0 {
				target -= weights[chosen]
				chosen = next
			}
		}
		key |= uint32(chosen) << shift
	}
	return float64(sorting.FloatOfKey(key))
}
