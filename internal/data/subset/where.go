package subset

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/partition"
)

// Where returns, for each partition, a selector of the rows that satisfy a predicate. That of one without rows is nil.
// It fails if the predicate does not fit the columns of one that has rows, or else of the first.
func Where(frame partition.Frame, predicate *filter.Predicate) ([]*Selector, error) {
	selectors := make([]*Selector, len(frame))
	var condition *filter.Condition
	var boundTo *arrow.Schema
	for i, p := range frame {
		info := p.Info()
		if info.Rows() == 0 {
			continue
		}
		if info.Schema != boundTo {
			var err error
			if condition, err = bind(predicate, info); err != nil {
				return nil, err
			}
			boundTo = info.Schema
		}
		selectors[i] = newFilter(p, predicate, condition)
	}
	first := slices.IndexFunc(frame, func(p partition.Partition) bool { return p.Info().Schema != nil })
	if boundTo == nil && first >= 0 {
		_, err := bind(predicate, frame[first].Info())
		return selectors, err
	}
	return selectors, nil
}

func bind(predicate *filter.Predicate, source partition.Info) (*filter.Condition, error) {
	condition, err := predicate.Bind(source.Schema)
	if err != nil {
		located := fault.From(err)
		located.File = cmp.Or(located.File, source.Name)
		located.Err = err
		return nil, located
	}
	return condition, nil
}

// newFilter takes a predicate, and the same as it is bound to the source's schema.
func newFilter(source partition.Partition, predicate *filter.Predicate, condition *filter.Condition) *Selector {
	s := newSelector(source)
	// A text file then gives a number such as -999 as it is written, as other formats do, even if the job takes it as missing.
	asWritten := layout.Retype(source, layout.Reading{})
	s.choose = func(ctx context.Context, start, end int64) (*array.Boolean, error) {
		return evaluate(ctx, asWritten, condition, start, end)
	}
	var once sync.Once
	var verdicts []filter.Verdict
	var err error
	s.judge = func(ctx context.Context) ([]filter.Verdict, error) {
		once.Do(func() { verdicts, err = judgeBlocks(ctx, source, predicate, condition.Columns()) })
		return verdicts, err
	}
	return s
}

// judgeBlocks returns what the statistics of some columns say of each block.
func judgeBlocks(ctx context.Context, source partition.Partition, predicate *filter.Predicate, columns []string) ([]filter.Verdict, error) {
	bounds, err := filter.BoundsOf(ctx, source, columns)
	if err != nil {
		return nil, err
	}
	info := source.Info()
	verdicts := make([]filter.Verdict, len(info.Blocks))
	for b := range verdicts {
		verdicts[b] = predicate.Decide(info.Schema, func(column string) filter.Bounds {
			if ofBlocks := bounds[column]; ofBlocks != nil {
				return ofBlocks[b]
			}
			return filter.Bounds{}
		})
	}
	return verdicts, nil
}

// evaluate returns the mask of the rows from start up to end. It reads only the condition's columns.
func evaluate(ctx context.Context, source partition.Partition, condition *filter.Condition, start, end int64) (*array.Boolean, error) {
	bits := make([]byte, bitutil.BytesForBits(end-start))
	var done int64
	for batch, err := range source.Read(ctx, condition.Columns(), start, end) {
		if err != nil {
			return nil, err
		}
		if done+batch.NumRows() > end-start {
			return nil, errTooManyRows(source.Info())
		}
		satisfied, err := condition.Evaluate(batch)
		if err != nil {
			return nil, fault.LocateIn(err, source.Info(), start+done)
		}
		for i, selected := range satisfied {
			if selected {
				bitutil.SetBit(bits, int(done)+i)
			}
		}
		done += batch.NumRows()
	}
	if done != end-start {
		return nil, fault.File(source.Info().Name, "", "it gave %d rows instead of %d", done, end-start)
	}
	return newMask(bits, done), nil
}
