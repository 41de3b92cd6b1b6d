package dmatrix

import (
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/roles"
)

// Codes that name no category.
const (
	unknownCode = -1 // a value that a fixed dictionary lacks
	nullCode    = -2
	pendingCode = -3 // an entry of an Arrow dictionary that has not been looked up yet
)

// Dictionary gives categories their codes, by value: the dictionaries of the
// input play no part. It is safe for concurrent use.
type Dictionary struct {
	// fixed says that no values are added. Otherwise there may be up to limit of them.
	fixed  bool
	limit  int
	unseen atomic.Int64
	// ofQueries says that the values are those of a group column, which no model stores.
	ofQueries bool

	mu    sync.Mutex // guards the rest, unless the dictionary is fixed
	names cgo.Categories
	text  map[string]int32
	ints  map[int64]int32
}

// NewDictionary returns a dictionary that gives the next code to each new value.
func NewDictionary() *Dictionary { return newDictionary(roles.MaxCategories) }

func newDictionary(limit int) *Dictionary {
	return &Dictionary{limit: limit, text: map[string]int32{}, ints: map[int64]int32{}}
}

// DictionaryOf returns a dictionary of just these categories. Any other value counts as missing.
func DictionaryOf(categories cgo.Categories) *Dictionary {
	return &Dictionary{fixed: true, names: categories, text: positions(categories.Text), ints: positions(categories.Ints)}
}

func positions[K comparable](names []K) map[K]int32 {
	codes := make(map[K]int32, len(names))
	for i, name := range names {
		codes[name] = int32(i)
	}
	return codes
}

// Categories returns the values, in the order of their codes.
func (d *Dictionary) Categories() cgo.Categories {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.names
}

// Unseen returns how many values have counted as missing because the dictionary lacks them.
func (d *Dictionary) Unseen() int64 { return d.unseen.Load() }

// Recode rewrites codes that d gave as those of another dictionary.
func (d *Dictionary) Recode(values []float32, to *Dictionary) {
	names := d.Categories()
	codes := make([]float32, 0, names.Len())
	for _, name := range names.Text {
		codes = append(codes, float32(lookup(to.text, name)))
	}
	for _, name := range names.Ints {
		codes = append(codes, float32(lookup(to.ints, name)))
	}
	for i, v := range values {
		if !isMissing(v) {
			values[i] = codes[int(v)]
		}
	}
	to.unknownToMissing(values)
}

func lookup[K comparable](codes map[K]int32, name K) int32 {
	if code, ok := codes[name]; ok {
		return code
	}
	return unknownCode
}

func (d *Dictionary) encode(dst []float32, c Column, values arrow.Array) error {
	codes, err := d.codes(c, values)
	for i, code := range codes {
		dst[i] = float32(code)
		if code == nullCode {
			dst[i] = missing
		}
	}
	return err
}

// unknownToMissing counts the unknown categories among values, and makes them missing. d may be nil.
func (d *Dictionary) unknownToMissing(values []float32) {
	if d == nil || !d.fixed {
		return
	}
	var unseen int64
	for i, v := range values {
		if v == unknownCode {
			values[i] = missing
			unseen++
		}
	}
	d.unseen.Add(unseen)
}

// codes returns the code of each value, which may be nullCode or unknownCode. c is for messages.
func (d *Dictionary) codes(c Column, values arrow.Array) ([]int32, error) {
	// In an Arrow dictionary each entry is looked up once, and only if a row uses it.
	entries := values
	var indices []int64    // each row's entry; nil unless values is an Arrow dictionary
	var entryCodes []int32 // each entry's code, or pendingCode
	if encoded, ok := values.(*array.Dictionary); ok {
		entries = encoded.Dictionary()
		indices = make([]int64, values.Len())
		convertIntegers(indices, encoded.Indices())
		entryCodes = slices.Repeat([]int32{pendingCode}, entries.Len())
	}
	if !d.fixed {
		d.mu.Lock()
		defer d.mu.Unlock()
	}
	codeOf := d.coder(entries)
	if codeOf == nil {
		return nil, fault.File("", c.Name, "%s %q has the type %v, which does not fit its categories", c.Role, c.Name, entries.DataType())
	}
	codes := make([]int32, values.Len())
	for i := range codes {
		ok := true
		switch {
		case values.IsNull(i):
			codes[i] = nullCode
		case indices == nil:
			codes[i], ok = codeOf(i)
		case entryCodes[indices[i]] != pendingCode:
			codes[i] = entryCodes[indices[i]]
		case entries.IsNull(int(indices[i])):
			codes[i] = nullCode
		default:
			codes[i], ok = codeOf(int(indices[i]))
			entryCodes[indices[i]] = codes[i]
		}
		if !ok {
			return nil, fault.Cell(c.Name, i, "%s %q is %s, but must be text or a whole number of at most 63 bits",
				c.Role, c.Name, values.ValueStr(i))
		}
		if !d.fixed && d.names.Len() > d.limit {
			if d.ofQueries {
				return nil, tooManyQueries(c.Name, d.limit)
			}
			return nil, roles.TooManyCategories(c.Role, c.Name)
		}
	}
	return codes, nil
}

// coder returns a function that gives the code of the i-th entry, and whether that value can be a category.
// It returns nil if the type does not fit d.
func (d *Dictionary) coder(entries arrow.Array) func(i int) (code int32, ok bool) {
	kind := layout.KindOf(entries.DataType())
	switch {
	case kind == layout.Null:
		return func(int) (int32, bool) { return nullCode, true }
	case kind == layout.Text && len(d.names.Ints) == 0:
		text := entries.(interface{ Value(int) string })
		return func(i int) (int32, bool) { return d.textCode(text.Value(i)), true }
	case kind > layout.Real || len(d.names.Text) > 0:
		return nil
	}
	if flags, ok := entries.(*array.Boolean); ok {
		return func(i int) (int32, bool) { return d.intCode(zeroOrOne(flags.Value(i))), true }
	}
	ints := make([]int64, entries.Len())
	if convertIntegers(ints, entries) {
		// The upper half of uint64 turns negative here. A model cannot store such a category, but it still tells queries apart.
		refuseNegative := entries.DataType().ID() == arrow.UINT64 && !d.fixed && !d.ofQueries
		return func(i int) (int32, bool) { return d.intCode(ints[i]), !refuseNegative || ints[i] >= 0 }
	}
	value := floatReader(entries) // pandas stores integers with nulls as floats
	return func(i int) (int32, bool) {
		v := value(i)
		if math.IsNaN(v) {
			return nullCode, true
		}
		return d.intCode(int64(v)), v == math.Trunc(v) && math.Abs(v) < math.MaxInt64
	}
}

func (d *Dictionary) textCode(name string) int32 {
	code := lookup(d.text, name)
	if code == unknownCode && !d.fixed {
		name = strings.Clone(name) // It points into the batch.
		code = int32(len(d.names.Text))
		d.text[name] = code
		d.names.Text = append(d.names.Text, name)
	}
	return code
}

func (d *Dictionary) intCode(name int64) int32 {
	code := lookup(d.ints, name)
	if code == unknownCode && !d.fixed {
		code = int32(len(d.names.Ints))
		d.ints[name] = code
		d.names.Ints = append(d.names.Ints, name)
	}
	return code
}
