package text

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/partition"
)

// shape is what the first rows look like with one delimiter.
type shape struct {
	delimiter byte
	// width is the most common number of cells, and share the part of the rows that have it.
	width int
	share float64
	// headerLine is where the table seems to start, if there is a title above it. Otherwise it is 0.
	headerLine int64
	// shortHeader says that the first row has one cell fewer than all others, and that those hold data.
	// rowNames says that this is because R's write.table has given each row a name.
	shortHeader, rowNames bool
	// numeric says that all rows have the same three cells or more, and that each after the first has a number.
	numeric bool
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
	// Spaces are R's default, but they are also common within the cells of a single column.
	if s := shapeWith(t, ' '); best.width <= 1 && (s.rowNames || quotedNames.Match(t.rest) || (s.numeric && format.Thousands != " ")) {
		return s
	}
	return best
}

// quotedNames matches a header in which spaces separate quoted names.
var quotedNames = regexp.MustCompile(`^"[^"\r\n]*" "`)

// sampledRow is one of a file's first rows: its line, its number of cells, and how many of those are not blank.
type sampledRow struct {
	line          int64
	width, filled int
	first         string
	// quoted says that the first cell is in quotes. hasNumber says that a later one is a number, and endsBlank that the last is blank.
	quoted, hasNumber, endsBlank bool
}

// sampleRows splits the first rows in from's buffer at a delimiter, without moving from.
func sampleRows(from *tokenizer, delimiter byte) []sampledRow {
	const mostRows = 100
	head := from.rest
	if !from.ended {
		head = head[:bytes.LastIndexAny(head, "\r\n")+1] // The last line may be cut short.
	}
	t := &tokenizer{delimiter: delimiter, rest: head, ended: true, line: from.line}
	parser := newCellParser(partition.TextFormat{})
	var rows []sampledRow
	for len(rows) < mostRows {
		quoted := bytes.HasPrefix(t.rest, []byte{'"'})
		cells, err := t.next()
		if err != nil {
			break
		}
		row := sampledRow{line: t.began, width: len(cells), first: string(cells[0]), quoted: quoted}
		row.endsBlank = len(cells[len(cells)-1]) == 0
		for i, cell := range cells {
			if len(cell) > 0 {
				row.filled++
			}
			if i > 0 && !row.hasNumber {
				k, _ := parser.classify(cell)
				row.hasNumber = k == integer || k == fraction || k == nearNumber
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
	lacksNumber := func(row sampledRow) bool { return !row.hasNumber }
	s.numeric = s.share == 1 && s.width >= 3 && len(rows) > 1 && !slices.ContainsFunc(rows[1:], lacksNumber)
	s.shortHeader, s.rowNames = findRowNames(rows, delimiter)
	return s
}

// findRowNames reports whether the header is one cell shorter than the rows, and whether row names are the reason.
// A header that has lost its last name looks the same, so they must be written as only R writes them.
func findRowNames(rows []sampledRow, delimiter byte) (shortHeader, rowNames bool) {
	if len(rows) < 2 {
		return false, false
	}
	header, body := rows[0], rows[1:]
	names := map[string]bool{}
	quoted := header.quoted
	var hasNumber, hasLastCell, hasFraction bool
	for _, row := range body {
		if row.width != header.width+1 {
			return false, false
		}
		names[row.first] = true
		quoted = quoted && row.quoted
		hasNumber = hasNumber || row.hasNumber
		hasLastCell = hasLastCell || !row.endsBlank
		hasFraction = hasFraction || strings.Contains(Number(partition.TextFormat{}, row.first), ".")
	}
	// Names in the second row, with numbers below, make the first row a title.
	secondRowIsHeader := hasNumber && !body[0].hasNumber && body[0].first != "1"
	if secondRowIsHeader || !hasLastCell {
		return false, false
	}
	// R quotes names unless it is told not to, which people do for tabs and spaces. write.csv gives its header a blank cell.
	unquoted := (delimiter == '\t' || delimiter == ' ') && header.width > 1 && len(body) > 1 && hasNumber && !hasFraction
	return header.width > 1 || quoted, len(names) == len(body) && (quoted || unquoted)
}
