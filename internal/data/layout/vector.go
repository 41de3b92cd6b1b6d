package layout

import "github.com/apache/arrow-go/v18/arrow"

// The fields of the struct in which Spark ML stores a vector.
const (
	// VectorType is 0 for a sparse vector, and 1 for a dense one, which has only values.
	VectorType = iota
	VectorSize
	VectorIndices
	VectorValues
)

// IsSparkVector reports whether a type is that of Spark ML's vectors: struct<type, size, indices, values>.
func IsSparkVector(t arrow.DataType) bool {
	vector, ok := t.(*arrow.StructType)
	if !ok || vector.NumFields() != 4 {
		return false
	}
	for i, name := range []string{"type", "size", "indices", "values"} {
		if vector.Field(i).Name != name {
			return false
		}
	}
	// A program that infers types from the values finds none for the size and the indices of dense vectors.
	isInteger := func(t arrow.DataType) bool { return arrow.IsInteger(t.ID()) || t.ID() == arrow.NULL }
	indices := vector.Field(VectorIndices).Type
	hasIndices := indices.ID() == arrow.NULL || IsNumberList(indices) && isInteger(indices.(arrow.ListLikeType).Elem())
	return hasIndices && IsNumberList(vector.Field(VectorValues).Type) &&
		arrow.IsInteger(vector.Field(VectorType).Type.ID()) && isInteger(vector.Field(VectorSize).Type)
}

// IsNumberList reports whether a type is a list of numbers.
func IsNumberList(t arrow.DataType) bool {
	list, ok := t.(arrow.ListLikeType)
	return ok && t.ID() != arrow.MAP && KindOf(list.Elem()) <= Real
}
