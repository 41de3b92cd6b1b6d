package sample

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Tests compare jobs on batches that are cut in different places, which proves nothing unless this holds.
func TestBatchesAreSlicesOfOneTable(t *testing.T) {
	whole := Batch(memory.DefaultAllocator, 0, 100)
	row := 0
	for _, batch := range Batches(memory.DefaultAllocator, 0, 1, 1, 40, 100) {
		for i := range int(batch.NumRows()) {
			for c, column := range batch.Columns() {
				if got, want := column.ValueStr(i), whole.Column(c).ValueStr(row); got != want {
					t.Fatalf("row %d of %s is %s, want %s", row, batch.ColumnName(c), got, want)
				}
			}
			row++
		}
	}
	if nulls := whole.Column(2).NullN(); row != 100 || nulls == 0 {
		t.Errorf("the batches have %d rows, and b has %d nulls", row, nulls)
	}
}
