package frames

import (
	"io"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// A batch on the way has about this many values at most, since its receiver holds it whole.
const batchValues = 1 << 18

// Encode writes batches as an Arrow IPC stream. If there are none, it writes
// only schema, or nothing if that is nil.
func Encode(w io.Writer, schema *arrow.Schema, batches iter.Seq2[arrow.RecordBatch, error]) (err error) {
	var writer *ipc.Writer
	defer func() {
		if writer == nil && schema != nil && err == nil {
			writer = ipc.NewWriter(w, ipc.WithSchema(schema))
		}
		if writer != nil { // It holds on to dictionaries.
			if closing := writer.Close(); err == nil {
				err = closing
			}
		}
	}()
	for batch, err := range batches {
		if err != nil {
			return err
		}
		if writer == nil {
			writer = ipc.NewWriter(w, ipc.WithSchema(batch.Schema()))
		}
		step := max(batchValues/max(batch.NumCols(), 1), 1<<10)
		for from := int64(0); from < batch.NumRows(); from += step {
			part := batch.NewSlice(from, min(from+step, batch.NumRows()))
			err := writer.Write(part)
			if part.Release(); err != nil {
				return err
			}
		}
	}
	return nil
}
