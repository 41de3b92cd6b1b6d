package subset

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/partition"
)

// Partition returns the selected rows. counts is what Count gives for all blocks, in this process or another.
func (s *Selector) Partition(counts []int64) partition.Partition {
	if slices.Equal(counts, s.source.Info().Blocks) {
		return s.source
	}
	return newSelected(s, s.source, counts)
}

// selected is some rows of a partition.
type selected struct {
	selector *Selector
	// source is the selector's, or that with other types. The rows are chosen by the selector's in any case.
	source partition.Partition
	info   partition.Info
}

func newSelected(selector *Selector, source partition.Partition, counts []int64) *selected {
	p := &selected{selector: selector, source: source, info: source.Info()}
	allRows := p.info.Rows()
	p.info.Blocks = counts
	p.info.SourceRow = p.sourceRow
	p.info.TextBytes = maps.Clone(p.info.TextBytes)
	for name, bytes := range p.info.TextBytes {
		p.info.TextBytes[name] = int64(float64(bytes) * float64(p.info.Rows()) / float64(allRows))
	}
	return p
}

func (p *selected) Info() partition.Info { return p.info }

func (p *selected) Retype(reading layout.Reading) partition.Partition {
	return newSelected(p.selector, layout.Retype(p.source, reading), p.info.Blocks)
}

// Bounds implements filter.Summarizer. What holds for all rows of a block holds for some of them.
func (p *selected) Bounds(ctx context.Context, columns []string) (map[string][]filter.Bounds, error) {
	return filter.BoundsOf(ctx, p.source, columns)
}

// sourceRow is for a row that has been read, so any mask that it needs is known.
func (p *selected) sourceRow(row int64) int64 {
	at := partition.Span(p.info.Blocks, row, row+1)[0]
	block := &p.selector.blocks[at.Partition]
	block.mu.Lock()
	defer block.mu.Unlock()
	if block.mask != nil {
		at.Start = placeOf(block.mask, at.Start)
	}
	row = p.selector.starts[at.Partition] + at.Start
	if further := p.source.Info().SourceRow; further != nil {
		return further(row)
	}
	return row
}

func (p *selected) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		// A block without selected rows is not among the ranges, so it is not read.
		ranges := partition.Span(p.info.Blocks, start, end)
		for _, run := range runsOf(ranges, func(r partition.Range) int { return r.Partition }) {
			more, err := p.readRun(ctx, columns, run, yield)
			if err != nil {
				yield(nil, err)
			}
			if !more {
				return
			}
		}
	}
}

// readRun yields selected rows of adjacent blocks. It reports whether the caller wants more.
func (p *selected) readRun(
	ctx context.Context, columns []string, run []partition.Range, yield func(arrow.RecordBatch, error) bool,
) (more bool, err error) {
	mask, start, err := p.maskOf(ctx, run)
	if err != nil {
		return false, err
	}
	var done int64
	for batch, err := range p.source.Read(ctx, columns, start, start+int64(mask.Len())) {
		if err != nil {
			return false, err
		}
		if done+batch.NumRows() > int64(mask.Len()) {
			return false, errTooManyRows(p.info)
		}
		part := sliceMask(mask, done, done+batch.NumRows())
		done += batch.NumRows()
		if countSelected(part) == 0 {
			continue
		}
		if batch, err = applyMask(ctx, batch, part); err != nil {
			return false, err
		}
		more := yield(batch, nil)
		batch.Release()
		if !more {
			return false, nil
		}
	}
	return true, nil
}

func errTooManyRows(source partition.Info) error {
	return fault.File(source.Name, "", "it gave more rows than were asked for")
}

// maskOf returns one mask for some selected rows of adjacent blocks. It covers the source's rows from start, which is
// the first of those, to the last of them.
func (p *selected) maskOf(ctx context.Context, run []partition.Range) (_ *array.Boolean, start int64, err error) {
	var partial []int
	for _, r := range run {
		if p.info.Blocks[r.Partition] < p.selector.rowsOf(r.Partition) {
			partial = append(partial, r.Partition)
		}
	}
	masks, err := p.selector.masks(ctx, partial)
	if err != nil {
		return nil, 0, err
	}

	starts := p.selector.starts
	first, last := run[0], run[len(run)-1]
	start = starts[first.Partition]
	rows := starts[last.Partition+1] - start
	bits := allSelected(rows)
	for b, mask := range masks {
		if countSelected(mask) != p.info.Blocks[b] {
			return nil, 0, fault.File(p.info.Name, "", "the file changed while the job ran")
		}
		from, offset := bitsOf(mask)
		bitutil.CopyBitmap(from, offset, mask.Len(), bits, int(starts[b]-start))
	}
	mask := newMask(bits, rows)
	from := placeOf(mask, first.Start)
	to := placeOf(mask, first.Start+partition.Share(run).Rows()-1) + 1
	return sliceMask(mask, from, to), start + from, nil
}
