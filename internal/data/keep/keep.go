// Package keep copies input columns to a prediction's output. The output needs one type for a column, even where the
// input files give it several.
package keep

import (
	"context"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
)

// Type returns the type of a column in the output. Dictionaries are unpacked, since each file has its own.
func Type(c layout.Column) (arrow.DataType, error) {
	switch {
	case c.Kind == layout.Text, c.Loose && c.Verbatim:
		return arrow.BinaryTypes.String, nil
	case !c.Mixed && c.Type.ID() == arrow.FIXED_SIZE_LIST: // pyarrow cannot read a null one back from Parquet.
		return arrow.ListOf(c.Type.DataType.(*arrow.FixedSizeListType).Elem()), nil
	case !c.Mixed:
		return c.Type.DataType, nil
	case c.Kind == layout.Integer:
		return arrow.PrimitiveTypes.Int64, nil
	case c.Kind == layout.Real:
		return arrow.PrimitiveTypes.Float64, nil
	case c.Kind == layout.Instant:
		common := arrow.TimestampType{Unit: arrow.Microsecond}
		if first, ok := c.Type.DataType.(*arrow.TimestampType); ok {
			common = arrow.TimestampType{Unit: max(first.Unit, common.Unit), TimeZone: first.TimeZone}
		}
		return &common, nil
	}
	return nil, fault.File(c.Source, c.Name,
		"column %q has the type %v here and another in other files, so it cannot be kept", c.Name, c.Type)
}

// Convert returns values as a new array of the type to. It fails where a value would change, or where the values are
// too many for the 32-bit offsets of that type.
func Convert(ctx context.Context, values arrow.Array, to arrow.DataType) (arrow.Array, error) {
	kind := layout.KindOf(values.DataType())
	switch {
	case arrow.TypeEqual(values.DataType(), to):
		values.Retain()
		return values, nil
	case kind == layout.Null:
		return array.MakeArrayOfNull(memory.DefaultAllocator, to, values.Len()), nil
	case kind == layout.Text: // Arrow cannot cast every kind of string.
		return toStrings(values)
	}
	if lists, ok := values.(*array.FixedSizeList); ok && to.ID() == arrow.LIST {
		return toVariableLists(lists, to)
	}
	return compute.CastArray(ctx, values, compute.SafeCastOptions(to))
}

// toVariableLists converts lists of a fixed size to the list type to, whose rows have offsets.
func toVariableLists(lists *array.FixedSizeList, to arrow.DataType) (arrow.Array, error) {
	offsets := make([]int32, 1, lists.Len()+1)
	valid := make([]byte, (lists.Len()+7)/8)
	parts := []arrow.Array{array.NewSlice(lists.ListValues(), 0, 0)}
	var total int64
	for i := range lists.Len() {
		from, end := lists.ValueOffsets(i)
		if lists.IsNull(i) { // A null row must take no room, or Arrow's writer puts its values in the next row.
			end = from
		}
		total += end - from
		if total > math.MaxInt32 {
			return nil, fault.Input("its lists have more than %d elements in one batch of rows, which is the limit", math.MaxInt32)
		}
		bitutil.SetBitTo(valid, i, lists.IsValid(i))
		offsets = append(offsets, int32(total))
		parts = append(parts, array.NewSlice(lists.ListValues(), from, end))
	}
	values, err := array.Concatenate(parts, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	buffers := []*memory.Buffer{memory.NewBufferBytes(valid), memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(offsets))}
	data := array.NewData(to, lists.Len(), buffers, []arrow.ArrayData{values.Data()}, lists.NullN(), 0)
	return array.MakeFromData(data), nil
}

// toStrings converts text of any encoding, a dictionary included, to plain strings.
func toStrings(values arrow.Array) (arrow.Array, error) {
	entries := values
	entryOf := func(row int) int { return row }
	if encoded, ok := values.(*array.Dictionary); ok {
		entries = encoded.Dictionary()
		entryOf = encoded.GetValueIndex
	}
	isNull := func(row int) bool { return values.IsNull(row) || entries.IsNull(entryOf(row)) }

	var total int64
	for row := range values.Len() {
		if !isNull(row) {
			total += int64(len(entries.ValueStr(entryOf(row))))
		}
	}
	if total > math.MaxInt32 { // Arrow's builder would let its offsets wrap around.
		return nil, fault.Input("it has more than %d bytes of text in one batch of rows, which is the limit", math.MaxInt32)
	}

	builder := array.NewStringBuilder(memory.DefaultAllocator)
	defer builder.Release()
	for row := range values.Len() {
		if isNull(row) {
			builder.AppendNull()
		} else {
			builder.Append(entries.ValueStr(entryOf(row)))
		}
	}
	return builder.NewArray(), nil
}
