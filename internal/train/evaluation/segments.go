package evaluation

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// A segment is known by a key: a letter for the type of its value, and then the value as text. That of the missing values is empty.
const (
	boolKey    = "b"
	integerKey = "i"
	realKey    = "r"
	textKey    = "t"
)

// Segments is the segment of each of a worker's rows, by one column.
type Segments struct {
	column string
	// codes has, for each row, the place of its key in keys. places is the index of those.
	codes  []uint16
	keys   []string
	places map[string]uint16
}

// NewSegments has room for so many rows.
func NewSegments(column string, rows int) *Segments {
	return &Segments{column: column, codes: make([]uint16, rows), places: map[string]uint16{}}
}

// Set notes the value of each row of an array, which is no dictionary. rows has where each goes, or -1 for a row that is skipped.
// meansMissing tells the texts that stand for missing values.
func (s *Segments) Set(values arrow.Array, rows []int, meansMissing func(string) bool) (err error) {
	kind := layout.KindOf(values.DataType())
	keys := map[string]string{} // by the text of the value
	for i, row := range rows {
		if row < 0 {
			continue
		}
		var key string
		if kind != layout.Null && values.IsValid(i) {
			text := values.ValueStr(i)
			if _, seen := keys[text]; !seen {
				keys[text] = keyOf(kind, text, meansMissing)
			}
			key = keys[text]
		}
		if s.codes[row], err = s.codeOf(key); err != nil {
			return err
		}
	}
	return nil
}

func keyOf(kind layout.Kind, text string, meansMissing func(string) bool) string {
	switch kind {
	case layout.Bool:
		return boolKey + text
	case layout.Integer:
		return integerKey + text
	case layout.Real:
		value, _ := strconv.ParseFloat(text, 64)
		if math.IsNaN(value) {
			return ""
		}
		return realKey + strconv.FormatFloat(value+0, 'g', -1, 64) // Adding 0 turns -0 into 0.
	}
	if meansMissing(text) {
		return ""
	}
	return textKey + text
}

func (s *Segments) codeOf(key string) (uint16, error) {
	code, known := s.places[key]
	if known {
		return code, nil
	}
	if len(s.keys) == job.MaxSegments {
		return 0, tooManySegments(s.column)
	}
	code = uint16(len(s.keys))
	s.places[key] = code
	s.keys = append(s.keys, key)
	return code, nil
}

func tooManySegments(column string) error {
	return fault.File("", column, "--by %q has more than %d distinct values, the limit for segments; make a column of ranges or groups",
		column, job.MaxSegments)
}

// number writes the place of each row's key among those of all workers.
func (s *Segments) number(into []uint16, all []string) {
	places := make([]uint16, len(s.keys))
	for place, key := range all {
		if code, has := s.places[key]; has {
			places[code] = uint16(place)
		}
	}
	for row, code := range s.codes {
		into[row] = places[code]
	}
}

// uniteKeys returns the keys that the workers have found in one of Spec.By, in the order of their values.
func (s Spec) uniteKeys(column int, shares []Contents) ([]string, error) {
	all := map[string]bool{}
	for _, share := range shares {
		for _, key := range share.Segments[column] {
			all[key] = true
		}
	}
	if len(all) > job.MaxSegments {
		return nil, tooManySegments(s.By[column])
	}
	return slices.SortedFunc(maps.Keys(all), compareKeys), nil
}

func compareKeys(a, b string) int {
	if a == "" || b == "" {
		return cmp.Compare(b, a)
	}
	if strings.HasPrefix(a, integerKey) || strings.HasPrefix(a, realKey) {
		x, _ := strconv.ParseFloat(a[1:], 64)
		y, _ := strconv.ParseFloat(b[1:], 64)
		return cmp.Or(cmp.Compare(x, y), cmp.Compare(a, b))
	}
	return cmp.Compare(a, b)
}

// valueOfKey returns a job.Segment's Value. A number that JSON or an int64 cannot hold stays text.
func valueOfKey(key string) any {
	if key == "" {
		return nil
	}
	text := key[1:]
	switch key[:1] {
	case boolKey:
		return text == "true"
	case integerKey:
		if value, err := strconv.ParseInt(text, 10, 64); err == nil {
			return value
		}
	case realKey:
		if value, _ := strconv.ParseFloat(text, 64); isFinite(value) {
			return value
		}
	}
	return text
}
