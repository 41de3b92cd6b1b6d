package layout

import (
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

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
	hasIndices := indices.ID() == arrow.NULL || isNumberList(indices) && isInteger(indices.(arrow.ListLikeType).Elem())
	return hasIndices && isNumberList(vector.Field(VectorValues).Type) &&
		arrow.IsInteger(vector.Field(VectorType).Type.ID()) && isInteger(vector.Field(VectorSize).Type)
}

// HasElements reports whether a type is a list of numbers or a Spark ML vector, each element of which can be a column.
func HasElements(t arrow.DataType) bool { return isNumberList(t) || IsSparkVector(t) }

// SplitElement splits the name of such a column, as v_3 into v and 3. ok is false for a name of another form.
func SplitElement(name string) (list string, index int, ok bool) {
	underscore := strings.LastIndexByte(name, '_')
	if underscore < 0 {
		return "", 0, false
	}
	digits := name[underscore+1:]
	index, err := strconv.Atoi(digits)
	return name[:underscore], index, err == nil && index >= 0 && strconv.Itoa(index) == digits
}

func isNumberList(t arrow.DataType) bool {
	list, ok := t.(arrow.ListLikeType)
	return ok && t.ID() != arrow.MAP && KindOf(list.Elem()) <= Real
}
