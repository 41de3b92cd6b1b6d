package partition

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// numbered makes batches in which each column holds the row's number times the
// column's place from 1. The test fails if any of their memory stays in use.
func numbered(t *testing.T, names []string, sizes ...int) []arrow.RecordBatch {
	allocator := memory.NewCheckedAllocator(memory.DefaultAllocator)
	t.Cleanup(func() { allocator.AssertSize(t, 0) })
	var fields []arrow.Field
	for _, name := range names {
		fields = append(fields, arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Int64})
	}
	builder := array.NewRecordBuilder(allocator, arrow.NewSchema(fields, nil))
	defer builder.Release()
	var batches []arrow.RecordBatch
	row := 0
	for _, size := range sizes {
		for range size {
			for i := range names {
				builder.Field(i).(*array.Int64Builder).Append(int64(row * (i + 1)))
			}
			row++
		}
		batch := builder.NewRecordBatch()
		t.Cleanup(batch.Release)
		batches = append(batches, batch)
	}
	return batches
}

func ints(batch arrow.RecordBatch, column int) []int64 {
	return batch.Column(column).(*array.Int64).Int64Values()
}

func TestFromBatchesReadsAnyRangeAndLeaksNothing(t *testing.T) {
	p := FromBatches("table", numbered(t, []string{"once", "twice", "thrice"}, 3, 0, 1, 4)...)
	if got := (Frame{p, FromBatches("empty")}).Sizes(); !slices.Equal(got, []int64{8, 0}) {
		t.Errorf("sizes are %v", got)
	}
	for start := range int64(9) {
		for end := start; end <= 8; end++ {
			var got, want []string
			for i := start; i < end; i++ {
				want = append(want, fmt.Sprint(3*i, i))
			}
			for batch, err := range p.Read(t.Context(), []string{"thrice", "once"}, start, end) {
				if err != nil {
					t.Fatal(err)
				}
				for i := range batch.NumRows() {
					got = append(got, fmt.Sprint(ints(batch, 0)[i], ints(batch, 1)[i]))
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("rows %d to %d are %q, want %q", start, end, got, want)
			}
		}
	}
}

func TestFromBatchesCopiesNothingAndCanStopEarly(t *testing.T) {
	batches := numbered(t, []string{"x"}, 3, 3)
	var first *int64
	for batch, err := range FromBatches("table", batches...).Read(t.Context(), []string{"x"}, 1, 6) {
		if err != nil {
			t.Fatal(err)
		}
		first = &ints(batch, 0)[0]
		break
	}
	if first != &ints(batches[0], 0)[1] {
		t.Error("the rows are not in the caller's buffer")
	}
}

func TestFromBatchesEndsAtTheFirstError(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for want, c := range map[string]struct {
		ctx     context.Context
		batches []arrow.RecordBatch
	}{
		`table: found 0 columns named "x"`:  {t.Context(), numbered(t, []string{"y"}, 2, 2)},
		`table: found 2 columns named "x"`:  {t.Context(), numbered(t, []string{"x", "x"}, 2, 2)},
		"table: batch 2 has another schema": {t.Context(), append(numbered(t, []string{"x"}, 1), numbered(t, []string{"x", "y"}, 1, 2)...)},
		"context canceled":                  {cancelled, numbered(t, []string{"x"}, 2, 2)},
	} {
		var failure error
		for _, err := range FromBatches("table", c.batches...).Read(c.ctx, []string{"x"}, 0, 4) {
			if failure != nil {
				t.Errorf("something followed %v", failure)
			}
			failure = errors.Join(failure, err)
		}
		if failure == nil || !strings.HasPrefix(failure.Error(), want) {
			t.Errorf("got %v, want %s", failure, want)
		}
	}
}
