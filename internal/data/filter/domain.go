package filter

import (
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/layout"
)

// encoding says how a column's cells become keys.
type encoding int

const (
	signedKeys   encoding = iota // the stored integer
	unsignedKeys                 // the stored uint64, less 2^63
	floatKeys                    // see floatKey
	wideKeys                     // the stored integer plus 2^255, as a string of wideBytes, big-endian
	textKeys                     // the text
)

const wideBytes = 32

var (
	unsignedBias = new(big.Int).Lsh(big.NewInt(1), 63)
	wideBias     = new(big.Int).Lsh(big.NewInt(1), 255)
)

// domain is what comparisons need to know of a type.
type domain struct {
	family   family
	encoding encoding
	// A stored integer n stands for the value n × unit / 10^scale.
	unit  int64
	scale int32
	// floatBits is the width of a float.
	floatBits int
}

func domainOf(t arrow.DataType) domain {
	switch t := layout.Values(t).(type) {
	case *arrow.NullType:
		return domain{family: nullFamily}
	case *arrow.BooleanType:
		return domain{family: boolFamily, unit: 1}
	case *arrow.Int8Type, *arrow.Int16Type, *arrow.Int32Type, *arrow.Int64Type, *arrow.Uint8Type, *arrow.Uint16Type, *arrow.Uint32Type:
		return domain{family: numberFamily, unit: 1}
	case *arrow.Uint64Type:
		return domain{family: numberFamily, encoding: unsignedKeys, unit: 1}
	case *arrow.Float16Type, *arrow.Float32Type, *arrow.Float64Type:
		return domain{family: numberFamily, encoding: floatKeys, floatBits: t.(arrow.FixedWidthDataType).BitWidth()}
	case arrow.DecimalType:
		return decimalDomain(t)
	case *arrow.Date32Type:
		return domain{family: instantFamily, unit: int64(day)}
	case *arrow.Date64Type:
		return domain{family: instantFamily, unit: int64(time.Millisecond)}
	case *arrow.TimestampType:
		return domain{family: instantFamily, unit: int64(t.Unit.Multiplier())}
	case *arrow.Time32Type:
		return domain{family: clockFamily, unit: int64(t.Unit.Multiplier())}
	case *arrow.Time64Type:
		return domain{family: clockFamily, unit: int64(t.Unit.Multiplier())}
	case *arrow.DurationType:
		return domain{family: durationFamily, unit: int64(t.Unit.Multiplier())}
	case *arrow.StringType, *arrow.LargeStringType, *arrow.StringViewType:
		return domain{family: textFamily, encoding: textKeys}
	}
	return domain{family: otherFamily}
}

func decimalDomain(t arrow.DecimalType) domain {
	if t.GetScale() < -maxDigits || t.GetScale() > maxDigits { // Only a damaged schema has such a scale.
		return domain{family: otherFamily}
	}
	d := domain{family: numberFamily, unit: 1, scale: t.GetScale()}
	const int64Digits = 18
	if t.BitWidth() > 128 || t.BitWidth() == 128 && t.GetPrecision() > int64Digits {
		d.encoding = wideKeys
	}
	return d
}

// hasStringKeys tells which of the two kinds of key the domain has.
func (d domain) hasStringKeys() bool { return d.encoding == wideKeys || d.encoding == textKeys }

// step returns the value of a stored 1.
func (d domain) step() *big.Rat {
	step := new(big.Rat).SetInt64(d.unit)
	if d.scale == 0 {
		return step
	}
	exponent := big.NewInt(int64(d.scale))
	power := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), exponent.Abs(exponent), nil))
	if d.scale < 0 {
		return step.Mul(step, power)
	}
	return step.Quo(step, power)
}

// valueOf returns the value of a stored integer.
func (d domain) valueOf(stored *big.Int) value {
	if d.scale == 0 {
		return value{exact: new(big.Rat).SetInt(new(big.Int).Mul(stored, big.NewInt(d.unit)))}
	}
	step := d.step()
	return value{exact: step.Mul(step, new(big.Rat).SetInt(stored))}
}

// adopt returns a value as it compares with those of the domain. Against floats a number is rounded to their width,
// or to 64 bits if asDouble is set. Against anything else it stays exact.
func (d domain) adopt(v value, asDouble bool) value {
	switch {
	case d.encoding == floatKeys:
		if v.exact != nil {
			v.float, _ = v.exact.Float64()
		}
		if asDouble {
			return value{float: v.float}
		}
		return value{float: d.round(v.float)}
	case d.encoding != textKeys && v.exact == nil:
		if exact := new(big.Rat).SetFloat64(v.float); exact != nil {
			return value{exact: exact}
		}
	}
	return v
}

// round returns the nearest float of the domain's width. A number beyond the largest one stays finite.
func (d domain) round(f float64) float64 {
	const halfDigits, halfLeastExponent, halfOverflow = 11, -24, 65520
	switch {
	case d.floatBits == 32 && !math.IsInf(float64(float32(f)), 0):
		return float64(float32(f))
	case d.floatBits == 16 && math.Abs(f) < halfOverflow:
		_, exponent := math.Frexp(f)
		last := max(exponent-halfDigits, halfLeastExponent)
		return math.Ldexp(math.RoundToEven(math.Ldexp(f, -last)), last)
	}
	return f
}

// floatKey returns an integer that sorts as SQL sorts floats: the two zeros are equal, and so are all NaNs, above infinity.
func floatKey(f float64) int64 {
	if math.IsNaN(f) {
		return math.MaxInt64
	}
	bits := int64(math.Float64bits(f))
	sign := bits >> 63 // -1 or 0, which negates the magnitude below without a branch
	return (bits&math.MaxInt64 ^ sign) - sign
}

// position is where a value lies among the keys of a domain: at one key, or between it and its neighbour.
type position struct {
	intKey    int64
	stringKey string
	// keyIs tells how the key compares with the value.
	keyIs ordering
}

// locate returns the position of a value that the domain has adopted.
func (d domain) locate(v value) position {
	switch {
	case d.encoding == textKeys:
		return position{stringKey: v.text, keyIs: equal}
	case d.encoding == floatKeys:
		return position{intKey: floatKey(v.float), keyIs: equal}
	case v.exact == nil:
		return beyond(v.float < 0)
	}
	steps := new(big.Rat).Quo(v.exact, d.step())
	p := position{keyIs: below}
	if steps.IsInt() {
		p.keyIs = equal
	}
	key := new(big.Int).Div(steps.Num(), steps.Denom()) // It rounds down.
	switch d.encoding {
	case wideKeys:
		key.Add(key, wideBias)
		if key.Sign() < 0 || key.BitLen() > 8*wideBytes {
			return beyond(key.Sign() < 0)
		}
		p.stringKey = string(key.FillBytes(make([]byte, wideBytes)))
		return p
	case unsignedKeys:
		key.Sub(key, unsignedBias)
	}
	if !key.IsInt64() {
		return beyond(key.Sign() < 0)
	}
	p.intKey = key.Int64()
	return p
}

// beyond returns a position below all keys of a domain of numbers, or above them.
func beyond(isBelow bool) position {
	if isBelow {
		return position{intKey: math.MinInt64, stringKey: "", keyIs: above}
	}
	return position{intKey: math.MaxInt64, stringKey: strings.Repeat("\xff", wideBytes), keyIs: below}
}
