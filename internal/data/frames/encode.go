package frames

import (
	"io"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// batchValues is about the most values in a batch that is sent. The receiver holds a whole batch in memory.
const batchValues = 1 << 18

// Encode writes batches as an Arrow IPC stream. If there are none, it writes
// only schema, or nothing if that is nil.
func Encode(w io.Writer, schema *arrow.Schema, batches iter.Seq2[arrow.RecordBatch, error]) (err error) {
	var writer *ipc.Writer
	defer func() {
		if writer == nil && schema != nil && err == nil {
			writer = ipc.NewWriter(w, ipc.WithSchema(schema))
		}
		if writer != nil { // Close it after an error too, to release the dictionaries that it holds.
			closeErr := writer.Close()
			if err == nil {
				err = closeErr
			}
		}
	}()
	for batch, err := range inSmallBatches(batches) {
		if err != nil {
			return err
		}
		if writer == nil {
			writer = ipc.NewWriter(w, ipc.WithSchema(batch.Schema()))
		}
		if batch.NumRows() == 0 {
			continue
		}
		if err := writer.Write(batch); err != nil {
			return err
		}
	}
	return nil
}

// inSmallBatches slices batches into ones of about batchValues. A batch without rows stays, for the sake of its schema.
func inSmallBatches(batches iter.Seq2[arrow.RecordBatch, error]) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for batch, err := range batches {
			if err != nil {
				yield(nil, err)
				return
			}
			step := max(batchValues/max(batch.NumCols(), 1), 1<<10)
			for from := int64(0); from == 0 || from < batch.NumRows(); from += step {
				part := batch.NewSlice(from, min(from+step, batch.NumRows()))
				more := yield(part, nil)
				part.Release()
				if !more {
					return
				}
			}
		}
	}
}
