package subset

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// A mask is an array of bools without nulls, which is true for the selected rows. Go's collector frees it.

// allSelected returns the bits of a mask that selects so many rows.
func allSelected(rows int64) []byte {
	bits := make([]byte, bitutil.BytesForBits(rows))
	bitutil.SetBitsTo(bits, 0, rows, true)
	return bits
}

func newMask(bits []byte, rows int64) *array.Boolean {
	return array.NewBoolean(int(rows), memory.NewBufferBytes(bits), nil, 0)
}

func bitsOf(mask *array.Boolean) (bits []byte, offset int) {
	return mask.Data().Buffers()[1].Bytes(), mask.Data().Offset()
}

func sliceMask(mask *array.Boolean, from, to int64) *array.Boolean {
	return array.NewSlice(mask, from, to).(*array.Boolean)
}

func countSelected(mask *array.Boolean) int64 {
	bits, offset := bitsOf(mask)
	return int64(bitutil.CountSetBits(bits, offset, mask.Len()))
}

// placeOf returns the place in a mask of the selected row that has n selected rows before it.
func placeOf(mask *array.Boolean, n int64) int64 {
	const stride = 1 << 10
	bits, offset := bitsOf(mask)
	row := 0
	for row+stride <= mask.Len() {
		selected := int64(bitutil.CountSetBits(bits, offset+row, stride))
		if selected > n {
			break
		}
		n -= selected
		row += stride
	}
	for ; n > 0 || !mask.Value(row); row++ {
		if mask.Value(row) {
			n--
		}
	}
	return int64(row)
}

// applyMask returns a new batch of the selected rows, of which there must be some.
func applyMask(ctx context.Context, batch arrow.RecordBatch, mask *array.Boolean) (arrow.RecordBatch, error) {
	rows := countSelected(mask)
	if first := placeOf(mask, 0); placeOf(mask, rows-1) == first+rows-1 { // They are adjacent, so nothing is copied.
		return batch.NewSlice(first, first+rows), nil
	}
	// Arrow's own filter panics on a mask that is a slice, and would go through the mask again for each column.
	places := array.NewInt64Builder(memory.DefaultAllocator)
	places.Reserve(int(rows))
	for row := range mask.Len() {
		if mask.Value(row) {
			places.UnsafeAppend(int64(row))
		}
	}
	indices := places.NewArray()
	columns := make([]arrow.Array, batch.NumCols())
	for i, values := range batch.Columns() {
		selected, err := compute.TakeArray(ctx, values, indices)
		if errors.Is(err, arrow.ErrNotImplemented) {
			selected, err = joinRuns(values, mask)
		}
		if err != nil {
			return nil, err
		}
		defer selected.Release()
		columns[i] = selected
	}
	return array.NewRecordBatch(batch.Schema(), columns, rows), nil
}

// joinRuns selects values of the types that Arrow cannot take from, such as string views. It is slower.
func joinRuns(values arrow.Array, mask *array.Boolean) (arrow.Array, error) {
	var runs []arrow.Array
	for row := 0; row < mask.Len(); row++ {
		first := row
		for row < mask.Len() && mask.Value(row) {
			row++
		}
		if row > first {
			run := array.NewSlice(values, int64(first), int64(row))
			defer run.Release()
			runs = append(runs, run)
		}
	}
	return array.Concatenate(runs, memory.DefaultAllocator)
}
