package files

import (
	"encoding/binary"
	"errors"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// ownCodecs is added to the id of a codec that this file replaces. Arrow has one table of codecs for the
// whole program, and the caller's own use of Parquet must not change.
const ownCodecs = 0x7867_0000

// unpackers fill dst, which has the size that a page's header gives, and never allocate more.
var unpackers = map[compress.Compression]func(dst, src []byte) ([]byte, error){
	compress.Codecs.Snappy: unpackSnappy,
	compress.Codecs.Gzip:   arrowUnpacker(compress.Codecs.Gzip),
	compress.Codecs.Brotli: arrowUnpacker(compress.Codecs.Brotli),
	compress.Codecs.Lz4:    unpackLegacyLZ4,
	compress.Codecs.Lz4Raw: unpackLZ4Block,
	compress.Codecs.Zstd:   unpackZstd,
}

func init() {
	for id, unpack := range unpackers {
		compress.RegisterCodec(ownCodecs+id, pageCodec{unpack: unpack})
	}
}

// useOwnCodecs makes Arrow decode a file's pages with the unpackers.
func useOwnCodecs(meta *metadata.FileMetaData) {
	for _, group := range meta.RowGroups {
		for _, chunk := range group.Columns {
			if chunk.MetaData != nil && unpackers[compress.Compression(chunk.MetaData.Codec)] != nil {
				chunk.MetaData.Codec += ownCodecs
			}
		}
	}
}

// pageCodec is a codec that only decodes. Arrow's reader calls no other method than DecodeWithError.
type pageCodec struct {
	compress.Codec
	unpack func(dst, src []byte) ([]byte, error)
}

func (c pageCodec) DecodeWithError(dst, src []byte) ([]byte, error) {
	if len(dst) == 0 { // For a version 2 page of only nulls, Java writes no compressed bytes at all.
		return dst, nil
	}
	return c.unpack(dst, src)
}

func arrowUnpacker(id compress.Compression) func(dst, src []byte) ([]byte, error) {
	return func(dst, src []byte) ([]byte, error) {
		codec, err := compress.GetCodec(id)
		if err != nil {
			return nil, err
		}
		return compress.Decode(codec, dst, src)
	}
}

func unpackSnappy(dst, src []byte) ([]byte, error) {
	if size, _ := binary.Uvarint(src); size != uint64(len(dst)) {
		return nil, errors.New("it has another size than its header says")
	}
	return arrowUnpacker(compress.Codecs.Snappy)(dst, src)
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) { return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true)) })

func unpackZstd(dst, src []byte) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	return decoder.DecodeAll(src, dst[:0])
}

func unpackLZ4Block(dst, src []byte) ([]byte, error) {
	n, err := lz4.UncompressBlock(src, dst)
	if err != nil {
		return nil, err
	}
	return dst[:n], nil
}

// unpackLegacyLZ4 reads the codec LZ4, under which Java writes Hadoop's framing, and others write one plain block.
func unpackLegacyLZ4(dst, src []byte) ([]byte, error) {
	if unpackHadoopLZ4(dst, src) {
		return dst, nil
	}
	return unpackLZ4Block(dst, src)
}

// unpackHadoopLZ4 reports whether src is in Hadoop's framing and fills dst exactly. Each frame has its unpacked size,
// and then as many blocks as it takes to reach that, each after its packed size.
func unpackHadoopLZ4(dst, src []byte) bool {
	readSize := func() int {
		if len(src) < 4 {
			return -1
		}
		size := int32(binary.BigEndian.Uint32(src))
		src = src[4:]
		return int(size)
	}
	for len(src) > 0 {
		left := readSize()
		if left < 0 || left > len(dst) {
			return false
		}
		for left > 0 {
			packed := readSize()
			if packed < 0 || packed > len(src) {
				return false
			}
			block, err := unpackLZ4Block(dst[:left], src[:packed])
			if err != nil {
				return false
			}
			dst, src = dst[len(block):], src[packed:]
			left -= len(block)
		}
	}
	return len(dst) == 0
}
