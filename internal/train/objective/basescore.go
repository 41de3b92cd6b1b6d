package objective

import (
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/train/exact"
	"github.com/xgbrun/xgbrun/internal/train/params"
)

// BaseScore returns the base_score that libxgboost would estimate from all rows on one worker, or "" if it
// estimates none. Across workers, its own estimate rounds each part to float32, depends on thread counts,
// or averages the workers' quantiles. It is a collective.
func BaseScore(p params.Values, r *Rows) (string, error) {
	d, _ := definitionOf(p.Objective())
	var scores []float64
	switch {
	case d.newtonStart || positiveScale(p) != 1:
		var err error
		if scores, err = newtonStep(p, r); err != nil {
			return "", err
		}
	case d.start != nil:
		scores = d.start(p, r)
	default:
		return "", nil
	}
	texts := make([]string, len(scores))
	for i, score := range scores {
		texts[i] = strconv.FormatFloat(score, 'e', -1, 32)
	}
	return "[" + strings.Join(texts, ",") + "]", nil
}

// newtonStep returns the predictions after one step of Newton's method from margins of 0.
func newtonStep(p params.Values, r *Rows) ([]float64, error) {
	const leastCurvature = 1e-6
	gradient, err := GradientOf(p, r)
	if err != nil {
		return nil, err
	}
	outputs := len(r.Labels)
	margins, grad, hess := make([]float32, r.Count*outputs), make([]float32, r.Count*outputs), make([]float32, r.Count*outputs)
	gradient(margins, grad, hess, 0)
	totals := r.totals(2*outputs, func(row int, sums []exact.Sum) {
		for k := range outputs {
			sums[2*k].Add(grad[row*outputs+k])
			sums[2*k+1].Add(hess[row*outputs+k])
		}
	})
	scores := make([]float64, outputs)
	for k := range scores {
		score := []float32{float32(-totals[2*k] / max(totals[2*k+1], leastCurvature))}
		LinkOf(p.Objective())(score, 1)
		scores[k] = float64(score[0])
	}
	return scores, nil
}

// labelMeans returns the weighted mean of each target.
func labelMeans(_ params.Values, r *Rows) (means []float64) {
	for _, labels := range r.Labels {
		means = append(means, r.mean(labels, func(float64) float64 { return 1 }))
	}
	return means
}

// zero is where ranking starts, since the gradients of a pair cancel.
func zero(params.Values, *Rows) []float64 { return []float64{0} }

// mean returns the mean of the labels of all workers, rounded to a float32. Each counts by its weight times its factor.
func (r *Rows) mean(labels []float32, factor func(label float64) float64) float64 {
	totals := r.totals(2, func(row int, sums []exact.Sum) {
		weight := r.Weight(row) * float32(factor(float64(labels[row])))
		sums[0].Add(weight * labels[row])
		sums[1].Add(weight)
	})
	return float64(float32(totals[0] / totals[1]))
}
