package filter

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// rows is a batch under evaluation. It works out the keys and the nulls of a column once, when a test first asks.
type rows struct {
	batch   arrow.RecordBatch
	keysOf  map[int]keys
	nullsOf map[int][]bool
}

// keys has a key for each cell of a column, in one of its fields. The key of a null is arbitrary.
type keys struct {
	ints    []int64
	strings []string
}

func newRows(batch arrow.RecordBatch) *rows {
	return &rows{batch: batch, keysOf: map[int]keys{}, nullsOf: map[int][]bool{}}
}

func (r *rows) keys(column int) keys {
	k, ok := r.keysOf[column]
	if !ok {
		k = readKeys(r.batch.Column(column))
		r.keysOf[column] = k
	}
	return k
}

// nulls says which cells of a column are null. It may be nil if none is.
func (r *rows) nulls(column int) []bool {
	nulls, ok := r.nullsOf[column]
	if !ok {
		nulls = readNulls(r.batch.Column(column))
		r.nullsOf[column] = nulls
	}
	return nulls
}

// markNulls makes the result NULL wherever a column is.
func (r *rows) markNulls(column int, out []truth) {
	for i, null := range r.nulls(column) {
		result := out[i] // With the store outside the if, this compiles without a branch.
		if null {
			result = isNull
		}
		out[i] = result
	}
}

func readNulls(values arrow.Array) []bool {
	switch a := values.(type) {
	case array.ExtensionArray:
		return readNulls(a.Storage())
	case *array.Null:
		return each(a.Len(), func(int) bool { return true })
	case *array.Dictionary:
		if inner := readNulls(a.Dictionary()); inner != nil {
			return each(a.Len(), func(i int) bool { return a.IsNull(i) || inner[a.GetValueIndex(i)] })
		}
	case *array.RunEndEncoded:
		if inner := readNulls(a.Values()); inner != nil {
			return each(a.Len(), func(i int) bool { return inner[a.GetPhysicalIndex(i)] })
		}
	case array.Union:
		return readUnionNulls(a)
	}
	valid, offset := values.NullBitmapBytes(), values.Data().Offset()
	if len(valid) == 0 || values.Data().NullN() == 0 {
		return nil
	}
	return each(values.Len(), func(i int) bool { return bitutil.BitIsNotSet(valid, offset+i) })
}

// readUnionNulls looks into a union's members, since it has no nulls of its own.
func readUnionNulls(union array.Union) []bool {
	members := each(union.NumFields(), func(i int) []bool { return readNulls(union.Field(i)) })
	dense, isDense := union.(*array.DenseUnion)
	return each(union.Len(), func(i int) bool {
		nulls := members[union.ChildID(i)]
		if isDense {
			i = int(dense.ValueOffset(i))
		}
		return nulls != nil && nulls[i]
	})
}

// readKeys takes an array of any family that can be compared.
func readKeys(values arrow.Array) keys {
	n := values.Len()
	if n == 0 {
		return keys{}
	}
	switch a := values.(type) {
	case *array.Dictionary:
		inner := readKeys(a.Dictionary())
		if domainOf(a.DataType()).hasStringKeys() {
			return keys{strings: lookUp(a, inner.strings)}
		}
		return keys{ints: lookUp(a, inner.ints)}
	case *array.String:
		return keys{strings: each(n, a.Value)}
	case *array.LargeString:
		return keys{strings: each(n, a.Value)}
	case *array.StringView:
		return keys{strings: each(n, func(i int) string {
			if a.IsNull(i) { // Its view may point anywhere.
				return ""
			}
			return a.Value(i)
		})}
	case *array.Decimal128:
		if !domainOf(a.DataType()).hasStringKeys() {
			return keys{ints: each(n, func(i int) int64 { return int64(a.Value(i).LowBits()) })}
		}
		return keys{strings: wideKeysOf(n, func(i int) [4]uint64 {
			high := a.Value(i).HighBits()
			return [4]uint64{a.Value(i).LowBits(), uint64(high), uint64(high >> 63), uint64(high >> 63)}
		})}
	case *array.Decimal256:
		return keys{strings: wideKeysOf(n, func(i int) [4]uint64 { return a.Value(i).Array() })}
	}
	return keys{ints: readIntKeys(values)}
}

func readIntKeys(values arrow.Array) []int64 {
	n, data := values.Len(), values.Data()
	switch a := values.(type) {
	case *array.Boolean:
		return each(n, func(i int) int64 { return int64(oneIf(a.Value(i))) })
	case *array.Float16:
		return each(n, func(i int) int64 { return floatKey(halfToFloat(a.Value(i).Uint16())) })
	case *array.Float32:
		return each(n, func(i int) int64 { return floatKey(float64(a.Value(i))) })
	case *array.Float64:
		return each(n, func(i int) int64 { return floatKey(a.Value(i)) })
	case *array.Uint8:
		return widen[uint8](data)
	case *array.Uint16:
		return widen[uint16](data)
	case *array.Uint32:
		return widen[uint32](data)
	case *array.Uint64:
		return each(n, func(i int) int64 { return int64(a.Value(i) ^ 1<<63) })
	}
	switch values.DataType().(arrow.FixedWidthDataType).BitWidth() { // All other types store signed integers.
	case 8:
		return widen[int8](data)
	case 16:
		return widen[int16](data)
	case 32:
		return widen[int32](data)
	}
	return arrow.GetValues[int64](data, 1)
}

func each[T any](n int, at func(int) T) []T {
	all := make([]T, n)
	for i := range all {
		all[i] = at(i)
	}
	return all
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

func widen[T int8 | int16 | int32 | uint8 | uint16 | uint32](data arrow.ArrayData) []int64 {
	narrow := arrow.GetValues[T](data, 1)
	return each(len(narrow), func(i int) int64 { return int64(narrow[i]) })
}

// lookUp returns the key of each cell, given those of the dictionary.
func lookUp[K any](cells *array.Dictionary, dictionary []K) []K {
	all := make([]K, cells.Len())
	for i, index := range readIntKeys(cells.Indices()) {
		index &= math.MaxInt64              // This undoes the bias of a uint64.
		if index < int64(len(dictionary)) { // A null may have any index.
			all[i] = dictionary[index]
		}
	}
	return all
}

// wideKeysOf makes keys of 256-bit integers, whose least significant word comes first. They share one allocation.
func wideKeysOf(n int, wordsAt func(int) [4]uint64) []string {
	buffer := make([]byte, 0, n*wideBytes)
	for i := range n {
		words := wordsAt(i)
		for _, word := range [...]uint64{words[3] ^ 1<<63, words[2], words[1], words[0]} {
			buffer = binary.BigEndian.AppendUint64(buffer, word)
		}
	}
	all := string(buffer)
	return each(n, func(i int) string { return all[i*wideBytes : (i+1)*wideBytes] })
}

// halfToFloat decodes a float16. Arrow's own conversion gets the subnormal ones wrong.
func halfToFloat(bits uint16) float64 {
	exponent, fraction := int(bits>>10&0x1f), float64(bits&0x3ff)
	magnitude := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		magnitude = math.Ldexp(fraction, -24)
	case exponent == 0x1f && fraction == 0:
		magnitude = math.Inf(1)
	case exponent == 0x1f:
		magnitude = math.NaN()
	}
	if bits>>15 == 1 {
		return -magnitude
	}
	return magnitude
}
