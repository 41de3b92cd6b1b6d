// Package text reads CSV, TSV and LIBSVM files, plain or gzipped, as partitions.
//
// Unlike a Parquet file, such a file does not say how many rows it has or what types. So Scan makes a first pass,
// and returns FileStats: the number of rows, marks where some of them start, and what each column holds. Agree then
// types the columns from the stats of all files. File.Read starts at the last mark before the wanted rows.
package text

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/partition"
)

// Named reports whether a file's name says that it is text.
func Named(name string) bool {
	extension := path.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
	return slices.Contains([]string{".csv", ".tsv", ".tab", ".libsvm", ".svm", ".svmlight"}, extension)
}

// Check refuses a format that makes no sense.
func Check(f partition.TextFormat) error {
	_, encodingErr := htmlindex.Get(f.Encoding)
	switch {
	case f.Delimiter != "" && (delimiterOf(f) >= utf8.RuneSelf || strings.IndexByte("\x00\"\r\n", delimiterOf(f)) >= 0):
		return fault.Input("--delimiter must be one ASCII character or the word tab, not %q", f.Delimiter)
	case f.Decimal != "" && f.Decimal != "." && f.Decimal != ",":
		return fault.Input(`--decimal must be "." or ",", not %q`, f.Decimal)
	case f.Thousands != "" && !validThousands(f):
		return fault.Input("--thousands must be one character, and neither a digit nor that of --decimal")
	case f.Encoding != "" && encodingErr != nil:
		return fault.Input("unknown encoding %q; try windows-1252, utf-16 or shift_jis", f.Encoding)
	case f.SkipRows < 0:
		return fault.Input("--skip-rows must not be negative")
	}
	return nil
}

func validThousands(f partition.TextFormat) bool {
	first := f.Thousands[0]
	return utf8.RuneCountInString(f.Thousands) == 1 && first != newCellParser(f).decimal && !isDigit(first)
}

// delimiterOf returns the delimiter that a format names, or 0 if it names none.
func delimiterOf(f partition.TextFormat) byte {
	switch {
	case f.Delimiter == "tab" || f.Delimiter == `\t`:
		return '\t'
	case len(f.Delimiter) == 1:
		return f.Delimiter[0]
	}
	return 0
}

// FileStats is what a pass over one file has found. Workers send it to each other.
type FileStats struct {
	Rows int64
	// Marks says where the first row starts, and then a row about every markBytes. The last mark is the end of the text.
	Marks []Mark
	// Packed says that the file is gzipped or not UTF-8. Offsets then count unpacked bytes, and reading cannot seek.
	Packed bool

	Delimiter byte
	Columns   []Column

	// Width is the number of features in a LIBSVM file, and otherwise 0.
	Width int
	// Queries says that a LIBSVM file has qid entries.
	Queries bool
}

// Mark is where a row starts.
type Mark struct{ Row, Offset, Line int64 }

// markBytes is the least number of bytes between two marks.
const markBytes = 1 << 20

// count adds a row that begins at start, and keeps that as a mark if the last one is far enough back.
func (s *FileStats) count(start Mark) {
	if len(s.Marks) == 0 || start.Offset-s.Marks[len(s.Marks)-1].Offset >= markBytes {
		s.Marks = append(s.Marks, start)
	}
	s.Rows++
}

// mark returns the tokenizer's position, as the start of the given row.
func (t *tokenizer) mark(row int64) Mark { return Mark{Row: row, Offset: t.offset, Line: t.line} }

// unpack returns the file as UTF-8, and whether that differs from its bytes.
func unpack(source *io.SectionReader, format partition.TextFormat) (in io.Reader, packed bool, err error) {
	magic := make([]byte, 2)
	if _, err := source.ReadAt(magic, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, false, err
	}
	in = stream(source, 0, source.Size())
	packed = string(magic) == "\x1f\x8b" // gzip
	if packed {
		if in, err = gzip.NewReader(in); err != nil {
			return nil, false, err
		}
	}
	if encoding, err := htmlindex.Get(format.Encoding); err == nil && encoding != unicode.UTF8 {
		return transform.NewReader(in, unicode.BOMOverride(encoding.NewDecoder())), true, nil
	}
	return in, packed, nil
}

// stream reads a range of bytes through a large buffer, since each read may be a request to a server.
func stream(source io.ReaderAt, from, to int64) io.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(source, from, to-from), int(min(to-from, 4<<20)))
}

// Scan makes the first pass over a file.
func Scan(source *io.SectionReader, format partition.TextFormat) (*FileStats, error) {
	in, packed, err := unpack(source, format)
	if err != nil {
		return nil, err
	}
	t := &tokenizer{in: in, line: 1}
	if err := t.skipPreamble(format.SkipRows); err != nil {
		return nil, err
	}
	if err := t.bufferFirstRows(); err != nil {
		return nil, err
	}
	stats := &FileStats{Packed: packed}
	if format.Header == nil && format.Delimiter == "" && likeLIBSVM.Match(t.rest[:min(len(t.rest), 1<<16)]) {
		err = stats.scanSparse(t)
	} else {
		err = stats.scanTable(t, format)
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	stats.Marks = append(stats.Marks, t.mark(stats.Rows))
	return stats, nil
}

// skipPreamble skips a byte order mark, and then the given number of lines, or as many as there are.
func (t *tokenizer) skipPreamble(lines int) error {
	if err := t.fill(); err != nil {
		return err
	}
	if rest, ok := bytes.CutPrefix(t.rest, []byte("\ufeff")); ok {
		t.offset = int64(len(t.rest) - len(rest))
		t.rest = rest
	}
	for range lines {
		err := t.advance()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// bufferFirstRows reads until a few rows are in the buffer, however long they are. They show what kind of file this is.
func (t *tokenizer) bufferFirstRows() error {
	const wantedLineEnds = 6
	lineEnds := func() int { return bytes.Count(t.rest, []byte{'\n'}) + bytes.Count(t.rest, []byte{'\r'}) }
	for !t.ended && len(t.rest) <= MaxLine && lineEnds() < wantedLineEnds {
		if err := t.fill(); err != nil {
			return err
		}
	}
	return nil
}
