package dmatrix

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
)

// vectorRows reads a column of lists of numbers, or of Spark ML vectors.
type vectorRows struct {
	values array.ListLike
	// The rest is set only for Spark's vectors. indices is nil if it has the null type.
	types, sizes []float32
	indices      array.ListLike
}

// The types of Spark's vectors.
const sparseVector, denseVector = 0, 1

func vectorRowsOf(column arrow.Array) vectorRows {
	vectors, ok := column.(*array.Struct)
	if !ok {
		return vectorRows{values: column.(array.ListLike)}
	}
	v := vectorRows{types: make([]float32, column.Len()), sizes: make([]float32, column.Len())}
	convertNumbers(v.types, vectors.Field(layout.VectorType))
	convertNumbers(v.sizes, vectors.Field(layout.VectorSize)) // A float32 is exact far beyond layout.MaxColumns.
	v.values = vectors.Field(layout.VectorValues).(array.ListLike)
	v.indices, _ = vectors.Field(layout.VectorIndices).(array.ListLike)
	return v
}

func (v vectorRows) isSparse(row int) bool { return v.types != nil && v.types[row] == sparseVector }

// length returns the number of elements that a row stands for.
func (v vectorRows) length(row int) int {
	switch {
	case v.isSparse(row) && v.sizes[row] > 0:
		return int(min(v.sizes[row], 1<<31))
	case v.isSparse(row), v.values.IsNull(row):
		return 0
	}
	from, to := v.values.ValueOffsets(row)
	return int(to - from)
}

// numbersIn returns one row of a column of lists, in the room of buffer. A null row has no numbers.
func numbersIn(lists array.ListLike, row int, buffer []float32) []float32 {
	if lists == nil || lists.IsNull(row) {
		return buffer[:0]
	}
	from, to := lists.ValueOffsets(row)
	values := array.NewSlice(lists.ListValues(), from, to)
	defer values.Release()
	buffer = slices.Grow(buffer[:0], values.Len())[:values.Len()]
	convertNumbers(buffer, values)
	return buffer
}

// notWanted is the place of an element that is not wanted.
const notWanted = -1

// wantedElements is some elements of a list or a vector.
type wantedElements struct {
	name string
	// places has an entry for each element: its place among the count that are wanted, or notWanted.
	places []int
	count  int
}

func newWantedElements(name string, width int) *wantedElements {
	return &wantedElements{name: name, places: slices.Repeat([]int{notWanted}, width)}
}

// add makes an element wanted, and returns its place.
func (w *wantedElements) add(index int) int {
	if w.places[index] == notWanted {
		w.places[index] = w.count
		w.count++
	}
	return w.places[index]
}

// columnsOf returns the first wanted element of all rows, then the second, and so on.
func (w *wantedElements) columnsOf(column arrow.Array) ([]float32, error) {
	n := column.Len()
	if column.DataType().ID() == arrow.NULL {
		return slices.Repeat([]float32{missing}, w.count*n), nil
	}
	rows := vectorRowsOf(column)
	table := make([]float32, w.count*n) // What a sparse row leaves out stays 0.
	var values, indices []float32
	for row := range n {
		if column.IsNull(row) {
			for place := range w.count {
				table[place*n+row] = missing
			}
			continue
		}
		values = numbersIn(rows.values, row, values)
		sparse := rows.isSparse(row)
		if sparse {
			indices = numbersIn(rows.indices, row, indices)
		}
		if err := w.check(rows, row, indices, len(values)); err != nil {
			return nil, err
		}
		for index, value := range values {
			if sparse {
				index = int(indices[index])
			}
			if place := w.places[index]; place != notWanted {
				table[place*n+row] = value
			}
		}
	}
	return table, nil
}

// check refuses a row of another length, and a vector that Spark would not have written. indices counts only if it is sparse.
func (w *wantedElements) check(rows vectorRows, row int, indices []float32, values int) error {
	noun := "list"
	if rows.types != nil {
		noun = "vector"
		if kind := rows.types[row]; kind != sparseVector && kind != denseVector {
			return fault.Cell(w.name, row, "vector %q has the type %v, but Spark's are 0 for sparse and 1 for dense", w.name, kind)
		}
	}
	width := len(w.places)
	if length := rows.length(row); length != width {
		return fault.Cell(w.name, row, "%s %q has %d values, where %d are expected; "+
			"all must be equally long, or else leave it out with --drop", noun, w.name, length, width)
	}
	if !rows.isSparse(row) {
		return nil
	}
	if len(indices) != values {
		return fault.Cell(w.name, row, "sparse vector %q has %d indices, but %d values", w.name, len(indices), values)
	}
	previous := float32(-1)
	for _, index := range indices {
		if isMissing(index) || index <= previous || index >= float32(width) {
			return fault.Cell(w.name, row, "sparse vector %q has the index %.0f, but its indices must ascend, from 0 to at most %d",
				w.name, index, width-1)
		}
		previous = index
	}
	return nil
}
