package storage

import (
	"context"
	"io"
)

// File is a file that can be read by ranges. It holds nothing open.
type File interface {
	// Open returns a reader for one goroutine.
	Open(ctx context.Context) (Reader, error)
	// OpenMetadata is Open for reading small parts that later readers need too, such as a footer.
	// If reads are costly, the File keeps those parts. No other reader of the File may be open meanwhile.
	OpenMetadata(ctx context.Context) (Reader, error)
	// CostlyReads reports whether each read is a request over a network, so that many small ones are slow.
	CostlyReads() bool
}

// Range is the bytes of a file from one offset up to, but without, another.
type Range struct{ From, To int64 }

// Reader is an open File.
type Reader struct {
	*io.SectionReader
	// Version is as in Match, at the time of opening. It is empty if the file could change and keep its version.
	Version string
	source  source
}

// source is a backend's part of a Reader. Its ReadAt is only asked for bytes within the file.
type source interface {
	io.ReaderAt
	io.Closer
	prefetch(ranges []Range) error
}

func newReader(s source, size int64, version string) Reader {
	return Reader{SectionReader: io.NewSectionReader(s, 0, size), Version: version, source: s}
}

// Prefetch announces the ranges that will be read next. If reads are costly, it fetches them, with one
// request for each run of adjacent ranges, and holds them until the next call.
func (r Reader) Prefetch(ranges []Range) error { return r.source.prefetch(ranges) }

// Close releases the reader.
func (r Reader) Close() { _ = r.source.Close() }
