// Package metric computes the metrics that libxgboost only approximates across
// workers, and decides when a job stops early.
package metric

import (
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/sorting"
)

// IsArea reports whether a metric is one that Areas computes.
func IsArea(name string) bool { return name == "auc" || name == "aucpr" || isRanking(name) }

// Areas computes the areas under the ROC and precision-recall curves of a whole
// validation set, as libxgboost defines them on one worker. So it does the ranking metrics of a set without queries.
type Areas struct {
	// Labels has a column for each target. Weights may be empty.
	Labels  [][]float32
	Weights []float32
	// LinearGain is the opposite of the parameter ndcg_exp_gain.
	LinearGain bool

	// items is room for sorting, kept between calls.
	items []uint64
}

// Compute returns the wanted metrics, and perhaps others that are not valid. scores
// holds the predictions row after row: one for each target, or a probability for each class.
//
// Classes are compared one against the rest. Their ROC areas are weighted by
// prevalence; all other areas are plain means. Without both outcomes, an area is NaN.
func (a *Areas) Compute(scores []float32, wanted []string) map[string]float64 {
	rows := len(a.Labels[0])
	outputs := len(scores) / rows
	multiclass := outputs > len(a.Labels)
	if len(a.items) != 2*rows {
		a.items = make([]uint64, 2*rows)
	}
	values := map[string]float64{}
	var roc, rocWeight, pr float64
	for k := range outputs {
		labels := a.Labels[min(k, len(a.Labels)-1)]
		class := float32(noClass)
		if multiclass {
			class = float32(k)
		}
		// An item is the inverted key of a score, so that the highest sorts first, and then the row in 32 bits.
		for i := range rows {
			a.items[i] = uint64(^sorting.FloatKey(scores[i*outputs+k]))<<32 | uint64(i)
		}
		descending := sorting.Radix(a.items[:rows], a.items[rows:])
		for _, name := range wanted {
			if isRanking(name) {
				values[name] = a.ranking(name, descending)
			}
		}
		c := a.trace(descending, labels, class, slices.Contains(wanted, "aucpr"))
		weight := 1.0
		if multiclass {
			weight = c.tp
		}
		if c.tp <= 0 || c.fp <= 0 {
			c.roc, c.pr = math.NaN(), math.NaN()
		}
		roc += weight * c.roc / (c.tp * c.fp)
		rocWeight += weight
		pr += c.pr / c.tp
	}
	values["auc"], values["aucpr"] = roc/rocWeight, pr/float64(outputs)
	return values
}

// noClass says that each label is the probability that its row is positive, and not the number of a class.
const noClass = -1

// curve is the state of both curves at one threshold.
type curve struct {
	// tp and fp are the weights of the true and false positives above the threshold.
	tp, fp float64
	// roc and pr are the areas so far, not yet scaled.
	roc, pr float64
}

// trace lowers the threshold past each distinct score. The positive rows are those whose label is class.
func (a *Areas) trace(descending []uint64, labels []float32, class float32, withPR bool) curve {
	var c curve
	var tp, fp float64 // of the rows that have the current score
	for n, item := range descending {
		row := uint32(item)
		positive := float64(labels[row])
		if class != noClass {
			positive = 0
			if labels[row] == class {
				positive = 1
			}
		}
		weight := 1.0
		if len(a.Weights) > 0 {
			weight = float64(a.Weights[row])
		}
		tp += positive * weight
		fp += (1 - positive) * weight
		if n+1 < len(descending) && descending[n+1]>>32 == item>>32 { // The next row ties with this one.
			continue
		}
		c.roc += fp * (c.tp + tp/2)
		if withPR && tp > 0 {
			c.pr += precisionIntegral(c.tp, c.fp, tp, fp)
		}
		c.tp += tp
		c.fp += fp
		tp, fp = 0, 0
	}
	return c
}

// precisionIntegral integrates the precision over the true positives, while both
// counts grow linearly from (tp, fp) by (dtp, dfp).
func precisionIntegral(tp, fp, dtp, dfp float64) float64 {
	limit := dtp / (dtp + dfp) // the precision among the new rows
	if tp+fp == 0 {
		return limit * dtp
	}
	return limit * (dtp + (tp-limit*(tp+fp))*math.Log1p((dtp+dfp)/(tp+fp)))
}

// Softmax turns each row's margins into probabilities, in place, rounding as libxgboost does.
func Softmax(margins []float32, classes int) {
	for row := range slices.Chunk(margins, classes) {
		top := slices.Max(row)
		var sum float64
		for i, v := range row {
			row[i] = float32(math.Exp(float64(v - top)))
			sum += float64(row[i])
		}
		for i := range row {
			row[i] /= float32(sum)
		}
	}
}
