package delta

import (
	"bytes"
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/xgbrun/xgbrun/internal/data/filter"
)

// statistics looks up what the log says of a data file, such as ("minValues", "user", "age"), and returns it as text.
type statistics func(path ...string) (text string, known bool)

func (f *fileAction) statistics() statistics {
	if f.loadStats != nil {
		return f.loadStats()
	}
	var text string
	_ = json.Unmarshal(f.Stats, &text) // A file need not have any.
	return jsonStatistics([]byte(text))
}

// jsonStatistics knows nothing if the text is not JSON.
func jsonStatistics(text []byte) statistics {
	var root any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&root)
	return func(path ...string) (string, bool) {
		value := root
		for _, name := range path {
			object, _ := value.(map[string]any)
			value = object[name]
		}
		switch v := value.(type) {
		case string:
			return v, true
		case json.Number:
			return v.String(), true
		case bool:
			return strconv.FormatBool(v), true
		default:
			return "", false
		}
	}
}

// side is one end of a range, as the sign of the way out of it.
type side float64

const lower, upper side = -1, 1

// bounds returns what is sure of a column. All of it stays true when rows are deleted, so tightBounds does not matter.
func (s statistics) bounds(column *leaf) (b filter.Bounds) {
	if arrow.IsNested(column.dataType.ID()) || column.dataType.ID() == arrow.EXTENSION {
		return b // Some writers count the nulls within a list.
	}
	lookUp := func(kind string) (string, bool) { return s(slices.Concat([]string{kind}, column.physicalPath)...) }
	if nulls, known := lookUp("nullCount"); known {
		rows, _ := s("numRecords")
		b.NoNulls = nulls == "0"
		b.OnlyNulls = nulls == rows && !b.NoNulls
	}
	if text, known := lookUp("minValues"); known {
		b.Min = column.bound(text, lower)
	}
	if text, known := lookUp("maxValues"); known {
		b.Max = column.bound(text, upper)
	}
	return b
}

// bound reads a least or greatest value, and moves it outwards by as much as its writer may have rounded it. It may return nil.
func (l *leaf) bound(text string, end side) scalar.Scalar {
	switch t := l.dataType.(type) {
	case *arrow.BinaryType:
		return nil // Writers do not agree on how to spell bytes.
	case *arrow.StringType:
		// It may be only the start of the value. Spark marks that with one of these, or leaves one for half a character.
		text = strings.TrimRight(text, "\ufffd\x7f?")
		if end == upper {
			text += "\xff" // No byte of UTF-8 is as high.
		}
		return scalar.NewStringScalar(text)
	case *arrow.Int64Type:
		if digits := roundedDigits(text, 0, end); digits != nil && digits.IsInt64() {
			return scalar.NewInt64Scalar(digits.Int64())
		}
		return nil
	case *arrow.Decimal128Type:
		if digits := roundedDigits(text, int(t.Scale), end); digits != nil {
			value, _ := decimalScalar(digits, t)
			return value
		}
		return nil
	}

	value, ok := parseValue(text, l.dataType)
	if !ok {
		return nil
	}
	switch v := value.(type) {
	case *scalar.Timestamp:
		v.Value += arrow.Timestamp(end * 999) // It was cut to milliseconds.
	case *scalar.Float32:
		if math.IsNaN(float64(v.Value)) {
			return nil
		}
	case *scalar.Float64:
		if l.wasFloat32 { // The text 0.1 may then mean 0.10000000149.
			v.Value = loosenFloat32(v.Value, end)
		}
		if math.IsNaN(v.Value) {
			return nil
		}
	}
	return value
}

// loosenFloat32 returns a bound for both a number and the float32 that is nearest to it.
func loosenFloat32(value float64, end side) float64 {
	if end == upper {
		return max(value, float64(float32(value)))
	}
	return min(value, float64(float32(value)))
}

// roundedDigits returns a bound of number × 10^scale, for a number that may have passed through a float64. It may return nil.
func roundedDigits(number string, scale int, end side) *big.Int {
	const floatError = 0x1p-48 // A few roundings, of 2^-53 each.
	value, err := strconv.ParseFloat(number, 64)
	if err != nil || math.Abs(value) == 0x1p63 { // That is where delta-rs clips larger decimals.
		return nil
	}
	value *= math.Pow10(scale)
	value = math.Round(value + float64(end)*math.Abs(value)*floatError)
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return nil
	}
	digits, _ := big.NewFloat(value).Int(nil)
	return digits
}
