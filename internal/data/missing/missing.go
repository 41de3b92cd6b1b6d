// Package missing turns the values that a job lists as missing into nulls, in Arrow data from any source.
package missing

import (
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/float16"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/text"
	"github.com/xgbrun/xgbrun/partition"
)

// Values is what means missing. Each value counts as text in columns of text, and as a number or a time in columns of those.
type Values struct {
	texts   []string
	numbers []number
	times   []time.Time
}

// number is a value as a float, and in all its digits, which 64-bit integers need.
type number struct {
	value  float64
	digits string
}

// Of returns the values in a format's Missing. Numbers may be written as that format's cells are.
func Of(format partition.TextFormat) Values {
	v := Values{texts: format.Missing}
	for _, cell := range format.Missing {
		digits := text.Number(format, cell)
		if digits == "" {
			digits = text.Number(partition.TextFormat{}, cell)
		}
		if value, err := strconv.ParseFloat(digits, 64); err == nil {
			v.numbers = append(v.numbers, number{value, digits})
		}
		if instant, ok := text.Time(cell); ok {
			v.times = append(v.times, instant)
		}
	}
	return v
}

// Empty reports whether nothing is listed.
func (v Values) Empty() bool { return len(v.texts) == 0 }

// Except returns the values without some numbers.
func (v Values) Except(kept ...float64) Values {
	v.numbers = slices.DeleteFunc(slices.Clone(v.numbers), func(n number) bool { return slices.Contains(kept, n.value) })
	return v
}

// OutsideFeatures returns the values that mean missing in a label, weight or base margin. -1, 0 and 1 are everyday values there.
func (v Values) OutsideFeatures() Values { return v.Except(-1, 0, 1) }

// Typed returns the numbers and times among the values, each in a spelling that needs no format.
func (v Values) Typed() []string {
	var cells []string
	for _, n := range v.numbers {
		cells = append(cells, n.digits)
	}
	for _, cell := range v.texts {
		if _, ok := text.Time(cell); ok {
			cells = append(cells, cell)
		}
	}
	return cells
}

// Has reports whether a cell is one of the values, however each is written.
func (v Values) Has(cell string) bool {
	other := Of(partition.TextFormat{Missing: []string{cell}})
	sameNumber := func(n number) bool { return len(other.numbers) > 0 && n.value == other.numbers[0].value }
	sameTime := func(t time.Time) bool { return len(other.times) > 0 && t.Equal(other.times[0]) }
	return slices.Contains(v.texts, cell) || slices.ContainsFunc(v.numbers, sameNumber) || slices.ContainsFunc(v.times, sameTime)
}

// First returns the place of the first of the values in an array, or -1.
func (v Values) First(values arrow.Array) int {
	if matches := v.matcher(values); matches != nil {
		for i := range values.Len() {
			if values.IsValid(i) && matches(i) {
				return i
			}
		}
	}
	return -1
}

// matcher returns a test for the i-th value of an array, which must not be null. It returns nil if none can match.
func (v Values) matcher(values arrow.Array) func(i int) bool {
	if v.Empty() {
		return nil
	}
	switch a := values.(type) {
	case *array.Dictionary:
		matches := v.matcher(a.Dictionary())
		if matches == nil {
			return nil
		}
		return func(i int) bool { return matches(a.GetValueIndex(i)) }
	case interface{ Value(int) string }:
		return func(i int) bool { return slices.Contains(v.texts, a.Value(i)) }
	}
	if layout.KindOf(values.DataType()) == layout.Instant {
		return v.timeMatcher(values)
	}
	return v.numberMatcher(values)
}

func (v Values) timeMatcher(values arrow.Array) func(i int) bool {
	if len(v.times) == 0 {
		return nil
	}
	listed := func(t time.Time) bool { return slices.ContainsFunc(v.times, t.Equal) }
	switch a := values.(type) {
	case *array.Date32:
		return func(i int) bool { return listed(a.Value(i).ToTime()) }
	case *array.Date64:
		return func(i int) bool { return listed(a.Value(i).ToTime()) }
	case *array.Timestamp:
		unit := a.DataType().(*arrow.TimestampType).Unit
		return func(i int) bool { return listed(a.Value(i).ToTime(unit)) }
	}
	return nil
}

// numberMatcher compares at the precision of the array's type, so that -999.9 finds its float32.
func (v Values) numberMatcher(values arrow.Array) func(i int) bool {
	if len(v.numbers) == 0 {
		return nil
	}
	switch a := values.(type) {
	case *array.Int8:
		return among(a.Values(), integers[int8](v))
	case *array.Int16:
		return among(a.Values(), integers[int16](v))
	case *array.Int32:
		return among(a.Values(), integers[int32](v))
	case *array.Int64:
		return among(a.Values(), integers[int64](v))
	case *array.Uint8:
		return among(a.Values(), integers[uint8](v))
	case *array.Uint16:
		return among(a.Values(), integers[uint16](v))
	case *array.Uint32:
		return among(a.Values(), integers[uint32](v))
	case *array.Uint64:
		return among(a.Values(), integers[uint64](v))
	case *array.Float16:
		return among(a.Values(), floats(v, func(f float64) float16.Num { return float16.New(float32(f)) }))
	case *array.Float32:
		return among(a.Values(), floats(v, func(f float64) float32 { return float32(f) }))
	case *array.Float64:
		return among(a.Values(), floats(v, func(f float64) float64 { return f }))
	}
	if !arrow.IsDecimal(values.DataType().ID()) {
		return nil
	}
	return func(i int) bool {
		value, _ := strconv.ParseFloat(values.ValueStr(i), 64)
		return slices.ContainsFunc(v.numbers, func(n number) bool { return n.value == value })
	}
}

func among[T comparable](values, listed []T) func(i int) bool {
	return func(i int) bool { return slices.Contains(listed, values[i]) }
}

func floats[T any](v Values, convert func(float64) T) (listed []T) {
	for _, n := range v.numbers {
		listed = append(listed, convert(n.value))
	}
	return listed
}

// integers returns the numbers that an integer type can hold exactly.
func integers[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](v Values) (listed []T) {
	for _, n := range v.numbers {
		signed, signedErr := strconv.ParseInt(n.digits, 10, 64)
		unsigned, unsignedErr := strconv.ParseUint(n.digits, 10, 64)
		candidate := T(n.value) // It is written as -999.0 or 1e9.
		switch {
		case signedErr == nil:
			candidate = T(signed)
		case unsignedErr == nil:
			candidate = T(unsigned)
		}
		if float64(candidate) == n.value {
			listed = append(listed, candidate)
		}
	}
	return listed
}
