package files

import (
	"context"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/partition"
)

// derivation says how to get a column that a file may not store as it is: a folder's key, say, or a table's renamed column.
type derivation struct {
	// stored names the file's column that it is made of. It is nil if there is none.
	stored *string
	// make, if set, returns so many values, which the caller releases. It gets those of the stored column, or nil.
	make func(stored arrow.Array, rows int) (arrow.Array, error)
}

// readDerived is the Read of a partition that derives its columns from a file's.
func readDerived(
	ctx context.Context, file partition.Partition, columns []string, derive func(column string) derivation, start, end int64,
) iter.Seq2[arrow.RecordBatch, error] {
	derivations := make([]derivation, len(columns))
	var stored []string
	for i, name := range columns {
		derivations[i] = derive(name)
		if derivations[i].stored != nil {
			stored = append(stored, *derivations[i].stored)
		}
	}
	name := file.Info().Name
	batches := emptyBatches(end - start)
	if len(stored) > 0 {
		batches = file.Read(ctx, stored, start, end)
	}
	return func(yield func(arrow.RecordBatch, error) bool) {
		for batch, err := range batches {
			if err == nil {
				batch, err = deriveBatch(name, batch, columns, derivations)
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

// emptyBatches yields so many rows without columns. It stands in for a file of which nothing needs to be read.
func emptyBatches(rows int64) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for done := int64(0); done < rows; done += maxBatchRows {
			if !yield(array.NewRecordBatch(arrow.NewSchema(nil, nil), nil, min(rows-done, maxBatchRows)), nil) {
				return
			}
		}
	}
}

// deriveBatch returns a new batch of some columns. stored has the stored column of each derivation that names one.
func deriveBatch(file string, stored arrow.RecordBatch, columns []string, derivations []derivation) (arrow.RecordBatch, error) {
	fields := make([]arrow.Field, len(columns))
	arrays := make([]arrow.Array, len(columns))
	unused := slices.Clone(stored.Columns())
	for i, d := range derivations {
		if d.stored != nil {
			arrays[i], unused = unused[0], unused[1:]
		}
		if d.make != nil {
			made, err := d.make(arrays[i], int(stored.NumRows()))
			if err != nil {
				return nil, fault.File(file, columns[i], "column %q does not have the table's type: %v", columns[i], err)
			}
			defer made.Release()
			arrays[i] = made
		}
		fields[i] = arrow.Field{Name: columns[i], Type: arrays[i].DataType(), Nullable: true}
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, stored.NumRows()), nil
}
