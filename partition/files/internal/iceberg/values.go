package iceberg

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"
	"github.com/twmb/avro"
)

// Iceberg writes single values in three ways: partition values in Avro, bounds as bytes, and defaults in JSON. Each is first read
// as a plain value: nil, bool, int64, float64, string, []byte, time.Time, time.Duration or *big.Rat. toScalar takes it from there.

const secondsPerDay = 24 * 60 * 60

// toScalar gives a plain value the type of its column, which may have been promoted since the value was written.
func toScalar(t arrow.DataType, value any) (scalar.Scalar, error) {
	var result scalar.Scalar
	switch v := value.(type) {
	case nil:
		result = scalar.MakeNullScalar(t)
	case bool:
		result = scalar.NewBooleanScalar(v)
	case int64:
		result = fromInteger(t, v)
	case float64:
		result = scalar.NewFloat64Scalar(v)
		if t.ID() == arrow.FLOAT32 {
			result = scalar.NewFloat32Scalar(float32(v))
		}
	case string:
		result = fromString(t, v)
	case []byte:
		result = fromBytes(t, v)
	case time.Time:
		result = fromTime(t, v)
	case time.Duration:
		result = fromInteger(arrow.FixedWidthTypes.Time64us, v.Microseconds())
	case *big.Rat:
		result = fromDecimal(t, v)
	}
	if result == nil || !arrow.TypeEqual(result.DataType(), t) {
		return nil, fmt.Errorf("%v is not of type %s", value, t)
	}
	return result, nil
}

func fromInteger(t arrow.DataType, v int64) scalar.Scalar {
	fits32 := v == int64(int32(v))
	switch {
	case t.ID() == arrow.INT32 && fits32:
		return scalar.NewInt32Scalar(int32(v))
	case t.ID() == arrow.DATE32 && fits32:
		return scalar.NewDate32Scalar(arrow.Date32(v))
	case t.ID() == arrow.TIME64:
		return scalar.NewTime64Scalar(arrow.Time64(v), t)
	case t.ID() == arrow.TIMESTAMP:
		return scalar.NewTimestampScalar(arrow.Timestamp(v), t)
	}
	return scalar.NewInt64Scalar(v)
}

func fromString(t arrow.DataType, v string) scalar.Scalar {
	if t.ID() != arrow.FIXED_SIZE_BINARY {
		return scalar.NewStringScalar(v)
	}
	uuid, err := hex.DecodeString(strings.ReplaceAll(v, "-", ""))
	if err != nil {
		return nil
	}
	return fromBytes(t, uuid)
}

func fromBytes(t arrow.DataType, v []byte) scalar.Scalar {
	switch t := t.(type) {
	case *arrow.Decimal128Type:
		return fromDecimal(t, avro.RatFromBytes(v, int(t.Scale)))
	case *arrow.StringType:
		return scalar.NewStringScalar(string(v))
	case *arrow.FixedSizeBinaryType:
		if len(v) == t.ByteWidth {
			return scalar.NewFixedSizeBinaryScalar(memory.NewBufferBytes(v), t)
		}
	}
	return scalar.NewBinaryScalar(memory.NewBufferBytes(v), arrow.BinaryTypes.Binary)
}

// fromTime rounds down to the type's unit. It returns nil for a time that the type cannot hold.
func fromTime(t arrow.DataType, v time.Time) scalar.Scalar {
	timestamp, isTimestamp := t.(*arrow.TimestampType)
	switch {
	case t.ID() == arrow.DATE32:
		return fromInteger(t, v.Truncate(24*time.Hour).Unix()/secondsPerDay)
	case isTimestamp && timestamp.Unit == arrow.Nanosecond && time.Unix(0, v.UnixNano()).Equal(v):
		return fromInteger(t, v.UnixNano())
	case isTimestamp && timestamp.Unit == arrow.Microsecond && time.UnixMicro(v.UnixMicro()).Unix() == v.Unix():
		return fromInteger(t, v.UnixMicro())
	}
	return nil
}

func fromDecimal(t arrow.DataType, v *big.Rat) scalar.Scalar {
	decimal, isDecimal := t.(*arrow.Decimal128Type)
	if !isDecimal {
		return nil
	}
	unscaled := new(big.Rat).SetInt(decimal128.GetScaleMultiplier(int(decimal.Scale)).BigInt())
	unscaled.Mul(unscaled, v)
	if !unscaled.IsInt() || unscaled.Num().BitLen() > 127 {
		return nil
	}
	return scalar.NewDecimal128Scalar(decimal128.FromBigInt(unscaled.Num()), t)
}

// plainPartitionValue makes a decoded Avro value plain, and the same whichever type its manifest gives it.
func plainPartitionValue(f partitionField, value any) any {
	switch v := value.(type) {
	case int32:
		return int64(v)
	case float32:
		return float64(v)
	case [16]byte:
		return v[:]
	case time.Time:
		if f.Transform == "day" { // Some writers call it a date, and others an int.
			return v.Unix() / secondsPerDay
		}
	}
	return value
}

// plainBound reads a lower or an upper bound. A column's older files have the bytes of the type that it was promoted from.
// It returns nil for a bound that is absent or of no use. Writers disagree on the order of UUIDs, so bytes have no bounds.
func plainBound(t arrow.DataType, data []byte) any {
	switch t.ID() {
	case arrow.STRING, arrow.DECIMAL128:
		if len(data) > 0 {
			return data
		}
	case arrow.BOOL:
		if len(data) == 1 {
			return data[0] != 0
		}
	case arrow.INT32, arrow.INT64, arrow.DATE32, arrow.TIME64, arrow.TIMESTAMP:
		if len(data) == 8 {
			return int64(binary.LittleEndian.Uint64(data))
		}
		if len(data) != 4 {
			return nil
		}
		number := int64(int32(binary.LittleEndian.Uint32(data)))
		if t.ID() == arrow.TIMESTAMP { // It was a date.
			return time.Unix(number*secondsPerDay, 0)
		}
		return number
	case arrow.FLOAT32, arrow.FLOAT64:
		if len(data) == 8 {
			return math.Float64frombits(binary.LittleEndian.Uint64(data))
		}
		if len(data) == 4 {
			return float64(math.Float32frombits(binary.LittleEndian.Uint32(data)))
		}
	}
	return nil
}
