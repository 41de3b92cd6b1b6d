package metric

import (
	"math"
	"slices"
	"strconv"

	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/params"
)

// defaultCutOff is the number of rows that the library looks at if the name of the metric has no @k.
const defaultCutOff = 32

// ranking is the judge for ndcg, map and pre. Its rows are one query, of which only the first cutOff places count.
type ranking struct {
	name
	cutOff int
	gainOf func(label float32) float64

	// top has the labels in the places that count, and highest the cutOff highest of all.
	top, highest []float32
	// relevant is the sum of all labels.
	relevant float64
}

func rankingOf(n name, p params.Values) ranking {
	cutOff, err := strconv.Atoi(n.argument)
	if err != nil {
		cutOff = defaultCutOff
		if len(p.Metrics) == 0 && n.kind == "ndcg" { // An objective that samples its pairs has this default metric, over all places.
			cutOff = math.MaxUint32
		}
	}
	return ranking{name: n, cutOff: cutOff, gainOf: objective.GainOf(p)}
}

func (r *ranking) add(rows Scored) {
	r.top = append(r.top, rows.Labels[:min(len(rows.Labels), r.cutOff-len(r.top))]...)
	for _, label := range rows.Labels {
		r.relevant += float64(label)
	}
	if r.kind == "ndcg" {
		r.highest = append(r.highest, rows.Labels...)
		slices.Sort(r.highest)
		slices.Reverse(r.highest)
		r.highest = r.highest[:min(len(r.highest), r.cutOff)]
	}
}

func (r *ranking) value() float64 {
	var hits, precisions float64
	for place, label := range r.top {
		hits += float64(label)
		precisions += float64(label) * hits / float64(place+1)
	}
	var score, best float64
	switch r.kind {
	case "pre":
		return hits / float64(len(r.top))
	case "map":
		score, best = precisions, min(r.relevant, float64(r.cutOff))
	default:
		score, best = r.discountedGain(r.top), r.discountedGain(r.highest)
	}
	switch {
	case best > 0:
		return min(score/best, 1)
	case r.strict:
		return 0
	}
	return 1
}

func (r *ranking) discountedGain(labels []float32) (total float64) {
	for place, label := range labels {
		if label != 0 {
			total += float64(r.gainOf(label) * objective.Discount(place))
		}
	}
	return total
}
