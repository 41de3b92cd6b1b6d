// Package text reads CSV, TSV and LIBSVM files, plain or gzipped, as partitions.
//
// Such a file has no footer, so a first pass makes one: a Survey of its rows, of
// where they start, and of what each column holds. Agree then types the columns from
// the surveys of all files, and reading starts at the mark before the wanted rows.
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
	_, unknown := htmlindex.Get(f.Encoding)
	switch {
	case f.Delimiter != "" && (delimiterOf(f) >= utf8.RuneSelf || strings.IndexByte("\x00\"\r\n", delimiterOf(f)) >= 0):
		return fault.Input("--delimiter must be one ASCII character or the word tab, not %q", f.Delimiter)
	case f.Decimal != "" && f.Decimal != "." && f.Decimal != ",":
		return fault.Input(`--decimal must be "." or ",", not %q`, f.Decimal)
	case f.Thousands != "" && (utf8.RuneCountInString(f.Thousands) != 1 || f.Thousands[0] == newSpeller(f).decimal || isDigit(f.Thousands[0])):
		return fault.Input("--thousands must be one character, and neither a digit nor that of --decimal")
	case f.Encoding != "" && unknown != nil:
		return fault.Input("unknown encoding %q; try windows-1252, utf-16 or shift_jis", f.Encoding)
	case f.SkipRows < 0:
		return fault.Input("--skip-rows must not be negative")
	}
	return nil
}

// delimiterOf returns 0 if the format names none.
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
	// Marks has the start of the first row and of later ones, and last the end of the text.
	Marks []Mark
	// Packed says that the offsets are in text that must be unzipped or decoded from its start.
	Packed bool

	Delimiter byte
	Columns   []Column

	// Width is the number of features in a LIBSVM file, and otherwise 0.
	Width   int
	Queries bool
}

// Mark is where a row starts.
type Mark struct{ Row, Offset, Line int64 }

// markBytes is the text between two marks.
const markBytes = 1 << 20

func (s *FileStats) count(before Mark) {
	if len(s.Marks) == 0 || before.Offset-s.Marks[len(s.Marks)-1].Offset >= markBytes {
		s.Marks = append(s.Marks, before)
	}
	s.Rows++
}

func (t *tokenizer) mark(row int64) Mark { return Mark{row, t.offset, t.line} }

// unpack returns the file as UTF-8, and whether that differs from its bytes.
func unpack(source *io.SectionReader, format partition.TextFormat) (in io.Reader, packed bool, err error) {
	magic := make([]byte, 2)
	if _, err := source.ReadAt(magic, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, false, err
	}
	in = stream(source, 0, source.Size())
	if packed = string(magic) == "\x1f\x8b"; packed {
		if in, err = gzip.NewReader(in); err != nil {
			return nil, false, err
		}
	}
	if encoding, err := htmlindex.Get(format.Encoding); err == nil && encoding != unicode.UTF8 {
		return transform.NewReader(in, unicode.BOMOverride(encoding.NewDecoder())), true, nil
	}
	return in, packed, nil
}

// stream reads in long steps, since each may be a request to a server.
func stream(source io.ReaderAt, from, to int64) io.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(source, from, to-from), int(min(to-from, 4<<20)))
}

// Scan surveys a file.
func Scan(source *io.SectionReader, format partition.TextFormat) (*FileStats, error) {
	in, packed, err := unpack(source, format)
	if err != nil {
		return nil, err
	}
	t, s := &tokenizer{in: in, line: 1}, &FileStats{Packed: packed}
	if err := t.fill(); err != nil {
		return nil, err
	}
	if rest, ok := bytes.CutPrefix(t.rest, []byte("\ufeff")); ok {
		t.rest, t.offset = rest, int64(len(t.rest)-len(rest))
	}
	for range format.SkipRows {
		if err := t.advance(); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		} else if err != nil {
			break
		}
	}
	// What kind of file this is shows in its first rows, which may be long.
	for !t.ended && len(t.rest) <= MaxLine && bytes.Count(t.rest, []byte{'\n'})+bytes.Count(t.rest, []byte{'\r'}) < 6 {
		if err := t.fill(); err != nil {
			return nil, err
		}
	}
	if format.Header == nil && format.Delimiter == "" && likeLIBSVM.Match(t.rest[:min(len(t.rest), 1<<16)]) {
		err = s.scanSparse(t)
	} else {
		err = s.scanTable(t, format)
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	s.Marks = append(s.Marks, t.mark(s.Rows))
	return s, nil
}
