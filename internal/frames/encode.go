package frames

import (
	"bufio"
	"io"
	"iter"
	"slices"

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

// Chunked passes what write writes to send, in pieces of 1 to ChunkSize bytes. send must not keep them.
func Chunked(write func(io.Writer) error, send func([]byte) error) error {
	var failed error
	out := bufio.NewWriterSize(writerFunc(func(p []byte) (int, error) {
		for piece := range slices.Chunk(p, ChunkSize) {
			if failed = send(piece); failed != nil {
				return 0, failed
			}
		}
		return len(p), nil
	}), ChunkSize/4)
	err := write(out)
	if failed != nil { // Arrow does not always wrap it.
		return failed
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// ChunkReader reads the pieces that Next returns, up to the first error.
type ChunkReader struct {
	Next func() ([]byte, error)

	unread []byte
	err    error
}

func (r *ChunkReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.unread, r.err = r.Next()
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// Cause returns the error of Next in place of err, if that is what broke a decoder.
func (r *ChunkReader) Cause(err error) error {
	if err != nil && r.err != nil && r.err != io.EOF { //nolint:errorlint // Next returns it as it is.
		return r.err
	}
	return err
}
