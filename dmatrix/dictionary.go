package dmatrix

import (
	"math"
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

const (
	unknownCode = -1
	nullCode    = -2
	pendingCode = -3
)

// Dictionary gives categories their codes, by value: the dictionaries of the
// input play no part. It is safe for concurrent use.
type Dictionary struct {
	fixed  bool
	limit  int
	unseen atomic.Int64

	mu    sync.Mutex // unused once fixed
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
	to.settle(values)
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
		if dst[i] = float32(code); code == nullCode {
			dst[i] = missing
		}
	}
	return err
}

// settle counts the unknown categories among values, and makes them missing.
func (d *Dictionary) settle(values []float32) {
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

func (d *Dictionary) codes(c Column, values arrow.Array) ([]int32, error) {
	// In an Arrow dictionary each entry is looked up once, and only if a row uses it.
	entries, indices := values, []int64(nil)
	var known []int32
	if encoded, ok := values.(*array.Dictionary); ok {
		entries, indices = encoded.Dictionary(), make([]int64, values.Len())
		integers(indices, encoded.Indices())
		known = make([]int32, entries.Len())
		for i := range known {
			known[i] = pendingCode
		}
	}
	if !d.fixed {
		d.mu.Lock()
		defer d.mu.Unlock()
	}
	code := d.coder(entries)
	if code == nil {
		return nil, fault.File("", c.Name, "%s %q has the type %v, which does not fit its categories", c.Role, c.Name, entries.DataType())
	}
	codes := make([]int32, values.Len())
	for i := range codes {
		ok := true
		switch {
		case values.IsNull(i):
			codes[i] = nullCode
		case indices == nil:
			codes[i], ok = code(i)
		case known[indices[i]] != pendingCode:
			codes[i] = known[indices[i]]
		case entries.IsNull(int(indices[i])):
			codes[i] = nullCode
		default:
			codes[i], ok = code(int(indices[i]))
			known[indices[i]] = codes[i]
		}
		if !ok {
			return nil, fault.Cell(c.Name, i, "%s %q is %s, but must be text or a whole number of at most 63 bits", c.Role, c.Name, values.ValueStr(i))
		}
		if !d.fixed && d.names.Len() > d.limit {
			return nil, roles.TooManyCategories(c.Role, c.Name)
		}
	}
	return codes, nil
}

// coder returns a function that codes the i-th entry, or nil if the type does not fit d.
func (d *Dictionary) coder(entries arrow.Array) func(i int) (code int32, ok bool) {
	switch kind := layout.KindOf(entries.DataType()); {
	case kind == layout.Null:
		return func(int) (int32, bool) { return nullCode, true }
	case kind == layout.Text && len(d.names.Ints) == 0:
		text := entries.(interface{ Value(int) string })
		return func(i int) (int32, bool) { return d.textCode(text.Value(i)), true }
	case kind > layout.Real || len(d.names.Text) > 0:
		return nil
	}
	if flags, ok := entries.(*array.Boolean); ok {
		return func(i int) (int32, bool) { return d.intCode(bit(flags.Value(i))), true }
	}
	if ints := make([]int64, entries.Len()); integers(ints, entries) {
		// A uint64 that wraps around cannot name a category, but still tells queries apart.
		wraps := entries.DataType().ID() == arrow.UINT64 && d.limit == roles.MaxCategories
		return func(i int) (int32, bool) { return d.intCode(ints[i]), !wraps || ints[i] >= 0 }
	}
	value := reals(entries) // pandas stores integers with nulls as floats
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
		d.text[name], d.names.Text = code, append(d.names.Text, name)
	}
	return code
}

func (d *Dictionary) intCode(name int64) int32 {
	code := lookup(d.ints, name)
	if code == unknownCode && !d.fixed {
		code = int32(len(d.names.Ints))
		d.ints[name], d.names.Ints = code, append(d.names.Ints, name)
	}
	return code
}
