package objective

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/sorting"
	"github.com/xgbrun/xgbrun/internal/train/params"
)

// Rows is one worker's part of the training labels.
type Rows struct {
	// Labels has a column for each target. Weights may be nil.
	Labels  [][]float32
	Weights []float32
	// Sum adds up values over all workers.
	Sum func([]float64) error

	// err is the first error of Sum, which is not called again after it.
	err error
}

// BaseScore returns the base_score that libxgboost would estimate from all rows
// on one worker. Across workers, its own estimate rounds each part to float32,
// depends on thread counts, or averages the workers' quantiles. It returns "" for
// objectives whose estimate is sound. It is a collective.
func BaseScore(p params.Values, r *Rows) (string, error) {
	var scores []float64
	for _, labels := range r.Labels {
		scores = append(scores, r.estimate(p, labels)...)
	}
	if len(scores) == 0 {
		return "", r.err
	}
	texts := make([]string, len(scores))
	for i, score := range scores {
		texts[i] = strconv.FormatFloat(score, 'e', -1, 32)
	}
	return "[" + strings.Join(texts, ",") + "]", r.err
}

// estimate returns the base scores for one target, or nil to leave them to the library.
func (r *Rows) estimate(p params.Values, labels []float32) (scores []float64) {
	switch p.Objective() {
	case "reg:squarederror", "reg:linear", "reg:logistic", "binary:logistic", "binary:logitraw", "reg:gamma":
		if p.Float("scale_pos_weight", 1) == 1 {
			return []float64{r.mean(labels, nil)}
		}
	case "count:poisson", "reg:tweedie":
		return []float64{r.mean(labels, nil)}
	case "multi:softprob", "multi:softmax":
		return r.logFrequencies(labels, int(p.Float("num_class", 0)))
	case "rank:ndcg", "rank:map", "rank:pairwise": // The gradients of a pair cancel.
		return []float64{0}
	case "reg:absoluteerror":
		return []float64{r.smoothedMedian(labels)}
	case "reg:quantileerror":
		for _, alpha := range p.Floats("quantile_alpha") {
			scores = append(scores, r.quantile(labels, alpha))
		}
	case "reg:expectileerror":
		return r.expectiles(labels, p.Floats("expectile_alpha"))
	}
	return scores
}

// expectiles takes one step of reweighted least squares from the mean for each alpha. None is below the one before.
func (r *Rows) expectiles(labels []float32, alphas []float64) (scores []float64) {
	mean := r.mean(labels, nil)
	highest := math.Inf(-1)
	for _, alpha := range alphas {
		expectile := r.mean(labels, func(y float64) (value, factor float64) {
			if y > mean {
				return y, alpha
			}
			return y, 1 - alpha
		})
		highest = max(highest, expectile)
		scores = append(scores, highest)
	}
	return scores
}

func (r *Rows) weight(i int) float64 {
	if r.Weights == nil {
		return 1
	}
	return float64(r.Weights[i])
}

// sum replaces values by their sums over all workers, and returns them.
func (r *Rows) sum(values []float64) []float64 {
	if r.err == nil {
		r.err = r.Sum(values)
	}
	return values
}

// mean returns the weighted mean of the labels of all workers, rounded to a float32. term, if set,
// turns each label into the value to average, and a factor for its weight.
func (r *Rows) mean(labels []float32, term func(y float64) (value, factor float64)) float64 {
	var total, weight float64
	for i, y := range labels {
		value, factor := float64(y), 1.0
		if term != nil {
			value, factor = term(value)
		}
		w := r.weight(i) * factor
		total += w * value
		weight += w
	}
	sums := r.sum([]float64{total, weight})
	return float64(float32(sums[0] / sums[1]))
}

// logFrequencies returns the logarithm of each class's share of the weight, shifted so that their mean is 0.
func (r *Rows) logFrequencies(labels []float32, classes int) []float64 {
	const epsilon = 1e-6 // for a class without rows
	scores := make([]float64, classes)
	for i, y := range labels {
		scores[int(y)] += r.weight(i)
	}
	var total, centre float64
	for _, weight := range r.sum(scores) {
		total += weight
	}
	for k := range scores {
		scores[k] = math.Log(float64(float32(scores[k]/total)) + epsilon)
		centre += scores[k] / float64(classes)
	}
	for k := range scores {
		scores[k] -= centre
	}
	return scores
}

// smoothedMedian takes one step of reweighted least squares from the mean.
func (r *Rows) smoothedMedian(labels []float32) float64 {
	mean := r.mean(labels, nil)
	root := r.mean(labels, func(y float64) (float64, float64) { return math.Sqrt(math.Abs(y - mean)), 1 })
	if root == 0 {
		return mean
	}
	return r.mean(labels, func(y float64) (float64, float64) { return y, root * root / math.Hypot(root*root, y-mean) })
}

// quantile returns a quantile of the labels of all workers. As in libxgboost, it interpolates
// between neighbours only if there are no weights.
func (r *Rows) quantile(labels []float32, alpha float64) float64 {
	var own float64
	for i := range labels {
		own += r.weight(i)
	}
	total := r.sum([]float64{own})[0]
	if r.Weights != nil {
		return r.labelAtWeight(labels, float64(float32(total*alpha)))
	}
	position, fraction := math.Modf(min(max(alpha*(total+1), 1), total))
	low := r.labelAtWeight(labels, position)
	high := r.labelAtWeight(labels, min(position+1, total))
	return low + fraction*(high-low)
}

// labelAtWeight returns the lowest label at which the weight of all labels up to it reaches target.
// It finds the label's sorting.FloatKey one byte at a time, from the highest, so no labels are sent or sorted.
func (r *Rows) labelAtWeight(labels []float32, target float64) float64 {
	var key uint32
	for shift := 24; shift >= 0; shift -= 8 {
		// Among the labels that start with the bytes found so far, weigh each value of the next byte.
		weights := make([]float64, 256)
		for i, y := range labels {
			if k := sorting.FloatKey(y); uint64(k^key)>>(shift+8) == 0 {
				weights[k>>shift&0xff] += r.weight(i)
			}
		}
		r.sum(weights)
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
