// Package partition describes tables that come in parts, and plans who reads which rows.
//
// Rows are ordered: first by their partition's place in the Frame, then within it.
// Everything here is a pure function of that order, of row counts and of schemas.
package partition

import (
	"context"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
)

// Partition is a part of a table that can be read again and again, in any
// ranges and concurrently: a file, or record batches in memory.
type Partition interface {
	// Info describes the partition without decoding it.
	Info() Info
	// Read yields the rows from start up to end, with just the named columns, in
	// the order given. A batch is valid until the next one is asked for; retain
	// it to keep it longer. Nothing follows an error.
	Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error]
}

// Info describes a Partition.
type Info struct {
	// Name identifies the partition in messages: a file's path, say.
	Name string
	// Schema is nil only for a partition that has neither rows nor columns. Batches have its types, except that
	// Parquet's INT96 timestamps come in microseconds where nanoseconds cannot hold them.
	Schema *arrow.Schema
	// Blocks gives the rows in each run that is decoded as one, such as a row group.
	Blocks []int64
	// Digest, if set, tells partitions of the same name and size apart.
	Digest string
	// RowWise says that reading some columns costs about as much as reading all.
	RowWise bool
	// TextBytes gives, by the name of a top-level column, about how many bytes its text or binary values take once they
	// are decoded, over all rows. It comes from a file's footer or headers. It is nil if no such column is known.
	TextBytes map[string]int64
	// SourceRow is set if the partition has only some rows of the file or batches that Name stands for.
	// It returns the place there of a row that has been read, so that messages can point at it. Both count from 0.
	SourceRow func(row int64) int64
}

// Rows returns the number of rows.
func (i Info) Rows() int64 {
	var rows int64
	for _, n := range i.Blocks {
		rows += n
	}
	return rows
}
