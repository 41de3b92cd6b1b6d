package objective

import (
	"math"

	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/portable"
)

// swapCost gives the change in a query's metric, of either sign, if the rows at two places swapped. upper is the earlier place.
type swapCost func(upper, lower int) float64

func equalSwapCost(*query) swapCost { return func(int, int) float64 { return 1 } }

// GainOf returns what a label is worth to NDCG.
func GainOf(p params.Values) func(label float32) float64 {
	if p.Bool("ndcg_exp_gain", true) {
		return func(label float32) float64 { return math.Ldexp(1, int(label)) - 1 }
	}
	return func(label float32) float64 { return float64(label) }
}

// Discount returns what NDCG multiplies the gain at a place by. The first place is 0.
func Discount(place int) float64 { return 1 / portable.Log2(float64(place+2)) }

// ndcgSwapCost is for rank:ndcg. The best possible gain is that of the first cutOff places.
func ndcgSwapCost(gainOf func(float32) float64, cutOff, longestQuery int) func(*query) swapCost {
	discounts := make([]float64, longestQuery)
	for place := range discounts {
		discounts[place] = Discount(place)
	}
	return func(q *query) swapCost {
		gains := make([]float64, len(q.labels))
		for place, label := range q.labels {
			gains[place] = gainOf(label)
		}
		var best, scale float64
		for place, item := range q.byLabel()[:min(cutOff, len(gains))] {
			best += float64(gains[uint32(item)] * discounts[place])
		}
		if best != 0 {
			scale = 1 / best
		}
		return func(upper, lower int) float64 {
			return (gains[upper] - gains[lower]) * (discounts[upper] - discounts[lower]) * scale
		}
	}
}

// mapSwapCost is for rank:map, whose labels are 0 or 1.
func mapSwapCost(q *query) swapCost {
	// Up to each place, hits counts the relevant rows, and inverses adds up one over the rank of each.
	hits, inverses := make([]float64, len(q.labels)), make([]float64, len(q.labels))
	var allHits, allInverses float64
	for place, label := range q.labels {
		allHits += float64(label)
		allInverses += float64(label) / float64(place+1)
		hits[place], inverses[place] = allHits, allInverses
	}
	return func(upper, lower int) float64 {
		// The relevant row of the two has one precision at the upper place and another at the lower.
		// The relevant rows between them have one hit more before them while it is at the upper.
		atUpper := (hits[upper] + 1 - float64(q.labels[upper])) / float64(upper+1)
		atLower := hits[lower] / float64(lower+1)
		between := inverses[lower-1] - inverses[upper]
		return (atUpper - atLower + between) / allHits
	}
}
