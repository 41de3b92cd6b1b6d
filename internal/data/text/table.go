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

// Column is what the cells under one name hold.
type Column struct {
	Name string
	// Counts and Firsts have the number of cells of each kind, and the first of them.
	Counts   [kinds]int64
	Firsts   []Cell
	Verbatim bool
}

// Cell is an example of a kind, and where it is.
type Cell struct {
	Kind      kind
	Text      string
	File      string
	Row, Line int64
}

func (c *Column) add(s *speller, cell []byte, row, line int64) {
	k, verbatim := s.classify(cell)
	if c.Counts[k]++; c.Counts[k] == 1 && k != null {
		c.Firsts = append(c.Firsts, Cell{Kind: k, Text: string(cell[:min(len(cell), 60)]), Row: row, Line: line})
	}
	c.Verbatim = c.Verbatim || verbatim
}

// scanTable surveys a CSV file, until io.EOF.
func (s *FileStats) scanTable(t *tokenizer, format partition.TextFormat) error {
	if hint, ok := bytes.CutPrefix(t.rest, []byte("sep=")); ok && len(hint) > 1 && (hint[1] == '\r' || hint[1] == '\n') { // Excel's
		format.Delimiter = cmp.Or(format.Delimiter, string(hint[:1]))
		if err := t.advance(); err != nil {
			return err
		}
	}
	shape := sniff(t, format)
	s.Delimiter, t.delimiter = shape.delimiter, shape.delimiter
	if format.Header == nil && shape.title > 0 {
		return fault.Input("the table seems to start at line %d, below a title; skip that with --skip-rows %d, or say with --header=true that there is none", shape.title, shape.title-1)
	}

	spell, before := newSpeller(format), t.mark(0)
	cells, err := t.next()
	if err != nil {
		return err
	}
	if len(cells) > layout.MaxColumns {
		return fault.Input("it has %d columns; the limit is %d", len(cells), layout.MaxColumns)
	}
	named := format.Header == nil || *format.Header
	s.Columns = make([]Column, len(cells))
	for i, cell := range cells {
		if s.Columns[i].Name = string(cell); !named {
			s.Columns[i].Name = "f" + strconv.Itoa(i)
		}
	}
	if named {
		before = t.mark(0)
		cells, err = t.next()
	}
	for ; err == nil; cells, err = t.next() {
		if cells, err = s.fit(t, cells); err != nil {
			return err
		}
		s.count(before)
		for i, cell := range cells {
			s.Columns[i].add(spell, cell, s.Rows, t.began)
		}
		before = t.mark(s.Rows)
	}
	if format.Header == nil && s.lacksHeader(spell) {
		return fault.Input("the first row holds values, where names are expected; give --header=false to call the columns f0, f1 and so on, or --header=true if those are their names")
	}
	return err
}

// fit gives a row the header's number of cells. Only blank ones at its end may differ.
func (s *FileStats) fit(t *tokenizer, cells [][]byte) ([][]byte, error) {
	for len(cells) > len(s.Columns) && len(cells[len(cells)-1]) == 0 {
		cells = cells[:len(cells)-1]
	}
	for len(cells) < len(s.Columns) && len(cells) > 0 && s.Columns[len(cells)].Name == "" {
		cells = append(cells, nil)
	}
	if len(cells) != len(s.Columns) {
		return nil, fault.Input("line %d has %d cells, but the first row has %d; remove the line if it is a note or a total, and quote cells that hold %q",
			t.began, len(cells), len(s.Columns), string(s.Delimiter))
	}
	return cells, nil
}

// lacksHeader reports whether all columns of numbers have one for a name.
func (s *FileStats) lacksHeader(spell *speller) bool {
	numbered := false
	for _, c := range s.Columns {
		if c.Counts[integer]+c.Counts[fraction] > c.Counts[word] {
			k, _ := spell.classify([]byte(c.Name))
			if k == word {
				return false
			}
			numbered = numbered || k != null
		}
	}
	return numbered
}

// shape is what the first rows look like with one delimiter.
type shape struct {
	delimiter byte
	// width is the most common number of cells, and share the part of the rows that have it.
	width int
	share float64
	// title, if not 0, is the first line that could be a header, where an earlier one cannot.
	title int64
}

// sniff tries delimiters on what t has buffered, unless one is given.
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

func shapeWith(from *tokenizer, delimiter byte) shape {
	const mostRows = 100
	type row struct {
		line          int64
		width, filled int
	}
	head := from.rest
	if !from.ended {
		head = head[:bytes.LastIndexAny(head, "\r\n")+1]
	}
	t, s, counts := &tokenizer{delimiter: delimiter, rest: head, ended: true, line: from.line}, shape{delimiter: delimiter}, map[int]int{}
	var rows []row
	for cells, err := t.next(); err == nil && len(rows) < mostRows; cells, err = t.next() {
		width := len(cells)
		rows = append(rows, row{t.began, width, len(slices.DeleteFunc(cells, func(cell []byte) bool { return len(cell) == 0 }))})
		if counts[width]++; counts[width] > counts[s.width] || (counts[width] == counts[s.width] && width > s.width) {
			s.width = width
		}
	}
	s.share = float64(counts[s.width]) / float64(max(len(rows), 1))
	// A title has fewer cells, or fills only one or two of those that a spreadsheet has padded it with.
	widest := 0
	for _, r := range rows {
		widest = max(widest, r.filled)
	}
	if first := slices.IndexFunc(rows, func(r row) bool {
		return r.filled >= widest || (r.width >= s.width && r.filled > max(min(2, widest-2), 1))
	}); first > 0 {
		s.title = rows[first].line
	}
	return s
}
