package cuts

import (
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/sorting"
)

// Edges returns the ascending lower ends of at most maxBin bins, from a column's
// merged profile and all the samples that were drawn from it, in any order.
func Edges(p Profile, samples [][]float32, maxBin int) []float32 {
	if len(p.Distinct) <= maxBin {
		return slices.Sorted(slices.Values(p.Distinct))
	}
	values, counts := tally(append(slices.Clip(samples), p.Distinct, []float32{p.Min, p.Max}))
	edges := quantiles(values, counts, maxBin)
	// The library closes the last bin at about twice its lower end. Prediction
	// would put values past that on the other side of a split than training did.
	if last := edges[len(edges)-1]; p.Max >= last+(float32(math.Abs(float64(last)))+1e-5) {
		edges = append(quantiles(values, counts, maxBin-1), p.Max)
	}
	return slices.Compact(edges)
}

// tally returns the distinct values in ascending order, and how often each occurs.
func tally(samples [][]float32) (values []float32, counts []int) {
	n := 0
	for _, sample := range samples {
		n += len(sample)
	}
	items := make([]uint64, 0, 2*n)
	for _, sample := range samples {
		for _, v := range sample {
			items = append(items, uint64(sorting.FloatKey(v))<<32)
		}
	}
	values, counts = make([]float32, 0, n), make([]int, 0, n)
	sorted := sorting.Radix(items, items[n:2*n])
	for i, item := range sorted {
		if i == 0 || item != sorted[i-1] {
			values, counts = append(values, sorting.FloatOfKey(uint32(item>>32))), append(counts, 0)
		}
		counts[len(counts)-1]++
	}
	return values, counts
}

// quantiles divides values into bins of equal mass. A value that fills more than
// a bin counts as just one, so that a column of mostly zeros still spends its bins on the rest.
func quantiles(values []float32, counts []int, bins int) []float32 {
	full := math.Inf(1) // the mass of a bin
	for {
		light, heavy := 0, 0
		for _, n := range counts {
			if float64(n) >= full {
				heavy++
			} else {
				light += n
			}
		}
		next := float64(light) / float64(bins-heavy)
		if heavy >= bins || !(next < full) {
			break
		}
		full = next
	}
	var edges []float32
	var mass float64
	for i, v := range values {
		share := min(float64(counts[i])/full, 1)
		// A value opens a bin once its middle lies past the end of those so far.
		if len(edges) < bins && mass+share/2 >= float64(len(edges)) {
			edges = append(edges, v)
		}
		mass += share
	}
	return edges
}
