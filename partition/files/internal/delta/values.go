package delta

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"
)

// parseValue reads a partition value or a statistic. ok is false if the text is no value of the type.
func parseValue(text string, dataType arrow.DataType) (_ scalar.Scalar, ok bool) {
	switch t := dataType.(type) {
	case *arrow.StringType:
		return scalar.NewStringScalar(text), true
	case *arrow.BinaryType:
		return scalar.NewBinaryScalar(memory.NewBufferBytes([]byte(text)), t), true
	case *arrow.BooleanType:
		v, err := strconv.ParseBool(text)
		return scalar.NewBooleanScalar(v), err == nil
	case *arrow.Int8Type:
		v, err := strconv.ParseInt(text, 10, 8)
		return scalar.NewInt8Scalar(int8(v)), err == nil
	case *arrow.Int16Type:
		v, err := strconv.ParseInt(text, 10, 16)
		return scalar.NewInt16Scalar(int16(v)), err == nil
	case *arrow.Int32Type:
		v, err := strconv.ParseInt(text, 10, 32)
		return scalar.NewInt32Scalar(int32(v)), err == nil
	case *arrow.Int64Type:
		v, err := strconv.ParseInt(text, 10, 64)
		return scalar.NewInt64Scalar(v), err == nil
	case *arrow.Float32Type:
		v, err := strconv.ParseFloat(text, 32)
		return scalar.NewFloat32Scalar(float32(v)), err == nil
	case *arrow.Float64Type:
		v, err := strconv.ParseFloat(text, 64)
		return scalar.NewFloat64Scalar(v), err == nil
	case *arrow.Decimal128Type:
		return parseDecimal(text, t)
	case *arrow.Date32Type:
		v, err := time.Parse(time.DateOnly, text)
		return scalar.NewDate32Scalar(arrow.Date32FromTime(v)), err == nil
	case *arrow.TimestampType:
		return parseTimestamp(text, t)
	default:
		return nil, false
	}
}

var decimalPattern = regexp.MustCompile(`^[-+]?\d*\.?\d*(?:[eE][-+]?\d\d?)?$`)

func parseDecimal(text string, t *arrow.Decimal128Type) (_ scalar.Scalar, ok bool) {
	if !decimalPattern.MatchString(text) {
		return nil, false
	}
	value, ok := new(big.Rat).SetString(text)
	if !ok {
		return nil, false
	}
	value.Mul(value, new(big.Rat).SetInt(decimal128.GetScaleMultiplier(int(t.Scale)).BigInt()))
	if !value.IsInt() {
		return nil, false
	}
	return decimalScalar(value.Num(), t)
}

// decimalScalar returns the decimal with these digits, if the type holds so many.
func decimalScalar(digits *big.Int, t *arrow.Decimal128Type) (_ scalar.Scalar, ok bool) {
	if digits.CmpAbs(decimal128.GetMaxValue(t.Precision).BigInt()) > 0 {
		return nil, false
	}
	return scalar.NewDecimal128Scalar(decimal128.FromBigInt(digits), t), true
}

// Each of these also takes a fraction of a second. A date is what a column has from before it was widened.
var timestampLayouts = []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly}

// parseTimestamp takes a time without a zone as UTC. The log does not tell its writer's zone.
func parseTimestamp(text string, t *arrow.TimestampType) (_ scalar.Scalar, ok bool) {
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range timestampLayouts {
		if v, err := time.Parse(layout, text); err == nil {
			return scalar.NewTimestampScalar(arrow.Timestamp(v.UnixMicro()), t), true
		}
	}
	return nil, false
}
