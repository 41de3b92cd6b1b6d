package exact

import (
	"slices"
	"sync"

	"github.com/xgbrun/xgbrun/internal/resources/parallel"
)

// Peers is the workers that hold the rows of a job, as one of them sees them.
//
// Sum and Max replace each value by its total or maximum over all workers. They are collectives: all workers
// must make the same calls in the same order. They report no error, which the owner of the Peers
// checks for afterwards. Until then the results may be wrong, but must do no harm.
type Peers interface {
	Sum(values []int64)
	Max(values []int64)
	// Place returns a number below places that no other worker has.
	Place() (place, places int)
}

// Totals returns the value of each sum over all workers. It is a collective.
func Totals(peers Peers, sums []Sum) []float64 {
	flat := make([]int64, 0, len(sums)*sumLength)
	for i := range sums {
		sums[i].carry() // The digits are then so small that those of any number of workers can be added.
		flat = append(flat, sums[i][:]...)
	}
	peers.Sum(flat)
	totals := make([]float64, 0, len(sums))
	for sum := range slices.Chunk(flat, sumLength) {
		totals = append(totals, (*Sum)(sum).Value())
	}
	return totals
}

// Collect returns count sums over n items. add, which runs on the team, adds the terms of some of the items.
func Collect(team parallel.Team, n, count int, add func(from, to int, sums []Sum)) []Sum {
	all := make([]Sum, count)
	var mu sync.Mutex
	team.Spans(n, func(from, to int) {
		part := make([]Sum, count)
		add(from, to, part)
		mu.Lock()
		defer mu.Unlock()
		for i := range all {
			all[i].Merge(&part[i])
		}
	})
	return all
}
