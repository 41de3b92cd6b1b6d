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
	values, counts := countDistinct(append(slices.Clip(samples), p.Distinct, []float32{p.Min, p.Max}))
	edges := quantiles(values, counts, maxBin)
	// The library closes the last bin at about twice its lower end. Prediction would put values past
	// that on the other side of a split than training did. If there are any, the maximum gets its own bin.
	last := edges[len(edges)-1]
	if p.Max >= last+(float32(math.Abs(float64(last)))+1e-5) {
		edges = append(quantiles(values, counts, maxBin-1), p.Max)
	}
	return slices.Compact(edges)
}

// countDistinct returns the distinct values in ascending order, and how often each occurs.
func countDistinct(samples [][]float32) (values []float32, counts []int) {
	n := 0
	for _, sample := range samples {
		n += len(sample)
	}
	items := make([]uint64, 0, 2*n) // The second half is the sort's spare room.
	for _, sample := range samples {
		for _, v := range sample {
			items = append(items, uint64(sorting.FloatKey(v))<<32)
		}
	}
	values, counts = make([]float32, 0, n), make([]int, 0, n)
	sorted := sorting.Radix(items, items[n:2*n])
	for i, item := range sorted {
		if i == 0 || item != sorted[i-1] {
			values = append(values, sorting.FloatOfKey(uint32(item>>32)))
			counts = append(counts, 0)
		}
		counts[len(counts)-1]++
	}
	return values, counts
}

// quantiles divides values into bins of equal counts, and returns their lower ends. A value that fills
// more than a bin counts as just one bin, so that a column of mostly zeros still spends its bins on the rest.
func quantiles(values []float32, counts []int, bins int) []float32 {
	capacity := binCapacity(counts, bins)
	var edges []float32
	var filled float64 // how many bins the values so far fill
	for i, v := range values {
		share := min(float64(counts[i])/capacity, 1)
		// A value opens a bin once its middle lies past the end of those so far.
		if len(edges) < bins && filled+float64(share/2) >= float64(len(edges)) {
			edges = append(edges, v)
		}
		filled += share
	}
	return edges
}

// binCapacity returns the count that fills a bin, when each value that is at least so common has a bin to itself.
// Setting such values aside lowers the capacity, which may add more of them, so it repeats until nothing changes.
func binCapacity(counts []int, bins int) float64 {
	capacity := math.Inf(1)
	for {
		ownBins, rest := 0, 0
		for _, n := range counts {
			if float64(n) >= capacity {
				ownBins++
			} else {
				rest += n
			}
		}
		if ownBins >= bins {
			return capacity
		}
		next := float64(rest) / float64(bins-ownBins)
		if next >= capacity {
			return capacity
		}
		capacity = next
	}
}
