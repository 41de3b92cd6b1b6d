package objective

import (
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/portable"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

// expectileError has an output for each alpha. The first margin is the lowest expectile, and each other
// one gives the gap to the next, so a margin moves its own expectile and all that are above it.
func expectileError(p params.Values, r *Rows) (Gradient, error) {
	alphas := p.Floats("expectile_alpha")
	outputs := len(alphas)
	return func(margins, grad, hess []float32, _ rowhash.Random) {
		r.Team.Spans(r.Count, func(from, to int) {
			expectiles := make([]float32, outputs)
			for row := from; row < to; row++ {
				copy(expectiles, margins[row*outputs:])
				stackExpectiles(expectiles, outputs)
				weight := float64(r.Weight(row))
				var slope, curvature float64 // of the losses of this expectile and those above it
				for k := outputs - 1; k >= 0; k-- {
					residual := float64(expectiles[k] - r.Labels[0][row])
					factor := ExpectileFactor(alphas[k], residual)
					slope += float64(factor * residual)
					curvature += factor

					i, reach := row*outputs+k, 1.0 // reach is the derivative of the gap by its margin.
					if k > 0 {
						reach = float64(sigmoid(margins[i]))
					}
					grad[i], hess[i] = float32(reach*slope*weight), float32(reach*reach*curvature*weight)
				}
			}
		})
	}, nil
}

// ExpectileFactor returns what the square of a residual, which is the prediction less the label, counts for.
func ExpectileFactor(alpha, residual float64) float64 {
	if residual >= 0 {
		return 1 - alpha
	}
	return alpha
}

// stackExpectiles adds each gap, which is the softplus of its margin, to the expectile below it.
func stackExpectiles(values []float32, outputs int) {
	const leastGap = 1e-6
	for row := range slices.Chunk(values, outputs) {
		for k := 1; k < outputs; k++ {
			margin := float64(row[k])
			gap := float32(max(margin, 0) + portable.Log1p(portable.Exp(-math.Abs(margin))))
			row[k] = row[k-1] + (leastGap + gap)
		}
	}
}

// labelExpectiles takes one step of reweighted least squares from the mean for each alpha. None is below the one before.
func labelExpectiles(p params.Values, r *Rows) (expectiles []float64) {
	mean := labelMeans(p, r)[0]
	highest := math.Inf(-1)
	for _, alpha := range p.Floats("expectile_alpha") {
		highest = max(highest, r.mean(r.Labels[0], func(label float64) float64 { return ExpectileFactor(alpha, mean-label) }))
		expectiles = append(expectiles, highest)
	}
	return expectiles
}
