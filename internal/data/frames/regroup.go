package frames

import (
	"cmp"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Regroup reads an Arrow IPC stream as batches of the given sizes, in Go's memory.
func Regroup(stream io.Reader, sizes []int64) ([]arrow.RecordBatch, error) {
	reader, err := ipc.NewReader(stream)
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	batches := make([]arrow.RecordBatch, len(sizes))
	var current arrow.RecordBatch
	var used int64 // rows of current that are in a batch already
	for i, size := range sizes {
		parts := make([][]arrow.Array, reader.Schema().NumFields())
		for missing := size; missing > 0; {
			if current == nil || used == current.NumRows() {
				if !reader.Next() {
					return nil, cmp.Or(reader.Err(), io.ErrUnexpectedEOF)
				}
				current, used = reader.RecordBatch(), 0
			}
			n := min(missing, current.NumRows()-used)
			for c, column := range current.Columns() {
				parts[c] = append(parts[c], array.NewSlice(column, used, used+n))
			}
			missing -= n
			used += n
		}
		if batches[i], err = join(reader.Schema(), parts, size); err != nil {
			return nil, err
		}
	}
	return batches, nil
}

// join makes one batch from the pieces of each column.
func join(schema *arrow.Schema, parts [][]arrow.Array, rows int64) (arrow.RecordBatch, error) {
	columns := make([]arrow.Array, len(parts))
	for c := range columns {
		if rows == 0 {
			columns[c] = array.MakeArrayOfNull(memory.DefaultAllocator, schema.Field(c).Type, 0)
			continue
		}
		column, err := array.Concatenate(parts[c], memory.DefaultAllocator)
		if err != nil {
			return nil, err
		}
		columns[c] = column
	}
	return array.NewRecordBatch(schema, columns, rows), nil
}

// Whole reads an Arrow IPC stream as one batch, in Go's memory.
func Whole(stream io.Reader) (arrow.RecordBatch, error) {
	reader, err := ipc.NewReader(stream)
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	parts := make([][]arrow.Array, reader.Schema().NumFields())
	var rows int64
	for reader.Next() {
		for c, column := range reader.RecordBatch().Columns() {
			column.Retain()
			parts[c] = append(parts[c], column)
		}
		rows += reader.RecordBatch().NumRows()
	}
	if err := reader.Err(); err != nil {
		return nil, err
	}
	return join(reader.Schema(), parts, rows)
}
