package objective

import (
	"github.com/xgbrun/xgbrun/internal/train/exact"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/portable"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

// crossEntropy has an output for each class. Its curvature is doubled, since the trees of all classes move at once.
func crossEntropy(p params.Values, r *Rows) (Gradient, error) {
	classes := p.Classes()
	return func(margins, grad, hess []float32, _ rowhash.Random) {
		r.Team.Spans(r.Count, func(from, to int) {
			copy(grad[from*classes:], margins[from*classes:to*classes])
			softmax(grad[from*classes:to*classes], classes)
			for row := from; row < to; row++ {
				weight, label := r.Weight(row), row*classes+int(r.Labels[0][row])
				excess := grad[label] - 1
				for i := row * classes; i < (row+1)*classes; i++ {
					probability := grad[i]
					grad[i], hess[i] = probability*weight, atLeast(2*probability*(1-probability)*weight, leastHessian)
				}
				grad[label] = excess * weight
			}
		})
	}, nil
}

// logFrequencies returns the logarithm of each class's share of the weight, shifted so that their mean is 0.
func logFrequencies(p params.Values, r *Rows) []float64 {
	const epsilon = 1e-6 // for a class without rows
	scores := r.totals(p.Classes(), func(row int, sums []exact.Sum) { sums[int(r.Labels[0][row])].Add(r.Weight(row)) })
	var total, centre float64
	for _, weight := range scores {
		total += weight
	}
	for class := range scores {
		scores[class] = portable.Log(float64(float32(scores[class]/total)) + epsilon)
		centre += scores[class] / float64(len(scores))
	}
	for class := range scores {
		scores[class] -= centre
	}
	return scores
}
