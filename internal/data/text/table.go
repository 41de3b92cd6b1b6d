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
	// Verbatim says that reading some cell as a number would lose how it is written.
	Verbatim bool
}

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
	if c.Counts[k] == 1 && k != null {
		c.Firsts = append(c.Firsts, Cell{Kind: k, Text: string(cell[:min(len(cell), 60)]), Row: row, Line: line})
	}
	c.Verbatim = c.Verbatim || verbatim
}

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
	if format.Header == nil && shape.headerLine > 0 {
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
	hasHeader := format.Header == nil || *format.Header
	s.Columns = namedColumns(cells, hasHeader)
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
		if c.Counts[integer]+c.Counts[fraction] > c.Counts[word] {
			k, _ := parser.classify([]byte(c.Name))
			if k == word {
				return false
			}
			namedByValue = namedByValue || k != null
		}
	}
	return namedByValue
}

// shape is what the first rows look like with one delimiter.
type shape struct {
	delimiter byte
	// width is the most common number of cells, and share the part of the rows that have it.
	width int
	share float64
	// headerLine is where the table seems to start, if there is a title above it. Otherwise it is 0.
	headerLine int64
}

// sniff returns the shape of the rows that t has buffered, with the format's delimiter or else the one that fits best.
func sniff(t *tokenizer, format partition.TextFormat) shape {
	if given := delimiterOf(format); given != 0 {
		return shapeWith(t, given)
	}
	// Cells often hold commas, so a comma must do better than the others, not just as well.
	best := shape{delimiter: ','}
	for _, delimiter := range []byte("\t;,|") {
		if s := shapeWith(t, delimiter); s.width > 1 && s.share > best.share {
			best = s
		}
	}
	return best
}

// sampledRow is one of a file's first rows: its line, its number of cells, and how many of those are not blank.
type sampledRow struct {
	line          int64
	width, filled int
}

// sampleRows splits the first rows in from's buffer at a delimiter, without moving from.
func sampleRows(from *tokenizer, delimiter byte) []sampledRow {
	const mostRows = 100
	head := from.rest
	if !from.ended {
		head = head[:bytes.LastIndexAny(head, "\r\n")+1] // The last line may be cut short.
	}
	t := &tokenizer{delimiter: delimiter, rest: head, ended: true, line: from.line}
	var rows []sampledRow
	for len(rows) < mostRows {
		cells, err := t.next()
		if err != nil {
			break
		}
		row := sampledRow{line: t.began, width: len(cells)}
		for _, cell := range cells {
			if len(cell) > 0 {
				row.filled++
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func shapeWith(t *tokenizer, delimiter byte) shape {
	rows := sampleRows(t, delimiter)
	s := shape{delimiter: delimiter}
	rowsOfWidth := map[int]int{}
	mostFilled := 0
	for _, row := range rows {
		rowsOfWidth[row.width]++
		count, bestCount := rowsOfWidth[row.width], rowsOfWidth[s.width]
		if count > bestCount || (count == bestCount && row.width > s.width) {
			s.width = row.width
		}
		mostFilled = max(mostFilled, row.filled)
	}
	s.share = float64(rowsOfWidth[s.width]) / float64(max(len(rows), 1))

	// A title has fewer cells than the table. Or a spreadsheet has padded it with blanks, and it fills only one or two.
	mostInTitle := max(min(2, mostFilled-2), 1)
	inTable := func(row sampledRow) bool {
		return row.filled >= mostFilled || (row.width >= s.width && row.filled > mostInTitle)
	}
	if first := slices.IndexFunc(rows, inTable); first > 0 {
		s.headerLine = rows[first].line
	}
	return s
}
