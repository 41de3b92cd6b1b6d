package files

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
)

// polars writes 128-bit integers, which Arrow's format does not have, and Arrow refuses any schema with one.
// Such a column is described as numbers, and refused only when it is read.

// int128Columns has the numbers of the top-level columns of 128-bit integers.
type int128Columns []int

// disguiseInt128 changes each 128-bit integer in a schema message to 16 bytes of binary, which has the same buffers.
func disguiseInt128(meta []byte) (columns int128Columns) {
	_, schema := headerOf(meta)
	for i, field := range schema.tables(schemaFields) {
		if disguiseField(field) {
			columns = append(columns, i)
		}
	}
	return columns
}

// disguiseField reports whether the field itself was changed, rather than one of its children.
func disguiseField(field flatTable) bool {
	const integer, fixedSizeBinary, width = 2, 15, 0 // Both types have their width first: in bits, and in bytes.
	for _, child := range field.tables(fieldChildren) {
		disguiseField(child)
	}
	if field.GetByteSlot(slot(fieldTypeKind), 0) != integer || field.table(fieldType).GetInt32Slot(slot(width), 0) != 128 {
		return false
	}
	field.MutateByteSlot(slot(fieldTypeKind), fixedSizeBinary)
	field.table(fieldType).MutateInt32Slot(slot(width), 16)
	return true
}

// describe returns the schema with these columns as numbers.
func (columns int128Columns) describe(schema *arrow.Schema) *arrow.Schema {
	if len(columns) == 0 {
		return schema
	}
	fields := schema.Fields()
	for _, column := range columns {
		fields[column].Type = &arrow.Decimal128Type{Precision: 38}
	}
	return arrow.NewSchema(fields, new(schema.Metadata()))
}

// refuse fails if one of these columns is wanted.
func (columns int128Columns) refuse(all layout.Expanded, wanted []int) error {
	for _, column := range wanted {
		if slices.Contains(columns, all.Path(column)[0]) {
			name := all.Schema.Field(column).Name
			return fault.File("", name,
				"column %q holds 128-bit integers, which cannot be read; cast it to Int64 or Float64, or drop it", name)
		}
	}
	return nil
}
