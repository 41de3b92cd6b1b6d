package files

import (
	"bufio"
	"context"
	"errors"
	"hash/crc32"
	"io"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/thrift/lib/go/thrift"
)

// pageHeader is what is checked of a page. Arrow does not export its own type.
type pageHeader struct {
	unpacking
	isData, hasChecksum bool
	checksum            uint32
}

// pageSizes sums up the pages of a column chunk.
type pageSizes struct {
	stored, values int64
	// largest is the size of the largest page, packed or not. perValue is the most that a page's values take on average.
	largest, perValue int64
}

// checkPages goes through the pages of one column chunk before Arrow allocates what their headers say.
// It also verifies their checksums, if the writer gave them some, as Spark does. Arrow's reader ignores
// those, and would decode a flipped bit as another value.
func (g rowGroup) checkPages(leaf int) (sizes pageSizes, err error) {
	chunk, values, err := g.locateChunk(leaf)
	if err != nil {
		return sizes, err
	}
	sizes.stored = chunk.To - chunk.From
	pages := io.NewSectionReader(g.source, chunk.From, sizes.stored)
	in := bufio.NewReaderSize(pages, 1<<10)
	for sizes.values < values {
		header, err := readPageHeader(in)
		if err != nil {
			return sizes, err
		}
		if err := header.check(); err != nil {
			return sizes, err
		}
		if header.hasChecksum {
			err = verifyChecksum(in, header)
		} else {
			_, err = pages.Seek(header.packed-int64(in.Buffered()), io.SeekCurrent)
			in.Reset(pages)
		}
		if err != nil {
			return sizes, err
		}
		if header.isData {
			sizes.values += header.values
		}
		sizes.largest = max(sizes.largest, header.unpacked, min(header.packed, g.source.Size()))
		sizes.perValue = max(sizes.perValue, header.unpacked/max(header.values, 1))
	}
	return sizes, nil
}

func (h pageHeader) check() error {
	if h.packed < 0 || h.unpacked < 0 || h.values < 0 {
		return errors.New("a page has a negative size")
	}
	if h.unpacked > parquet.DefaultMaxUncompressedPageSize && h.unpacked > absurdRatio*h.packed {
		return h.refusal() // Its header could lie about the number of its values.
	}
	return h.unpacking.check()
}

// checkExpansion refuses a chunk that would be decoded to a vast amount of text, by repeating long entries of its dictionary.
func checkExpansion(text int64, pages pageSizes) error {
	const vast = 2 << 30
	if text > vast && text > hugeValue*pages.values && text > absurdRatio*pages.stored {
		return unpacking{packed: pages.stored, unpacked: text, values: pages.values}.refusal()
	}
	return nil
}

func verifyChecksum(page io.Reader, header pageHeader) error {
	sum := crc32.NewIEEE()
	if _, err := io.CopyN(sum, page, header.packed); err != nil {
		return err
	}
	if sum.Sum32() != header.checksum {
		return errors.New("a page does not match its checksum")
	}
	return nil
}

func readPageHeader(r *bufio.Reader) (header pageHeader, err error) {
	// The ids of the fields of a PageHeader, and of the number of values in the header of each kind of page.
	const unpackedSize, packedSize, checksum, dataPage, dictionaryPage, dataPageV2, valueCount = 2, 3, 4, 5, 7, 8, 1

	in := thrift.NewTCompactProtocolConf(&thrift.StreamTransport{Reader: r}, nil)
	fields, err := readThriftIntegers(in, func(id int16) error {
		if id != dataPage && id != dictionaryPage && id != dataPageV2 {
			return in.Skip(context.Background(), thrift.STRUCT)
		}
		inner, err := readThriftIntegers(in, func(int16) error { return in.Skip(context.Background(), thrift.STRUCT) })
		header.values = int64(inner[valueCount])
		header.isData = id != dictionaryPage
		return err
	})
	header.unpacked, header.packed = int64(fields[unpackedSize]), int64(fields[packedSize])
	sum, ok := fields[checksum]
	header.checksum, header.hasChecksum = uint32(sum), ok
	return header, err
}

// readThriftIntegers returns the 32-bit fields of a struct, by their ids. It leaves each inner struct to readStruct.
func readThriftIntegers(in thrift.TProtocol, readStruct func(id int16) error) (map[int16]int32, error) {
	ctx := context.Background()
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
			return fields, in.ReadStructEnd(ctx)
		case thrift.I32:
			fields[id], err = in.ReadI32(ctx)
		case thrift.STRUCT:
			err = readStruct(id)
		default:
			err = in.Skip(ctx, kind)
		}
		if err != nil {
			return nil, err
		}
	}
}
