package metric

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// Without queries, libxgboost takes the rows of each worker as one query. Here all rows are one, as on a single worker.

// defaultCutOff is the number of rows that the library looks at if the name of the metric has no @k.
const defaultCutOff = 32

// isRanking reports whether a metric is ndcg, map or pre, with or without a cut-off.
func isRanking(metric string) bool {
	name, _, _ := strings.Cut(strings.TrimSuffix(metric, "-"), "@")
	return name == "ndcg" || name == "map" || name == "pre"
}

// ranking computes such a metric, for a model of one output. descending is as trace takes it. Ties keep the order of their rows.
func (a *Areas) ranking(metric string, descending []uint64) float64 {
	metric, zeroIfNoneIsRelevant := strings.CutSuffix(metric, "-")
	name, cutOff, _ := strings.Cut(metric, "@")
	top, err := strconv.Atoi(cutOff)
	if err != nil {
		top = defaultCutOff
	}
	top = min(top, len(descending))
	labels := make([]float32, len(descending))
	for i, item := range descending {
		labels[i] = a.Labels[0][uint32(item)]
	}

	var score, best float64
	switch name {
	case "pre":
		return sum(labels[:top]) / float64(top)
	case "map":
		score, best = sumOfPrecisions(labels[:top]), min(sum(labels), float64(top))
	default:
		score = a.discountedGain(labels[:top])
		slices.Sort(labels)
		slices.Reverse(labels)
		best = a.discountedGain(labels[:top])
	}
	switch {
	case best > 0:
		return min(score/best, 1)
	case zeroIfNoneIsRelevant:
		return 0
	}
	return 1
}

func sum(labels []float32) (total float64) {
	for _, label := range labels {
		total += float64(label)
	}
	return total
}

// sumOfPrecisions adds up the precision at each relevant row.
func sumOfPrecisions(labels []float32) (total float64) {
	var hits float64
	for i, label := range labels {
		hits += float64(label)
		total += float64(label) * hits / float64(i+1)
	}
	return total
}

func (a *Areas) discountedGain(labels []float32) (total float64) {
	for i, label := range labels {
		gain := float64(label)
		if !a.LinearGain {
			gain = math.Exp2(gain) - 1
		}
		total += gain / math.Log2(float64(i+2))
	}
	return total
}
