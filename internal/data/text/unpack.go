package text

import (
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/partition"
)

// packedExtensions are those that may follow the extension of a text file.
var packedExtensions = []string{".gz", ".zst", ".zstd", ".bz2", ".xz", ".zip"}

// unpack returns the file as UTF-8, and whether that differs from its bytes.
func unpack(source *io.SectionReader, format partition.TextFormat) (_ io.Reader, packed bool, err error) {
	plain, packed, err := decompress(source)
	if err != nil {
		return nil, false, err
	}
	in := bufio.NewReader(plain)
	const tarMagicAt = 257
	start, err := in.Peek(tarMagicAt + len("ustar\x00"))
	starts := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, false, err
	case packed && (starts("PAR1\x15") || starts("ARROW1\x00")):
		return nil, false, fault.Input("it is a Parquet or Arrow file that was compressed as a whole; unpack it")
	case len(start) > tarMagicAt && bytes.HasPrefix(start[tarMagicAt:], []byte("ustar")) && bytes.IndexByte(start, 0) >= 0:
		return nil, false, fault.Input("the file is a tar archive; unpack it")
	}
	encoding, err := htmlindex.Get(format.Encoding)
	if err != nil {
		encoding = unicode.UTF8
	}
	// Only UTF-8 is left as it is, so that reading can start in the middle of the file.
	if encoding == unicode.UTF8 && !starts("\xff\xfe") && !starts("\xfe\xff") {
		return in, packed, nil
	}
	return transform.NewReader(in, unicode.BOMOverride(encoding.NewDecoder())), true, nil
}

// bzip2Start is long enough not to match a header such as "BZh,price".
var bzip2Start = regexp.MustCompile(`^BZh[1-9](1AY&SY|\x17rE8P)`)

// decompress returns the contents of a file, and whether its first bytes say that it is compressed.
func decompress(source *io.SectionReader) (_ io.Reader, packed bool, err error) {
	start := make([]byte, 10)
	if _, err := source.ReadAt(start, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, false, err
	}
	starts := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	in := stream(source, 0, source.Size())
	switch {
	case starts("\x1f\x8b"):
		in, err = gzip.NewReader(in)
	case starts("\x28\xb5\x2f\xfd"), starts("\x50\x2a\x4d\x18"): // Parallel zstd starts with a frame to skip.
		in, err = zstd.NewReader(in, zstd.WithDecoderConcurrency(1)) // With one, it has no goroutine that needs closing.
	case bzip2Start.Match(start):
		in = bzip2.NewReader(in)
	case starts("\xfd7zXZ"):
		in, err = xz.NewReader(in)
	case starts("PK\x03\x04"):
		in, err = openOnlyEntry(source)
	case starts("\x04\x22\x4d\x18"):
		return nil, false, fault.Input("the file is compressed with LZ4; unpack it, or use gzip, zstd, bzip2, xz or zip")
	default:
		return in, false, nil
	}
	return in, true, err
}

// openOnlyEntry returns the contents of a ZIP archive of one file.
func openOnlyEntry(source *io.SectionReader) (io.Reader, error) {
	archive, err := zip.NewReader(source, source.Size())
	if err != nil {
		return nil, err
	}
	isWorkbookPart := func(f *zip.File) bool { return f.Name == "[Content_Types].xml" || f.Name == "META-INF/manifest.xml" }
	if slices.ContainsFunc(archive.File, isWorkbookPart) {
		return nil, fault.Input("the file is a workbook; save its table as CSV")
	}
	// macOS adds a hidden file for each real one.
	entries := slices.DeleteFunc(archive.File, func(f *zip.File) bool {
		return f.FileInfo().IsDir() || strings.HasPrefix(path.Base(f.Name), ".")
	})
	if len(entries) != 1 {
		return nil, fault.Input("the ZIP archive holds %d files, but only one of a single file can be read; unpack it", len(entries))
	}
	const encrypted = 1
	if entries[0].Flags&encrypted != 0 {
		return nil, fault.Input("the ZIP archive has a password; unpack it")
	}
	return entries[0].Open()
}

// stream reads a range of bytes through a large buffer, since each read may be a request to a server.
func stream(source io.ReaderAt, from, to int64) io.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(source, from, to-from), int(min(to-from, 4<<20)))
}
