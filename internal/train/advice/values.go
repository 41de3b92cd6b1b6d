// Package advice finds columns that train, but probably not as the user means: ids, and values that the library cannot tell apart.
//
// Each worker sums up its rows. The summaries merge in any order, so the advice does not depend on how the rows are split.
package advice

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// sampleSize is the most float32 values that a sample has.
const sampleSize = 64

// Values sums up a column as it was before it became float32.
type Values struct {
	// Count counts the values that are not missing, and Rises those of an integer column that are above the one before.
	Count, Rises int64
	// Low and High bound the values of an integer column.
	Low, High float64
	// Repeats says that some batch had so few distinct integers that it was not sampled.
	Repeats bool
	// Sample has distinct float32 values, in which rare ones count as much as common ones: each goes to
	// the slot that its hash picks, and the lowest hash stays.
	Sample []Slot
}

// Slot is one float32 value, and the exact values that became it.
type Slot struct {
	Hash  uint32
	Value float32
	// Least and Most are the extremes among the keys of the exact values. Times counts the rows with Least, and is 0 in an empty slot.
	Least, Most, Times int64
	// Fraction says that some exact value is not a whole number.
	Fraction bool
}

func (s *Slot) merge(other Slot) {
	switch {
	case other.Times == 0:
	case s.Times == 0 || other.Hash < s.Hash:
		*s = other
	case other.Hash == s.Hash:
		if other.Least < s.Least {
			s.Least, s.Times = other.Least, 0
		}
		if other.Least == s.Least {
			s.Times += other.Times
		}
		s.Most = max(s.Most, other.Most)
		s.Fraction = s.Fraction || other.Fraction
	}
}

// Merge adds the summary of other rows.
func (v *Values) Merge(other Values) {
	if other.Count == 0 {
		return
	}
	if v.Count == 0 {
		v.Low, v.High = other.Low, other.High
		v.Sample = make([]Slot, sampleSize)
	}
	v.Count += other.Count
	v.Rises += other.Rises
	v.Repeats = v.Repeats || other.Repeats
	v.Low, v.High = min(v.Low, other.Low), max(v.High, other.High)
	for i, slot := range other.Sample {
		v.Sample[i].merge(slot)
	}
}

// ValuesOf sums up an array. encoded has its values as float32, with NaN for missing.
// The result is empty for types that hold no ids, and lose nothing as float32.
func ValuesOf(values arrow.Array, encoded []float32) Values {
	switch a := values.(type) {
	case *array.Int16:
		return ofIntegers(a.Values(), encoded)
	case *array.Uint16:
		return ofIntegers(a.Values(), encoded)
	case *array.Int32:
		return ofIntegers(a.Values(), encoded)
	case *array.Uint32:
		return ofIntegers(a.Values(), encoded)
	case *array.Int64:
		return ofIntegers(a.Values(), encoded)
	case *array.Uint64:
		return ofIntegers(a.Values(), encoded)
	case *array.Float64:
		return sample(encoded, func(i int) (int64, bool) { return floatKey(a.Value(i)) })
	case *array.Decimal64:
		scale := a.DataType().(arrow.DecimalType).GetScale()
		return sample(encoded, func(i int) (int64, bool) { return floatKey(a.Value(i).ToFloat64(scale)) })
	case *array.Decimal128:
		scale := a.DataType().(arrow.DecimalType).GetScale()
		return sample(encoded, func(i int) (int64, bool) { return floatKey(a.Value(i).ToFloat64(scale)) })
	case *array.Timestamp:
		nanoseconds := int64(a.DataType().(*arrow.TimestampType).Unit.Multiplier())
		return sample(encoded, func(i int) (int64, bool) { return int64(a.Value(i)) * nanoseconds, true })
	}
	return Values{}
}

func ofIntegers[T int16 | int32 | int64 | uint16 | uint32 | uint64](values []T, encoded []float32) Values {
	first := slices.IndexFunc(encoded, func(v float32) bool { return !math.IsNaN(float64(v)) })
	if first < 0 {
		return Values{}
	}
	var v Values
	low, high, previous := values[first], values[first], values[first]
	for i, value := range values {
		if math.IsNaN(float64(encoded[i])) {
			continue
		}
		var rise int64 // Set in this way, it needs no branch, which the CPU would guess wrong half of the time.
		if value > previous {
			rise = 1
		}
		v.Count++
		v.Rises += rise
		low, high, previous = min(low, value), max(high, value), value
	}
	v.Low, v.High = float64(low), float64(high)

	// Most columns of integers have a few small values, which are neither ids nor merged. Sampling those would take the longest.
	const exact = 1 << 24
	if v.High-v.Low < float64(v.Count)/4 && -exact < v.Low && v.High < exact {
		v.Repeats = true
		return v
	}
	v.Sample = sample(encoded, func(i int) (int64, bool) { return int64(values[i]), false }).Sample
	return v
}

// floatKey tells exact values apart. It drops the last bits of a fraction, in which 0.1+0.2 and 0.3 differ.
func floatKey(value float64) (key int64, fraction bool) {
	if value == math.Trunc(value) && math.Abs(value) < math.MaxInt64 {
		return int64(value), false
	}
	const noise = 1 << 10
	rounded := math.Float64frombits((math.Float64bits(value) + noise/2) / noise * noise)
	if rounded == math.Trunc(rounded) && math.Abs(rounded) < math.MaxInt64 {
		return int64(rounded), false
	}
	return int64(math.Float64bits(rounded)), true
}

// sample counts and samples the values. It asks for the key of the i-th exact value only if that enters the sample.
func sample(encoded []float32, keyOf func(i int) (key int64, fraction bool)) Values {
	slots := make([]Slot, sampleSize)
	var lowest [sampleSize]uint32 // the hash in each slot
	for i := range lowest {
		lowest[i] = math.MaxUint32
	}
	var count int64
	for i, value := range encoded {
		if math.IsNaN(float64(value)) {
			continue
		}
		count++
		hash := math.Float32bits(value)
		hash = (hash ^ hash>>16) * 0x7feb352d
		hash = (hash ^ hash>>15) * 0x846ca68b
		hash ^= hash >> 16
		if at := hash % sampleSize; hash <= lowest[at] {
			lowest[at] = hash
			key, fraction := keyOf(i)
			slots[at].merge(Slot{Hash: hash, Value: value, Least: key, Most: key, Times: 1, Fraction: fraction})
		}
	}
	return Values{Count: count, Sample: slots}
}
