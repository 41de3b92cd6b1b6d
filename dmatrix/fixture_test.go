package dmatrix

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/partition"
)

var (
	float64s = arrow.PrimitiveTypes.Float64
	int64s   = arrow.PrimitiveTypes.Int64
	texts    = arrow.BinaryTypes.String
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func dictionaryOf(values arrow.DataType) arrow.DataType {
	return &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: values}
}

// parse reads values in JSON, with commas between them.
func parse(kind arrow.DataType, values string) arrow.Array {
	a, _, err := array.FromJSON(memory.DefaultAllocator, kind, strings.NewReader("["+values+"]"))
	return must(a, err)
}

func encode(c Column, values arrow.Array) ([]float32, error) {
	dst := make([]float32, values.Len())
	return dst, c.Encode(dst, values)
}

// part makes a partition with the columns a, b and so on, in blocks of the given rows.
func part(name string, block int, columns ...arrow.Array) partition.Partition {
	var fields []arrow.Field
	for i, column := range columns {
		fields = append(fields, arrow.Field{Name: string(rune('a' + i)), Type: column.DataType(), Nullable: true})
	}
	whole := array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, -1)
	var batches []arrow.RecordBatch
	for start := int64(0); start < whole.NumRows(); start += int64(block) {
		batches = append(batches, whole.NewSlice(start, min(start+int64(block), whole.NumRows())))
	}
	return partition.FromBatches(name, batches...)
}

func everything(frame partition.Frame) partition.Share { return partition.Plan(frame.Sizes(), 1)[0] }

func newSpool(t *testing.T, rows, columns int) *Spool {
	s := must(NewSpool(rows, columns, SpoolOptions{}))
	t.Cleanup(s.Close)
	return s
}

// expect compares as text, in which NaN equals NaN and every float32 has its own form.
func expect(t *testing.T, what, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("%v:\n got %s\nwant %s", what, text, want)
	}
}
