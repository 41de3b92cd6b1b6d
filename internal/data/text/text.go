// Package text reads CSV, TSV and LIBSVM files, plain or compressed, as partitions.
//
// Unlike a Parquet file, such a file does not say how many rows it has or what types. So Scan makes a first pass,
// and returns FileStats: the number of rows, marks where some of them start, and what each column holds. Agree then
// types the columns from the stats of all files. File.Read starts at the last mark before the wanted rows.
package text

import (
	"bytes"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/partition"
)

// Named reports whether a file's name says that it is text.
func Named(name string) bool {
	return namedAsLIBSVM(name) || slices.Contains([]string{".csv", ".tsv", ".tab"}, extensionOf(name))
}

func namedAsLIBSVM(name string) bool {
	return slices.Contains([]string{".libsvm", ".svm", ".svmlight"}, extensionOf(name))
}

// extensionOf returns the extension in lower case, looking through that of a compression.
func extensionOf(name string) string {
	name = strings.ToLower(name)
	if last := path.Ext(name); slices.Contains(packedExtensions, last) {
		name = strings.TrimSuffix(name, last)
	}
	return path.Ext(name)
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
	// Packed says that the file is compressed or not UTF-8. Offsets then count unpacked bytes, and reading cannot seek.
	Packed bool

	Delimiter byte
	Columns   []Column

	// Width is the number of features in a LIBSVM file, and otherwise 0.
	Width int
	// Queries, Weights and IndexZero say that some row of a LIBSVM file has a qid, a weight, or the first feature.
	Queries, Weights, IndexZero bool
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

// Scan makes the first pass over the file called name.
func Scan(name string, source *io.SectionReader, format partition.TextFormat) (*FileStats, error) {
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
	if format.Header == nil && format.Delimiter == "" && isLIBSVM(name, t.rest[:min(len(t.rest), 1<<16)]) {
		err = stats.scanSparse(t, format)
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
