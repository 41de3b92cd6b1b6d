package files

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/partition"
)

// A format opens a binary file of its kind.
type format func(source *io.SectionReader) (decoder, error)

// decoder is the parsed footer of a binary file. It outlives the source that it was read from, and is safe for concurrent use.
type decoder interface {
	info() partition.Info
	decode(ctx context.Context, source *io.SectionReader, wanted selection, yield batchFunc) error
}

// selection is the part of a file to decode.
type selection struct {
	// columns has the numbers of columns in the decoder's schema, in ascending order. That schema is a layout.Expanded one.
	columns []int
	// ranges has rows of blocks. Their Partition is the number of a block.
	ranges partition.Share
	// prefetch tells the storage which bytes will be read next. A decoder need not call it.
	prefetch func([]storage.Range) error
}

// batchFunc takes a decoded batch, and the rows of it that were selected.
type batchFunc func(rows partition.Range, batch arrow.RecordBatch) error

var (
	errText    = errors.New("the file is text")
	errNoBytes = fault.Input("the file has 0 bytes, so writing it probably failed; write it again or remove it")
)

// detect tells a file's format by its first bytes. It returns errText for a file that is to be read as text.
func detect(source *io.SectionReader, match storage.Match) (format, error) {
	head := make([]byte, 8)
	n, err := source.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	starts := func(magic string) bool { return bytes.HasPrefix(head[:n], []byte(magic)) }
	switch {
	case starts("PAR1"):
		return openParquet, nil
	case starts("ARROW1"):
		return openIPCFile, nil
	case starts("\xff\xff\xff\xff"):
		return openIPCStream, nil
	case starts("PARE"):
		return nil, fault.Input("encrypted Parquet is not supported")
	case starts("FEA1"):
		return nil, fault.Input("Feather version 1 is not supported; save the file again as version 2")
	case n == 0:
		return nil, errNoBytes
	case starts("\xd0\xcf\x11\xe0"), starts("PK\x03\x04") && !isZipped(match.Path) && !match.Named:
		return nil, fault.Input("the file is a workbook or another document; save its table as CSV")
	case starts("ORC") && filepath.Ext(match.Path) == ".orc", starts("Obj\x01"):
		return nil, fault.Input("ORC and Avro are not supported; save the table as Parquet")
	case slices.Contains([]string{".snappy", ".deflate", ".lz4"}, filepath.Ext(match.Path)):
		return nil, fault.Input("the file is compressed as %s; unpack it, or use gzip, zstd, bzip2, xz or zip", filepath.Ext(match.Path))
	case isOldIPCStream(head[:n], source.Size()):
		return nil, fault.Input("the file is an Arrow stream from before version 0.15; read it with pyarrow, and save it again")
	case isZipped(match.Path):
		return nil, errText
	case !match.Named:
		return nil, fault.Input("the file is neither Parquet nor Arrow IPC, nor named as CSV, TSV or LIBSVM; " +
			"move it away, or select the data files with a glob such as *.txt")
	case namedAsBinary(match.Path):
		return nil, fault.Input("the file is neither Parquet nor Arrow IPC")
	}
	return nil, errText
}

// isZipped reports whether a file is named as a ZIP archive, whose name often does not say what is in it.
func isZipped(path string) bool { return strings.EqualFold(filepath.Ext(path), ".zip") }

// isOldIPCStream reports whether a file starts with a message as Arrow wrote it before 0.15: its length, without a marker in front.
func isOldIPCStream(head []byte, size int64) bool {
	if len(head) < 8 {
		return false
	}
	length, rootOffset := binary.LittleEndian.Uint32(head), binary.LittleEndian.Uint32(head[4:])
	return length%4 == 0 && int64(length) < size && rootOffset%4 == 0 && 0 < rootOffset && rootOffset < min(length, 32)
}

func namedAsBinary(path string) bool {
	return slices.Contains([]string{".parquet", ".pq", ".arrow", ".arrows", ".feather", ".ipc"}, filepath.Ext(path))
}
