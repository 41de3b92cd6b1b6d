// Package keep copies input columns to a prediction's output, which needs one type where files may have several.
package keep

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/apache/arrow-go/v18/arrow/bitutil"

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
	return nil, fault.File(c.Source, c.Name, "column %q has the type %v here and another in other files, so it cannot be kept", c.Name, c.Type)
}

// Convert returns values as a new array of the type to. It fails where a value would change.
func Convert(ctx context.Context, values arrow.Array, to arrow.DataType) (arrow.Array, error) {
	switch kind := layout.KindOf(values.DataType()); {
	case arrow.TypeEqual(values.DataType(), to):
		values.Retain()
		return values, nil
	case kind == layout.Null:
		return array.MakeArrayOfNull(memory.DefaultAllocator, to, values.Len()), nil
	case kind == layout.Text: // Arrow cannot cast every kind of string.
		return text(values), nil
	}
	if lists, ok := values.(*array.FixedSizeList); ok && to.ID() == arrow.LIST {
		return unfix(lists, to), nil
	}
	return compute.CastArray(ctx, values, compute.SafeCastOptions(to))
}

func unfix(lists *array.FixedSizeList, to arrow.DataType) arrow.Array {
	// A null row must take no room, or Arrow's writer puts its values in the next.
	offsets, valid := make([]int32, 1, lists.Len()+1), make([]byte, (lists.Len()+7)/8)
	parts := []arrow.Array{array.NewSlice(lists.ListValues(), 0, 0)}
	for i := range lists.Len() {
		from, end := lists.ValueOffsets(i)
		if lists.IsNull(i) {
			end = from
		}
		bitutil.SetBitTo(valid, i, lists.IsValid(i))
		offsets, parts = append(offsets, offsets[i]+int32(end-from)), append(parts, array.NewSlice(lists.ListValues(), from, end))
	}
	values, _ := array.Concatenate(parts, memory.DefaultAllocator) // They are of one type.
	buffers := []*memory.Buffer{memory.NewBufferBytes(valid), memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(offsets))}
	return array.MakeFromData(array.NewData(to, lists.Len(), buffers, []arrow.ArrayData{values.Data()}, lists.NullN(), 0))
}

func text(values arrow.Array) arrow.Array {
	entries, index := values, func(i int) int { return i }
	if encoded, ok := values.(*array.Dictionary); ok {
		entries, index = encoded.Dictionary(), encoded.GetValueIndex
	}
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	defer builder.Release()
	for i := range values.Len() {
		if values.IsNull(i) || entries.IsNull(index(i)) {
			builder.AppendNull()
		} else {
			builder.Append(entries.ValueStr(index(i)))
		}
	}
	return builder.NewArray()
}
