package files

import (
	"bufio"
	"context"
	"errors"
	"hash/crc32"
	"io"

	"github.com/apache/thrift/lib/go/thrift"
)

// verifyChecksums checks the pages of one column chunk, if its writer gave them
// checksums, as Spark does. Arrow's reader ignores them, and would decode a
// flipped bit as another value.
func (d *parquetDecoder) verifyChecksums(rowGroup, leaf int) error {
	chunk, err := d.chunk(rowGroup, leaf)
	if err != nil {
		return err
	}
	pages := bufio.NewReader(io.NewSectionReader(d.source, chunk.from, chunk.to-chunk.from))
	for {
		if _, err := pages.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		header, err := readPageHeader(pages)
		if err != nil {
			return err
		}
		const sizeField, checksumField = 3, 4
		want, ok := header[checksumField]
		if !ok {
			return nil
		}
		sum := crc32.NewIEEE()
		if _, err := io.CopyN(sum, pages, int64(header[sizeField])); err != nil {
			return err
		}
		if sum.Sum32() != uint32(want) {
			return errors.New("a page does not match its checksum")
		}
	}
}

// readPageHeader returns the integer fields of a PageHeader, by their Thrift ids.
func readPageHeader(r *bufio.Reader) (map[int16]int32, error) {
	ctx := context.Background()
	in := thrift.NewTCompactProtocolConf(&thrift.StreamTransport{Reader: r}, nil)
	if _, err := in.ReadStructBegin(ctx); err != nil {
		return nil, err
	}
	fields := map[int16]int32{}
	for {
		_, kind, id, err := in.ReadFieldBegin(ctx)
		switch {
		case err != nil:
		case kind == thrift.STOP:
			return fields, nil
		case kind == thrift.I32:
			fields[id], err = in.ReadI32(ctx)
		default:
			err = in.Skip(ctx, kind)
		}
		if err != nil {
			return nil, err
		}
	}
}
