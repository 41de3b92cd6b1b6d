package files

import "github.com/apache/arrow-go/v18/parquet/pqarrow"

// fieldAt returns a column, or a field of a struct, as a column of its own. path is that of a layout.Expanded.
// A field needs nothing from its siblings: its own definition levels tell where a struct around it is null.
func fieldAt(manifest *pqarrow.SchemaManifest, path []int) pqarrow.SchemaField {
	field := manifest.Fields[path[0]]
	nullable := field.Field.Nullable
	for _, child := range path[1:] {
		field = field.Children[child]
		nullable = nullable || field.Field.Nullable
	}
	field.Field = new(*field.Field)
	field.Field.Nullable = nullable
	return field
}

// leavesOf appends the numbers of the Parquet columns that make up a field. A nested field has several.
func leavesOf(field pqarrow.SchemaField, leaves []int) []int {
	if field.IsLeaf() {
		return append(leaves, field.ColIndex)
	}
	for _, child := range field.Children {
		leaves = leavesOf(child, leaves)
	}
	return leaves
}
