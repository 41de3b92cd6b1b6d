package text

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/partition"
)

// kind is what one cell holds.
type kind int

const (
	null kind = iota
	truth
	integer
	fraction
	date
	instant
	// These are meant as numbers or dates, but could be read in more than one way.
	nearNumber
	nearDate
	word
	numKinds
)

var (
	usualMissing = []string{"na", "n/a", "#n/a", "nan", "null", "?"}
	likeNumber   = regexp.MustCompile(`^[-+−(]?\p{Sc}?\pZ?-?[.,]?\d[\d.,'’_\pZ]*([eE][-+]?\d+)?(%|\p{Sc})?[-)]?$`)
	likeDate     = regexp.MustCompile(
		`^(\d{1,4}([-/.])\d{1,2}[-/.]\d{1,4}|\d{1,2}[- ]\pL{3,9}[- ]\d{2,4}|\pL{3,9} \d{1,2}, \d{4})([ T].*)?$`)
	timeLayouts = []string{"T15:04:05Z07:00", "T15:04:05", "T15:04", "T15:04Z07:00", "T15:04:05Z0700", "T15:04:05Z07", "T15:04:05 UTC"}
)

// cellParser reads cells as a TextFormat says. It is not safe for concurrent use.
type cellParser struct {
	partition.TextFormat
	decimal byte
	digits  []byte // the buffer that number reuses
	// keepsNumbers leaves the numbers among Missing in columns of numbers. See layout.Reading.
	keepsNumbers bool
}

func newCellParser(format partition.TextFormat) *cellParser {
	return &cellParser{TextFormat: format, decimal: cmp.Or(format.Decimal, ".")[0]}
}

func (s *cellParser) isMissing(cell []byte) bool {
	is := func(other string) bool { return other == string(cell) }
	if len(cell) == 0 || slices.ContainsFunc(s.Missing, is) {
		return true
	}
	if len(cell) > 4 || isDigit(cell[len(cell)-1]) { // A shortcut: no word in usualMissing is like that.
		return false
	}
	return slices.ContainsFunc(usualMissing, func(usual string) bool { return strings.EqualFold(usual, string(cell)) }) &&
		!slices.ContainsFunc(s.Literal, is)
}

// keepsAsNumber reports whether a cell that means missing is still to be read into a column of a type.
func (s *cellParser) keepsAsNumber(cell []byte, column arrow.DataType) bool {
	if !s.keepsNumbers || len(cell) == 0 {
		return false
	}
	plain, _ := s.number(cell)
	if plain != nil && column.ID() == arrow.INT64 {
		_, err := strconv.ParseInt(string(plain), 10, 64)
		return err == nil
	}
	return plain != nil && column.ID() == arrow.FLOAT64
}

// Number returns a cell in the form that strconv takes, or "" if a format does not read it as a number.
func Number(format partition.TextFormat, cell string) string {
	if cell == "" {
		return ""
	}
	plain, _ := newCellParser(format).number([]byte(cell))
	return string(plain)
}

// Time reads a cell as a date or a timestamp.
func Time(cell string) (time.Time, bool) { return parseTime([]byte(cell)) }

// MeansMissing reports whether a format reads a cell as missing.
func MeansMissing(format partition.TextFormat, cell string) bool {
	return (&cellParser{TextFormat: format}).isMissing([]byte(cell))
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// classify returns a cell's kind, and whether reading it as that kind would lose how it is written.
func (s *cellParser) classify(cell []byte) (k kind, verbatim bool) {
	if s.isMissing(cell) {
		return null, false
	}
	if plain, whole := s.number(cell); plain != nil {
		if !whole {
			return fraction, false
		}
		if len(plain) > 18 { // Shorter ones always fit in an int64.
			if _, err := strconv.ParseInt(string(plain), 10, 64); err != nil {
				return fraction, true
			}
		}
		return integer, len(plain) > 1 && (plain[0] == '0' || plain[0] == '+')
	}
	if _, ok := parseTruth(cell); ok {
		return truth, false
	}
	if !slices.ContainsFunc(cell, isDigit) {
		return word, false
	}
	_, isTime := parseTime(cell)
	switch {
	case isTime && len(cell) == len(time.DateOnly):
		return date, false
	case isTime:
		return instant, false
	case len(cell) < 40 && likeDate.Match(cell):
		return nearDate, false
	case len(cell) < 40 && likeNumber.Match(cell):
		return nearNumber, false
	}
	return word, false
}

// number rewrites a cell as strconv takes it, and reports whether it is a whole number. plain is nil if the cell is
// no number, and is valid until the next call. Each step below moves a part from the front of cell to plain.
func (s *cellParser) number(cell []byte) (plain []byte, whole bool) {
	plain = s.digits[:0]
	if rest, ok := bytes.CutPrefix(cell, []byte("−")); ok {
		plain, cell = append(plain, '-'), rest
	} else if cell[0] == '-' || cell[0] == '+' {
		plain, cell = append(plain, cell[0]), cell[1:]
	}
	if bytes.EqualFold(cell, []byte("inf")) || bytes.EqualFold(cell, []byte("infinity")) {
		return append(plain, "inf"...), false
	}
	takeDigits := func() (n int) {
		for n < len(cell) && isDigit(cell[n]) {
			n++
		}
		plain, cell = append(plain, cell[:n]...), cell[n:]
		return n
	}
	digits := takeDigits()
	if s.Thousands != "" && 0 < digits && digits <= 3 {
		for bytes.HasPrefix(cell, []byte(s.Thousands)) {
			cell = cell[len(s.Thousands):]
			if takeDigits() != 3 {
				return nil, false
			}
		}
	}
	whole = len(cell) == 0
	if !whole && cell[0] == s.decimal {
		plain, cell = append(plain, '.'), cell[1:]
		digits += takeDigits()
	}
	valid := digits > 0
	if len(cell) > 1 && (cell[0] == 'e' || cell[0] == 'E') {
		plain, cell = append(plain, 'e'), cell[1:]
		if cell[0] == '-' || cell[0] == '+' {
			plain, cell = append(plain, cell[0]), cell[1:]
		}
		exponentDigits := takeDigits()
		valid = valid && exponentDigits > 0
	}
	s.digits = plain
	if !valid || len(cell) > 0 {
		return nil, false
	}
	return plain, whole
}

func parseTruth(cell []byte) (value, ok bool) {
	value = bytes.EqualFold(cell, []byte("true"))
	return value, value || bytes.EqualFold(cell, []byte("false"))
}

// parseTime reads ISO 8601. A time without a zone is in UTC.
func parseTime(cell []byte) (time.Time, bool) {
	const day = len(time.DateOnly)
	if len(cell) < day || cell[4] != '-' || cell[7] != '-' {
		return time.Time{}, false
	}
	if len(cell) == day {
		t, err := time.Parse(time.DateOnly, string(cell))
		return t, err == nil
	}
	text := string(cell[:day]) + "T" + string(cell[day+1:])
	for _, layout := range timeLayouts {
		if t, err := time.Parse(time.DateOnly+layout, text); err == nil && (cell[day] == 'T' || cell[day] == ' ') {
			return t, true
		}
	}
	return time.Time{}, false
}
