package text

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/xgbrun/xgbrun/internal/fault"
)

// MaxLine is the most bytes that a row may have.
const MaxLine = 16 << 20

// tokenizer cuts text into rows of cells. encoding/csv cannot take spaces around a
// quoted cell, old Mac line ends or a quote inside a bare cell, and has no limit on a row.
type tokenizer struct {
	in io.Reader
	// delimiter is 0 for whole lines, in which quotes mean nothing.
	delimiter byte
	buffer    []byte
	rest      []byte // the part of buffer that is not yet split into rows
	ended     bool   // in has no more

	// offset and line are where the next row starts. began is the line on which the row in cells began.
	offset, line, began int64
	cells               [][]byte
	// If keepsWritten is set, written has the same cells with the spaces that were inside their quotes.
	keepsWritten bool
	written      [][]byte
}

func (t *tokenizer) fail(format string, args ...any) error {
	return fault.Input("line %d "+format, append([]any{t.line}, args...)...)
}

// next returns the trimmed cells of the next row that is not blank, or io.EOF. They are valid until the next call.
func (t *tokenizer) next() ([][]byte, error) {
	for {
		if err := t.advance(); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(t.cells, func(cell []byte) bool { return len(cell) > 0 }) {
			return t.cells, nil
		}
	}
}

// advance reads one row, which may be blank.
func (t *tokenizer) advance() error {
	for {
		if t.ended && len(t.rest) == 0 {
			return io.EOF
		}
		n, err := t.split(t.rest)
		if err != nil {
			return err
		}
		if n > 0 {
			row := t.rest[:n]
			if !utf8.Valid(row) || bytes.IndexByte(row, 0) >= 0 {
				return t.fail("is not UTF-8 text; name the file's encoding, as in --encoding windows-1252 or --encoding utf-16")
			}
			t.rest = t.rest[n:]
			t.offset += int64(n)
			t.began = t.line
			t.line += int64(max(bytes.Count(row, []byte{'\n'}), 1))
			return nil
		}
		if err := t.fill(); err != nil {
			return err
		}
	}
}

// fill moves the unread text to the start of the buffer, which grows if that fills half of it, and reads more.
func (t *tokenizer) fill() error {
	if len(t.rest) > MaxLine {
		return t.fail("starts a row of more than %d MiB, which is the limit; look for a quote that is not closed", MaxLine>>20)
	}
	if size := max(2*len(t.rest), 1<<18); len(t.buffer) < size {
		t.buffer = make([]byte, size)
	}
	kept := copy(t.buffer, t.rest)
	for kept < len(t.buffer) && !t.ended { // io.ReadFull would hide the unexpected end of a gzip stream.
		n, err := t.in.Read(t.buffer[kept:])
		kept += n
		t.ended = errors.Is(err, io.EOF)
		if err != nil && !t.ended {
			return err
		}
	}
	t.rest = t.buffer[:kept]
	return nil
}

// split cuts the row at the start of data into cells, and returns its length: 0 if data ends too soon.
func (t *tokenizer) split(data []byte) (int, error) {
	t.cells, t.written = t.cells[:0], t.written[:0]
	for i := 0; ; i++ {
		start := i
		i = t.skipSpaces(data, i)
		if i < len(data) && data[i] == '"' && t.delimiter != 0 {
			cell, n := unquote(data[i:])
			i = t.skipSpaces(data, i+n)
			switch {
			case (n == 0 || i == len(data)) && !t.ended:
				return 0, nil
			case n == 0:
				return 0, t.fail("has a quote that is never closed")
			case i < len(data) && !t.stops(data[i]):
				return 0, t.fail(`has text after a closing quote; a quote inside a quoted cell must be written ""`)
			}
			t.addCell(cell)
		} else {
			for i < len(data) && !t.stops(data[i]) {
				i++
			}
			t.addCell(bytes.TrimSpace(data[start:i]))
		}
		switch {
		case i+1 >= len(data) && !t.ended: // The next byte is needed too, to tell \r from \r\n.
			return 0, nil
		case i == len(data):
			return i, nil
		case bytes.HasPrefix(data[i:], []byte("\r\n")):
			return i + 2, nil
		case data[i] == '\n' || data[i] == '\r':
			return i + 1, nil
		}
	}
}

func (t *tokenizer) addCell(written []byte) {
	t.cells = append(t.cells, bytes.TrimSpace(written))
	if t.keepsWritten {
		t.written = append(t.written, written)
	}
}

// stops reports whether c ends a cell.
func (t *tokenizer) stops(c byte) bool { return c == t.delimiter || c == '\n' || c == '\r' }

func (t *tokenizer) skipSpaces(data []byte, i int) int {
	for i < len(data) && (data[i] == ' ' || data[i] == '\t') && data[i] != t.delimiter {
		i++
	}
	return i
}

// unquote returns the quoted cell at the start of data and its length there, which is 0 if it does not end.
func unquote(data []byte) (cell []byte, n int) {
	for n = 1; ; n++ {
		at := bytes.IndexByte(data[n:], '"')
		if at < 0 {
			return nil, 0
		}
		n += at + 1
		if n == len(data) || data[n] != '"' { // Two quotes in a row stand for one, and do not close the cell.
			break
		}
	}
	cell = data[1 : n-1]
	if bytes.ContainsAny(cell, "\"\r") {
		cell = bytes.ReplaceAll(bytes.ReplaceAll(cell, []byte(`""`), []byte(`"`)), []byte("\r\n"), []byte("\n"))
	}
	return cell, n
}
