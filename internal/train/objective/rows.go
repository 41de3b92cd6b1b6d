package objective

import (
	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/train/exact"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

// Rows is what objectives and metrics know of one worker's part of a set.
type Rows struct {
	Count int
	// Labels has a column for each target. Survival times with bounds have Lower and Upper instead.
	Labels       [][]float32
	Lower, Upper []float32
	// Weights is nil if all are 1. The rows of a query have one weight.
	Weights []float32
	// Queries gives the number of rows in each query. Those rows are adjacent.
	Queries []uint32
	// Hashes is needed only if rows or pairs are sampled.
	Hashes rowhash.Hashes

	// Peers holds the other rows of the set. Team works on these.
	Peers exact.Peers
	Team  parallel.Team
}

// Weight returns that of a row.
func (r *Rows) Weight(row int) float32 {
	if r.Weights == nil {
		return 1
	}
	return r.Weights[row]
}

// QueryStarts returns the first row of each query, and then the number of rows.
func (r *Rows) QueryStarts() []int {
	starts := make([]int, len(r.Queries)+1)
	for q, size := range r.Queries {
		starts[q+1] = starts[q] + int(size)
	}
	return starts
}

// totals returns count sums over the rows of all workers. add adds the terms of one row. It is a collective.
func (r *Rows) totals(count int, add func(row int, sums []exact.Sum)) []float64 {
	return exact.Totals(r.Peers, exact.Collect(r.Team, r.Count, count, func(from, to int, sums []exact.Sum) {
		for row := from; row < to; row++ {
			add(row, sums)
		}
	}))
}
