package frames

import (
	"context"
	"iter"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/internal/data/sample"
	"github.com/xgbrun/xgbrun/internal/storage/stall"
	"github.com/xgbrun/xgbrun/partition"
)

// slow is a partition that pauses before each batch.
type slow struct {
	partition.Partition
	pause time.Duration
}

func (s slow) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for batch, err := range s.Partition.Read(ctx, columns, start, end) {
			time.Sleep(s.pause)
			if !yield(batch, err) {
				return
			}
		}
	}
}

func TestOnlyAPartitionThatGivesNoBatchStalls(t *testing.T) {
	const rows, many = 2, 10 // All of them do not fill a chunk.
	batches := slices.Repeat([]arrow.RecordBatch{sample.Batch(memory.DefaultAllocator, 0, rows)}, many)
	for pause, want := range map[time.Duration]string{
		50 * time.Second: "",
		70 * time.Second: "rows: reading it has made no progress for 1m0s (--read-timeout)",
	} {
		synctest.Test(t, func(t *testing.T) {
			source := sync.OnceValue(func() []Input {
				time.Sleep(time.Hour) // The driver waits for a caller's record readers.
				return []Input{{Frame: partition.Frame{slow{partition.FromBatches("rows", batches...), pause}}}}
			})
			client, server := connect(t.Context(), func(context.Context) ([]Input, error) { return source(), nil }, func(any) {})
			defer server.Wait()
			ctx, cancel := context.WithCancelCause(t.Context())
			ctx = stall.With(ctx, &stall.Alarm{Timeout: time.Minute, Warn: func(string) {}, Lose: cancel})
			sets, err := client.Sets(ctx)
			if err != nil {
				t.Fatal(err)
			}
			var got string
			for _, err := range sets[0].Frame[0].Read(ctx, []string{"id"}, 0, rows*many) {
				if err != nil {
					got = err.Error()
				}
			}
			if got != want {
				t.Errorf("pauses of %v gave %q, want %q", pause, got, want)
			}
		})
	}
}
