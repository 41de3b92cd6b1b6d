package main

import (
	"math"
	"math/rand/v2"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/partition"
)

// rowsOf stands for the data that a slot holds. It gives the same rows each time.
func rowsOf(slot int) partition.Frame {
	var fields []arrow.Field
	for _, name := range []string{"a", "b", "y"} {
		fields = append(fields, arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Float64})
	}
	rows := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	defer rows.Release()
	random := rand.New(rand.NewPCG(1, uint64(slot)))
	for range 5000 * (slot + 1) {
		a, b := random.NormFloat64(), random.NormFloat64()
		for i, v := range []float64{a, b, a + math.Sin(3*b)} {
			rows.Field(i).(*array.Float64Builder).Append(v)
		}
	}
	return partition.FrameOf(rows.NewRecordBatch())
}
