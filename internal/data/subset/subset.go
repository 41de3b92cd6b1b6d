// Package subset makes a partition of only some rows of another: those that a filter or a table's deletes leave.
//
// Such a partition has the blocks of its source, each with fewer rows. So shares, row numbers and all that follows
// from them are those of a plain copy of the selected rows. Its rows must be counted before it can be described,
// which workers divide among themselves:
//
//	selectors, err := subset.Where(frame, predicate)
//	counts, err := selectors[0].Count(ctx, 0, len(frame[0].Info().Blocks))
//	selected := selectors[0].Partition(counts)
package subset

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/partition"
)

// Selector finds which rows of a partition are selected. It remembers what it has found, in one bit for each row.
// It is safe for concurrent use.
type Selector struct {
	source partition.Partition
	// starts has the first row of each block of the source, and then the number of rows.
	starts []int64
	// choose tells for each of the rows from start up to end whether it is selected.
	choose func(ctx context.Context, start, end int64) (*array.Boolean, error)
	// judge, if set, tells without reading any row which blocks are selected as a whole, or not at all.
	judge  func(ctx context.Context) ([]filter.Verdict, error)
	blocks []block
}

// block holds the mask of a block's rows, once that is known.
type block struct {
	mu   sync.Mutex
	mask *array.Boolean
}

func newSelector(source partition.Partition) *Selector {
	s := &Selector{source: source, starts: []int64{0}}
	for i, rows := range source.Info().Blocks {
		s.starts = append(s.starts, s.starts[i]+rows)
	}
	s.blocks = make([]block, len(s.starts)-1)
	return s
}

func (s *Selector) rowsOf(block int) int64 { return s.starts[block+1] - s.starts[block] }

// Count returns the number of selected rows in each of the blocks from one up to another.
func (s *Selector) Count(ctx context.Context, from, to int) ([]int64, error) {
	verdicts := make([]filter.Verdict, len(s.blocks))
	if s.judge != nil {
		var err error
		if verdicts, err = s.judge(ctx); err != nil {
			return nil, err
		}
	}
	counts := make([]int64, to-from)
	var undecided []int
	for b := from; b < to; b++ {
		switch {
		case verdicts[b] == filter.All:
			counts[b-from] = s.rowsOf(b)
		case verdicts[b] == filter.Some && s.rowsOf(b) > 0:
			undecided = append(undecided, b)
		}
	}
	masks, err := s.masks(ctx, undecided)
	if err != nil {
		return nil, err
	}
	for b, mask := range masks {
		counts[b-from] = countSelected(mask)
	}
	return counts, nil
}

// masks returns those of some blocks, which are in ascending order. Others that need one of the blocks wait meanwhile.
func (s *Selector) masks(ctx context.Context, blocks []int) (map[int]*array.Boolean, error) {
	for _, b := range blocks {
		s.blocks[b].mu.Lock()
		defer s.blocks[b].mu.Unlock()
	}
	unknown := slices.DeleteFunc(slices.Clone(blocks), func(b int) bool { return s.blocks[b].mask != nil })
	// Each read opens the file anew, so neighbours are read together.
	for _, run := range runsOf(unknown, func(b int) int { return b }) {
		first := s.starts[run[0]]
		mask, err := s.choose(ctx, first, s.starts[run[len(run)-1]+1])
		if err != nil {
			return nil, err
		}
		for _, b := range run {
			s.blocks[b].mask = sliceMask(mask, s.starts[b]-first, s.starts[b+1]-first)
		}
	}
	masks := map[int]*array.Boolean{}
	for _, b := range blocks {
		masks[b] = s.blocks[b].mask
	}
	return masks, nil
}

// runsOf cuts items wherever their blocks do not follow each other.
func runsOf[T any](items []T, blockOf func(T) int) (runs [][]T) {
	from := 0
	for i := range items {
		if i+1 == len(items) || blockOf(items[i+1]) != blockOf(items[i])+1 {
			runs = append(runs, items[from:i+1])
			from = i + 1
		}
	}
	return runs
}
