package cgo

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func TestCategoriesWithTooMuchTextAreRefused(t *testing.T) {
	const want = "feature 1: its categories have 2147483648 bytes of text, but a model can store at most 2147483647"
	names := slices.Repeat([]string{strings.Repeat("x", 1<<20)}, 1<<11) // They share their bytes.
	columns := []Column{{Values: []float32{0}}, {Values: []float32{0}, Categorical: true, Categories: Categories{Text: names}}}
	thread := newThread(t)

	_, err := thread.NewMatrix(columns)
	expectError(t, err, want)
	batch := func(int) (Batch, error) { return Batch{Columns: columns}, nil }
	_, err = thread.NewQuantileMatrix(Quantile{Batches: 1, MaxBin: 16, Batch: batch})
	expectError(t, err, want)
}

func TestGroupsWhoseSumWrapsAroundAreRefused(t *testing.T) {
	matrix := matrixOf(newThread(t), 1, 2, 3, 4)
	// In 32 bits these add up to the matrix's four rows.
	expectError(t, matrix.SetGroups([]uint32{math.MaxUint32, 5}), "the queries have 4294967300 rows")
}
