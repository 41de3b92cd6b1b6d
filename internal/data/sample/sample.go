// Package sample makes rows for tests.
package sample

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Batch returns the rows from first up to end of an endless table that is always the same. Its columns
// are id, a, b (with nulls), flag, city (a dictionary), query, and y, which is 0 or 1.
func Batch(allocator memory.Allocator, first, end int) arrow.RecordBatch {
	builder := array.NewRecordBuilder(allocator, arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64},
		{Name: "a", Type: arrow.PrimitiveTypes.Float32},
		{Name: "b", Type: arrow.PrimitiveTypes.Float64, Nullable: true},
		{Name: "flag", Type: arrow.FixedWidthTypes.Boolean},
		{Name: "city", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int16, ValueType: arrow.BinaryTypes.String}},
		{Name: "query", Type: arrow.BinaryTypes.String},
		{Name: "y", Type: arrow.PrimitiveTypes.Int8},
	}, nil))
	defer builder.Release()
	for id := first; id < end; id++ {
		random := rand.New(rand.NewPCG(7, uint64(id)))
		a, b, city := random.NormFloat64(), random.NormFloat64(), random.IntN(9)
		y := 0
		if a+math.Sin(2*b)+math.Cos(float64(3*city))+random.NormFloat64()/2 > 0 {
			y = 1
		}
		cells := []any{id, a, b, a > 1, fmt.Sprint("city ", city), fmt.Sprint("query ", random.IntN(40)), y}
		if random.IntN(10) == 0 {
			cells[2] = array.NullValueStr
		}
		for i, cell := range cells {
			if err := builder.Field(i).AppendValueFromString(fmt.Sprint(cell)); err != nil {
				panic(err)
			}
		}
	}
	return builder.NewRecordBatch()
}

// Batches returns that table cut at the given rows: the edges 0, 10, 25 give batches of 10 and 15 rows.
func Batches(allocator memory.Allocator, edges ...int) (batches []arrow.RecordBatch) {
	for i := 1; i < len(edges); i++ {
		batches = append(batches, Batch(allocator, edges[i-1], edges[i]))
	}
	return batches
}
