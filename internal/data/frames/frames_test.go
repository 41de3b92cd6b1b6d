package frames

import (
	"context"
	"iter"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/internal/data/sample"
	"github.com/xgbrun/xgbrun/internal/transport/chunks"
	"github.com/xgbrun/xgbrun/partition"
)

type counted struct {
	partition.Partition
	batches *int
}

func (c counted) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for batch, err := range c.Partition.Read(ctx, columns, start, end) {
			if *c.batches++; !yield(batch, err) {
				return
			}
		}
	}
}

func TestAWorkerThatDoesNotReadHoldsUpTheDriver(t *testing.T) {
	const rows, many = 10_000, 1000
	batch := sample.Batch(memory.DefaultAllocator, 0, rows) // 80 kB of ids
	synctest.Test(t, func(t *testing.T) {
		var read int
		frame := partition.Frame{counted{partition.FromBatches("rows", slices.Repeat([]arrow.RecordBatch{batch}, many)...), &read}}
		source := func(context.Context) ([]Input, error) { return []Input{{Frame: frame}}, nil }
		client, server := connect(t.Context(), source, func(any) {})
		sets, err := client.Sets(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, err := range sets[0].Frame[0].Read(t.Context(), []string{"id"}, 0, rows*many) {
			synctest.Wait()
			if ahead := read * 8 * rows; err != nil || read < 2 || ahead > (window+2)*chunks.Size {
				t.Errorf("the driver is %d bytes ahead: %v", ahead, err)
			}
			break
		}
		if server.Wait(); read == many {
			t.Error("the driver went on after the worker stopped")
		}
	})
}
