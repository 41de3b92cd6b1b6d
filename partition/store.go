package partition

import (
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
)

// Store reads and writes tables in files. Package files implements it. Workers
// are handed one, so that a program can use them without linking its readers.
type Store interface {
	// Open returns the partitions under paths, in order.
	Open(ctx context.Context, paths []string) (Frame, error)
	// NewWriter encodes batches to w, in the format that a file called name has.
	NewWriter(w io.Writer, name string, schema *arrow.Schema) (Writer, error)
}

// Writer encodes a table.
type Writer interface {
	Write(arrow.RecordBatch) error
	// Close completes the table.
	Close() error
}
