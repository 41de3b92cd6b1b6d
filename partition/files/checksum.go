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
func (g rowGroup) verifyChecksums(leaf int) error {
	chunk, _, err := g.locateChunk(leaf)
	if err != nil {
		return err
	}
	pages := bufio.NewReader(io.NewSectionReader(g.source, chunk.From, chunk.To-chunk.From))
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
		if err != nil {
			return nil, err
		}
		switch kind {
		case thrift.STOP:
			return fields, nil
		case thrift.I32:
			fields[id], err = in.ReadI32(ctx)
		default:
			err = in.Skip(ctx, kind)
		}
		if err != nil {
			return nil, err
		}
	}
}
