package tasks

import (
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/partition"
)

// mostStripes bounds those of one worker. Each may cost it the decoding of a block that other workers decode too.
const mostStripes = 12

// stripesFor returns the number of runs of consecutive rows that each worker gets.
//
// Rows are often in the order of their times. With one run each, the first worker would train an early rolling fold alone.
// With one for each stretch, all workers have an equal part of each fold.
func stripesFor(rule holdout.Rule) int {
	if rule.Time == "" {
		return 1
	}
	return min(rule.Folds+1, mostStripes)
}

// dealStripes deals consecutive parts of a pool's rows to the workers in turn. sizes has the rows of each partition.
func dealStripes(parts []protocol.Assignment, sizes []int64, workers int) []protocol.Assignment {
	starts := make([]int64, len(sizes)+1) // of each partition
	for i, size := range sizes {
		starts[i+1] = starts[i] + size
	}
	dealt := make([]protocol.Assignment, workers)
	for i, part := range parts {
		if part.Rows() == 0 {
			continue
		}
		a := &dealt[i%workers]
		if a.Stripes == nil {
			a.First = part.First
		}
		a.Stripes = append(a.Stripes, protocol.Stripe{First: part.First, Rows: part.Rows()})
		a.Share = append(a.Share, part.Share...)
		a.Queries.Sizes = append(a.Queries.Sizes, part.Queries.Sizes...)
		a.Queries.Keys.Text = append(a.Queries.Keys.Text, part.Queries.Keys.Text...)
		a.Queries.Keys.Ints = append(a.Queries.Keys.Ints, part.Queries.Keys.Ints...)
		if len(a.Queries.Sizes) > 0 { // The spans of queries may overlap, so they become one.
			from, to := starts[a.Share[0].Partition]+a.Share[0].Start, int64(0)
			for _, r := range a.Share {
				to = max(to, starts[r.Partition]+r.End)
			}
			a.Share = partition.Span(sizes, from, to)
		}
	}
	return dealt
}
