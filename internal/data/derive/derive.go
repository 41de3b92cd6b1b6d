// Package derive has the reading that partitions share which add columns to another, or rename or convert its columns.
package derive

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/partition"
)

// Column says how to get a column that a source may not store as it is: a folder's key, say, or a table's renamed column.
type Column struct {
	// Stored names the source's column that it is made of. It is nil if there is none.
	Stored *string
	// Make returns so many values, which the caller releases. It gets those of the stored column, or nil.
	// Without it, the stored column is passed on as it is, with its traits.
	Make func(stored arrow.Array, rows int) (arrow.Array, error)
}

// Read is the Read of a partition that derives its columns from those of a source.
func Read(
	ctx context.Context, source partition.Partition, names []string, columnOf func(name string) Column, start, end int64,
) iter.Seq2[arrow.RecordBatch, error] {
	columns := make([]Column, len(names))
	var stored []string
	for i, name := range names {
		columns[i] = columnOf(name)
		if columns[i].Stored != nil {
			stored = append(stored, *columns[i].Stored)
		}
	}
	batches := emptyBatches(end - start)
	if len(stored) > 0 {
		batches = source.Read(ctx, stored, start, end)
	}
	return func(yield func(arrow.RecordBatch, error) bool) {
		for batch, err := range batches {
			if err == nil {
				batch, err = deriveBatch(batch, names, columns)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			more := yield(batch, nil)
			batch.Release()
			if !more {
				return
			}
		}
	}
}

// emptyBatches yields so many rows without columns. It stands in for a source of which nothing needs to be read.
func emptyBatches(rows int64) iter.Seq2[arrow.RecordBatch, error] {
	const batchRows = 1 << 16
	return func(yield func(arrow.RecordBatch, error) bool) {
		for done := int64(0); done < rows; done += batchRows {
			if !yield(array.NewRecordBatch(arrow.NewSchema(nil, nil), nil, min(rows-done, batchRows)), nil) {
				return
			}
		}
	}
}

// deriveBatch returns a new batch of some columns. stored has the stored column of each that names one.
func deriveBatch(stored arrow.RecordBatch, names []string, columns []Column) (arrow.RecordBatch, error) {
	fields := make([]arrow.Field, len(columns))
	arrays := make([]arrow.Array, len(columns))
	nextStored := 0
	for i, c := range columns {
		if c.Stored != nil {
			fields[i], arrays[i] = stored.Schema().Field(nextStored), stored.Column(nextStored)
			nextStored++
		}
		if c.Make != nil {
			made, err := c.Make(arrays[i], int(stored.NumRows()))
			if err != nil {
				return nil, err
			}
			defer made.Release()
			fields[i], arrays[i] = arrow.Field{Type: made.DataType(), Nullable: true}, made
		}
		fields[i].Name = names[i]
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, stored.NumRows()), nil
}

// Bounds is the Bounds of a partition that adds constant columns to a source. ofConstant returns false for the source's own.
func Bounds(
	ctx context.Context, source partition.Partition, names []string, ofConstant func(name string) (filter.Bounds, bool),
) (map[string][]filter.Bounds, error) {
	bounds := map[string][]filter.Bounds{}
	var stored []string
	for _, name := range names {
		if b, isConstant := ofConstant(name); isConstant {
			bounds[name] = slices.Repeat([]filter.Bounds{b}, len(source.Info().Blocks))
		} else {
			stored = append(stored, name)
		}
	}
	ofStored, err := filter.BoundsOf(ctx, source, stored)
	maps.Copy(bounds, ofStored)
	return bounds, err
}
