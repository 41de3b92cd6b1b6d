package rolling

import (
	"iter"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/internal/data/text"
	"github.com/xgbrun/xgbrun/internal/fault"
)

// Read stores the times of some of an array's values. rows yields the index of each, and its place in dst.
// An error about a value is a *job.Error whose Row counts from 1 in values.
func Read(dst []Time, column string, values arrow.Array, rows iter.Seq2[int, int]) error {
	read := readerOf(values)
	if read == nil {
		return fault.File("", column, "time %q has the type %v, but must hold dates, timestamps or numbers", column, values.DataType())
	}
	for i, place := range rows {
		t, problem := read(i)
		if problem != "" {
			return fault.Cell(column, i, "time %q %s", column, problem)
		}
		dst[place] = t
	}
	return nil
}

// reader returns the i-th time of an array, or says what is wrong with that value.
type reader func(i int) (t Time, problem string)

// readerOf returns nil if the array's type holds no times.
func readerOf(values arrow.Array) reader {
	read := validReaderOf(values)
	if read == nil {
		return nil
	}
	return func(i int) (Time, string) {
		if values.IsNull(i) {
			return Time{}, isNull
		}
		return read(i)
	}
}

const isNull = "is null; drop or fill such rows"

// validReaderOf is readerOf for the values that are not null.
func validReaderOf(values arrow.Array) reader {
	switch a := values.(type) {
	case *array.Null:
		return func(int) (Time, string) { return Time{}, isNull }
	case *array.Dictionary:
		return dictionaryReader(a)
	case *array.Date32:
		return func(i int) (Time, string) { return Time{High: float64(a.Value(i)) * secondsPerDay}, "" }
	case *array.Date64:
		return tickReader(a.Values(), arrow.Millisecond)
	case *array.Timestamp:
		return tickReader(a.Values(), a.DataType().(*arrow.TimestampType).Unit)
	case *array.String, *array.LargeString, *array.StringView:
		return textReader(a.ValueStr)
	}
	return numberReaderOf(values)
}

func numberReaderOf(values arrow.Array) reader {
	switch a := values.(type) {
	case *array.Int8:
		return integerReader(a.Values())
	case *array.Int16:
		return integerReader(a.Values())
	case *array.Int32:
		return integerReader(a.Values())
	case *array.Int64:
		return integerReader(a.Values())
	case *array.Uint8:
		return integerReader(a.Values())
	case *array.Uint16:
		return integerReader(a.Values())
	case *array.Uint32:
		return integerReader(a.Values())
	case *array.Uint64:
		return integerReader(a.Values())
	case *array.Float16:
		return func(i int) (Time, string) { return floatTime(float64(a.Value(i).Float32())) }
	case *array.Float32:
		return func(i int) (Time, string) { return floatTime(float64(a.Value(i))) }
	case *array.Float64:
		return func(i int) (Time, string) { return floatTime(a.Value(i)) }
	case *array.Decimal32:
		return decimalReader(a, func(i int) *big.Int { return big.NewInt(int64(a.Value(i))) })
	case *array.Decimal64:
		return decimalReader(a, func(i int) *big.Int { return big.NewInt(int64(a.Value(i))) })
	case *array.Decimal128:
		return decimalReader(a, func(i int) *big.Int { return a.Value(i).BigInt() })
	case *array.Decimal256:
		return decimalReader(a, func(i int) *big.Int { return a.Value(i).BigInt() })
	}
	return nil
}

func dictionaryReader(a *array.Dictionary) reader {
	readEntry := readerOf(a.Dictionary())
	if readEntry == nil {
		return nil
	}
	known := map[int]Time{}
	return func(i int) (Time, string) {
		entry := a.GetValueIndex(i)
		if t, ok := known[entry]; ok {
			return t, ""
		}
		t, problem := readEntry(entry)
		if problem == "" {
			known[entry] = t
		}
		return t, problem
	}
}

// tickReader reads instants that count some unit since 1970.
func tickReader[T ~int64](ticks []T, unit arrow.TimeUnit) reader {
	nanosPerTick := int64(unit.Multiplier())
	perSecond := int64(time.Second) / nanosPerTick
	return func(i int) (Time, string) {
		return instantTime(time.Unix(int64(ticks[i])/perSecond, int64(ticks[i])%perSecond*nanosPerTick)), ""
	}
}

func instantTime(t time.Time) Time {
	return Time{High: float64(t.Unix()), Low: float64(t.Nanosecond())}
}

// shortForms has the forms of ISO 8601 that the names of folders often have, besides those that CSV files may.
var shortForms = []string{"2006-01", "20060102", "2006-01-02T15"}

func textReader(value func(i int) string) reader {
	return func(i int) (Time, string) {
		cell := value(i)
		if t, ok := text.Time(cell); ok {
			return instantTime(t), ""
		}
		for _, form := range shortForms {
			if t, err := time.Parse(form, cell); err == nil {
				return instantTime(t), ""
			}
		}
		const longest = 40
		if len(cell) > longest {
			cell = cell[:longest] + "..."
		}
		return Time{}, "is " + strconv.Quote(cell) + ", but text must be a date or a time such as 2024-03-01 or 2024-03-01T12:30:00Z"
	}
}

func integerReader[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](values []T) reader {
	return func(i int) (Time, string) {
		// Both halves are exact as floats. So is what their sum loses to rounding.
		lower := float64(uint32(values[i]))
		upper := float64(int64(values[i])>>32) * (1 << 32)
		if values[i] > 0 {
			upper = float64(uint64(values[i])>>32) * (1 << 32)
		}
		sum := upper + lower
		return Time{High: sum, Low: lower - (sum - upper)}, ""
	}
}

func floatTime(v float64) (Time, string) {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return Time{}, "is " + strconv.FormatFloat(v, 'g', -1, 64) + "; drop or fill such rows"
	}
	return Time{High: v}, ""
}

func decimalReader(a arrow.Array, unscaled func(i int) *big.Int) reader {
	scale := a.DataType().(arrow.DecimalType).GetScale()
	unit, _ := new(big.Rat).SetString("1e" + strconv.Itoa(-int(scale)))
	return func(i int) (Time, string) {
		value := new(big.Rat).SetInt(unscaled(i))
		return Numbers.timeOf(value.Mul(value, unit)), ""
	}
}
