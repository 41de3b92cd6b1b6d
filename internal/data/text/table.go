package text

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/partition"
)

// Column is what the first pass has found in one column.
type Column struct {
	Name string
	// Counts has the number of cells of each kind.
	Counts [numKinds]int64
	// Firsts has the first cell of each kind other than null, as examples for messages.
	Firsts []Cell
	// Bytes is the length of all cells together.
	Bytes int64
	// Verbatim says that reading some cell as a number would lose how it is written.
	Verbatim bool
}

// HoldsNumbers reports whether the column has more numbers than words.
func (c Column) HoldsNumbers() bool { return c.Counts[integer]+c.Counts[fraction] > c.Counts[word] }

// Cell is an example of a kind, and where it is.
type Cell struct {
	Kind      kind
	Text      string
	File      string
	Row, Line int64
}

func (c *Column) add(s *cellParser, cell []byte, row, line int64) {
	k, verbatim := s.classify(cell)
	c.Counts[k]++
	c.Bytes += int64(len(cell))
	if c.Counts[k] == 1 && k != null {
		c.Firsts = append(c.Firsts, Cell{Kind: k, Text: string(cell[:min(len(cell), 60)]), Row: row, Line: line})
	}
	c.Verbatim = c.Verbatim || verbatim
}

var errShortHeader = fault.Input("line 2 has one cell more than the first row; if each row starts with R's row names, " +
	"save the file with row.names=FALSE; if the first row is a title, give --skip-rows 1; or else add the name that it lacks")

var errUnevenR = fault.Input(`the rows have more cells than the header; if R's write.table made the file, ` +
	`it has times without quotes, or \" within quotes; save it with write.csv`)

// scanTable makes the first pass over a CSV file. It returns io.EOF if all is well.
func (s *FileStats) scanTable(t *tokenizer, format partition.TextFormat) error {
	// Excel may name the delimiter in a first line such as "sep=;".
	if hint, ok := bytes.CutPrefix(t.rest, []byte("sep=")); ok && len(hint) > 1 && (hint[1] == '\r' || hint[1] == '\n') {
		format.Delimiter = cmp.Or(format.Delimiter, string(hint[:1]))
		if err := t.advance(); err != nil {
			return err
		}
	}
	shape := sniff(t, format)
	s.Delimiter, t.delimiter = shape.delimiter, shape.delimiter
	hasHeader := format.Header == nil || *format.Header
	rowNames := hasHeader && shape.rowNames
	if format.Header == nil && shape.headerLine > 0 && !rowNames {
		switch {
		case shape.shortHeader:
			return errShortHeader
		case shape.delimiter == ' ' && quotedNames.Match(t.rest):
			return errUnevenR
		}
		return fault.Input("the table seems to start at line %d, below a title; "+
			"skip that with --skip-rows %d, or say with --header=true that there is none", shape.headerLine, shape.headerLine-1)
	}

	rowStart := t.mark(0)
	cells, err := t.next()
	if err != nil {
		return err
	}
	if len(cells) > layout.MaxColumns {
		return fault.Input("it has %d columns; the limit is %d", len(cells), layout.MaxColumns)
	}
	s.Columns = namedColumns(cells, hasHeader)
	if rowNames { // A first column without a name is an index.
		s.Columns = slices.Insert(s.Columns, 0, Column{})
	}
	if hasHeader {
		rowStart = t.mark(0)
		cells, err = t.next()
	}
	parser := newCellParser(format)
	for ; err == nil; cells, err = t.next() { // An error, io.EOF included, still leads to the check of the header below.
		if err := s.addRow(t, parser, rowStart, cells); err != nil {
			return err
		}
		rowStart = t.mark(s.Rows)
	}
	if format.Header == nil && s.lacksHeader(parser) {
		return fault.Input("the first row holds values, where names are expected; " +
			"give --header=false to call the columns f0, f1 and so on, or --header=true if those are their names")
	}
	return err
}

// namedColumns returns a column for each cell of the first row: named by it if that is a header, or else f0, f1 and so on.
func namedColumns(firstRow [][]byte, isHeader bool) []Column {
	columns := make([]Column, len(firstRow))
	for i, cell := range firstRow {
		if isHeader {
			columns[i].Name = string(cell)
		} else {
			columns[i].Name = "f" + strconv.Itoa(i)
		}
	}
	return columns
}

// addRow counts the row that t has just read, and its cells.
func (s *FileStats) addRow(t *tokenizer, parser *cellParser, start Mark, cells [][]byte) error {
	cells, err := s.fit(t, cells)
	if err != nil {
		return err
	}
	s.count(start)
	for i, cell := range cells {
		s.Columns[i].add(parser, cell, s.Rows, t.began)
	}
	return nil
}

// fit gives a row the header's number of cells. It drops extra blank cells at the end, and adds blank ones for
// unnamed columns at the end. Any other difference is an error.
func (s *FileStats) fit(t *tokenizer, cells [][]byte) ([][]byte, error) {
	for len(cells) > len(s.Columns) && len(cells[len(cells)-1]) == 0 {
		cells = cells[:len(cells)-1]
	}
	for len(cells) < len(s.Columns) && len(cells) > 0 && s.Columns[len(cells)].Name == "" {
		cells = append(cells, nil)
	}
	if len(cells) != len(s.Columns) {
		return nil, fault.Input("line %d has %d cells, but the first row has %d; "+
			"remove the line if it is a note or a total, and quote cells that hold %q",
			t.began, len(cells), len(s.Columns), string(s.Delimiter))
	}
	return cells, nil
}

// lacksHeader reports whether the first row looks like data: no column of numbers has a word for its name, and at
// least one has a value, such as a number.
func (s *FileStats) lacksHeader(parser *cellParser) bool {
	namedByValue := false
	for _, c := range s.Columns {
		if c.HoldsNumbers() {
			k, _ := parser.classify([]byte(c.Name))
			if k == word {
				return false
			}
			namedByValue = namedByValue || k != null
		}
	}
	return namedByValue
}
