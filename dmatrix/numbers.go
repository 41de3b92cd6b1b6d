package dmatrix

import (
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/float16"
)

// convertNumbers fills dst from an array, with NaN for null, and reports whether its type holds numbers.
func convertNumbers(dst []float32, values arrow.Array) bool {
	switch a := values.(type) {
	case *array.Float32:
		copy(dst, a.Values())
	case *array.Float64:
		convert(dst, a.Values())
	case *array.Float16, *array.Decimal32, *array.Decimal64, *array.Decimal128, *array.Decimal256:
		fillWith(dst, floatReader(a))
	case *array.Boolean:
		fillWith(dst, func(i int) float64 { return float64(zeroOrOne(a.Value(i))) })
	case *array.Date32:
		fillWith(dst, func(i int) float64 { return float64(a.Value(i)) * (24 * time.Hour).Seconds() })
	case *array.Date64:
		convertToSeconds(dst, a.Values(), arrow.Millisecond)
	case *array.Timestamp:
		convertToSeconds(dst, a.Values(), timeUnit(a))
	case *array.Duration:
		convertToSeconds(dst, a.Values(), timeUnit(a))
	case *array.Time32:
		convertToSeconds(dst, a.Values(), timeUnit(a))
	case *array.Time64:
		convertToSeconds(dst, a.Values(), timeUnit(a))
	case *array.Null:
		fillWith(dst, func(int) float64 { return math.NaN() })
	case *array.Dictionary:
		entries := make([]float32, a.Dictionary().Len())
		if !convertNumbers(entries, a.Dictionary()) {
			return false
		}
		for i := range dst {
			if a.IsValid(i) {
				dst[i] = entries[a.GetValueIndex(i)]
			}
		}
	default:
		if !convertIntegers(dst, values) {
			return false
		}
	}
	markNulls(dst, values)
	return true
}

// floatReader returns a function that gives the i-th value of an array of floats or decimals.
func floatReader(values arrow.Array) func(i int) float64 {
	switch a := values.(type) {
	case *array.Float16:
		return func(i int) float64 { return fromFloat16(a.Value(i)) }
	case *array.Float32:
		return func(i int) float64 { return float64(a.Value(i)) }
	case *array.Decimal32:
		return decimalReader(a, a.Values())
	case *array.Decimal64:
		return decimalReader(a, a.Values())
	case *array.Decimal128:
		return decimalReader(a, a.Values())
	case *array.Decimal256:
		return decimalReader(a, a.Values())
	}
	return values.(*array.Float64).Value
}

// decimalReader divides by a power of ten, so that whole numbers stay whole. Arrow would multiply by an inexact one, such as 0.01.
func decimalReader[T interface{ ToFloat64(scale int32) float64 }](a arrow.Array, values []T) func(i int) float64 {
	divisor := math.Pow10(int(a.DataType().(arrow.DecimalType).GetScale()))
	return func(i int) float64 { return values[i].ToFloat64(0) / divisor }
}

// convertIntegers fills dst from an array, and reports whether it has an integer type. It ignores nulls.
func convertIntegers[T float32 | int64](dst []T, values arrow.Array) bool {
	switch a := values.(type) {
	case *array.Int8:
		convert(dst, a.Values())
	case *array.Int16:
		convert(dst, a.Values())
	case *array.Int32:
		convert(dst, a.Values())
	case *array.Int64:
		convert(dst, a.Values())
	case *array.Uint8:
		convert(dst, a.Values())
	case *array.Uint16:
		convert(dst, a.Values())
	case *array.Uint32:
		convert(dst, a.Values())
	case *array.Uint64:
		convert(dst, a.Values())
	default:
		return false
	}
	return true
}

type number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

func convert[To, From number](dst []To, src []From) {
	for i, v := range src[:len(dst)] {
		dst[i] = To(v)
	}
}

func fillWith(dst []float32, value func(i int) float64) {
	for i := range dst {
		dst[i] = float32(value(i))
	}
}

// convertToSeconds converts whole seconds and their fraction apart, so that an instant gives the same number in any unit.
func convertToSeconds[T ~int32 | ~int64](dst []float32, src []T, unit arrow.TimeUnit) {
	perSecond := int64(time.Second / unit.Multiplier())
	for i, v := range src[:len(dst)] {
		dst[i] = float32(float64(int64(v)/perSecond) + float64(int64(v)%perSecond)/float64(perSecond))
	}
}

func timeUnit(a arrow.Array) arrow.TimeUnit { return a.DataType().(arrow.TemporalWithUnit).TimeUnit() }

func zeroOrOne(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// fromFloat16 also gets subnormal values right, which Arrow's own conversion does not.
func fromFloat16(n float16.Num) float64 {
	const sign, exponent, fraction = 0x8000, 0x7c00, 0x03ff
	bits := n.Uint16()
	if bits&exponent != 0 {
		return float64(n.Float32())
	}
	v := math.Ldexp(float64(bits&fraction), -24)
	if bits&sign != 0 {
		return -v
	}
	return v
}

// markNulls makes dst missing wherever values is null.
func markNulls(dst []float32, values arrow.Array) {
	bitmap := values.NullBitmapBytes()
	offset := values.Data().Offset()
	if len(bitmap) == 0 || values.NullN() == 0 {
		return
	}
	for i := range dst {
		if bitutil.BitIsNotSet(bitmap, offset+i) {
			dst[i] = missing
		}
	}
}
