package files

import (
	"encoding/binary"
	"math"
	"math/big"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/apache/arrow-go/v18/arrow/scalar"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// decodeBounds returns both bounds or neither. isCut says that the writer shortened one. Package filter ignores bounds with a NaN.
func decodeBounds(column *schema.Column, low, high []byte, isCut bool) (least, greatest scalar.Scalar) {
	if low == nil || len(high) == 0 {
		return nil, nil
	}
	if _, isString := column.LogicalType().(schema.StringLogicalType); isString {
		if isCut { // This is above all text that starts so, even if the writer did not round up.
			return scalar.NewStringScalar(string(low)), scalar.NewStringScalar(string(high) + "\xff")
		}
		return scalar.NewStringScalar(string(low)), scalar.NewStringScalar(string(high))
	}
	least, greatest = decodeStatistic(column, low), decodeStatistic(column, high)
	isBytes := column.PhysicalType() == parquet.Types.ByteArray || column.PhysicalType() == parquet.Types.FixedLenByteArray
	if least == nil || greatest == nil || isCut && isBytes {
		return nil, nil
	}
	return least, greatest
}

// decodeStatistic returns a value in Parquet's plain encoding, or nil if its type or length is not as expected.
func decodeStatistic(column *schema.Column, data []byte) scalar.Scalar {
	physical, logical := column.PhysicalType(), column.LogicalType()
	decimal, isDecimal := logical.(schema.DecimalLogicalType)
	switch {
	case physical == parquet.Types.Boolean && len(data) == 1 && data[0] <= 1:
		return scalar.NewBooleanScalar(data[0] == 1)
	case physical == parquet.Types.Int32 && len(data) == 4:
		return integerStatistic(logical, int64(int32(binary.LittleEndian.Uint32(data))))
	case physical == parquet.Types.Int64 && len(data) == 8:
		return integerStatistic(logical, int64(binary.LittleEndian.Uint64(data)))
	case physical == parquet.Types.Float && len(data) == 4:
		return scalar.NewFloat32Scalar(math.Float32frombits(binary.LittleEndian.Uint32(data)))
	case physical == parquet.Types.Double && len(data) == 8:
		return scalar.NewFloat64Scalar(math.Float64frombits(binary.LittleEndian.Uint64(data)))
	case physical == parquet.Types.FixedLenByteArray && len(data) == 2 && isFloatColumn(column):
		return scalar.NewFloat16Scalar(float16.FromLEBytes(data))
	case isDecimal && physical == parquet.Types.ByteArray && len(data) > 0,
		isDecimal && physical == parquet.Types.FixedLenByteArray && len(data) == column.TypeLength():
		n := new(big.Int).SetBytes(data)
		if data[0] >= 0x80 { // It is negative, in two's complement.
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
		}
		return decimalStatistic(decimal, n)
	}
	return nil
}

var parquetTimeUnits = map[schema.TimeUnitType]arrow.TimeUnit{
	schema.TimeUnitMillis: arrow.Millisecond, schema.TimeUnitMicros: arrow.Microsecond, schema.TimeUnitNanos: arrow.Nanosecond,
}

// integerStatistic gives a stored integer its meaning. That of an INT32 has its sign extended.
func integerStatistic(logical schema.LogicalType, n int64) scalar.Scalar {
	switch t := logical.(type) {
	case schema.NoLogicalType:
		return scalar.NewInt64Scalar(n)
	case schema.IntLogicalType:
		unusedBits := 64 - int(t.BitWidth())
		switch {
		case t.IsSigned() && n<<unusedBits>>unusedBits == n:
			return scalar.NewInt64Scalar(n)
		case !t.IsSigned() && t.BitWidth() == 32:
			return scalar.NewUint32Scalar(uint32(n))
		case !t.IsSigned() && uint64(n)<<unusedBits>>unusedBits == uint64(n):
			return scalar.NewUint64Scalar(uint64(n))
		}
	case schema.DecimalLogicalType:
		return decimalStatistic(t, big.NewInt(n))
	case schema.DateLogicalType:
		return scalar.NewDate32Scalar(arrow.Date32(n))
	case schema.TimestampLogicalType:
		if unit, ok := parquetTimeUnits[t.TimeUnit()]; ok {
			return scalar.NewTimestampScalar(arrow.Timestamp(n), &arrow.TimestampType{Unit: unit})
		}
	case schema.TimeLogicalType:
		switch unit, ok := parquetTimeUnits[t.TimeUnit()]; {
		case ok && unit == arrow.Millisecond:
			return scalar.NewTime32Scalar(arrow.Time32(n), arrow.FixedWidthTypes.Time32ms)
		case ok:
			return scalar.NewTime64Scalar(arrow.Time64(n), &arrow.Time64Type{Unit: unit})
		}
	}
	return nil
}

func decimalStatistic(t schema.DecimalLogicalType, n *big.Int) scalar.Scalar {
	if n.BitLen() > 255 {
		return nil
	}
	return scalar.NewDecimal256Scalar(decimal256.FromBigInt(n), &arrow.Decimal256Type{Precision: t.Precision(), Scale: t.Scale()})
}
