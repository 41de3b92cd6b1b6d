package delta

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

const cursorBatch = 1024

// cursor moves forward through one Parquet column of a row group.
type cursor struct {
	column *schema.Column
	// read returns the next entries, and none at the end.
	read    func() ([]entry, error)
	pending []entry
	// values is what the row with this number has. Each is nil, a bool, an int64, a float64, a string or a time.Time.
	row    int64
	values []any
}

type entry struct {
	value     any
	startsRow bool
}

func openCursor(group *parquetfile.RowGroupReader, leaf int, fileSize int64) (*cursor, error) {
	chunk, err := group.MetaData().ColumnChunk(leaf)
	if err != nil {
		return nil, err
	}
	if chunk.TotalCompressedSize() > fileSize { // The reader would allocate that much.
		return nil, errors.New("it is damaged: a column is larger than the file")
	}
	reader, err := group.Column(leaf)
	if err != nil {
		return nil, err
	}
	c := &cursor{column: reader.Descriptor(), row: -1}
	switch r := reader.(type) {
	case *parquetfile.BooleanColumnChunkReader:
		c.read = entriesOf(r, r.ReadBatchInPage, func(v bool) any { return v })
	case *parquetfile.Int32ColumnChunkReader:
		c.read = entriesOf(r, r.ReadBatchInPage, func(v int32) any { return int64(v) })
	case *parquetfile.Int64ColumnChunkReader:
		c.read = entriesOf(r, r.ReadBatchInPage, func(v int64) any { return v })
	case *parquetfile.Int96ColumnChunkReader:
		c.read = entriesOf(r, r.ReadBatchInPage, func(v parquet.Int96) any { return int96Time(v) })
	case *parquetfile.Float32ColumnChunkReader:
		c.read = entriesOf(r, r.ReadBatchInPage, func(v float32) any { return float64(v) })
	case *parquetfile.Float64ColumnChunkReader:
		c.read = entriesOf(r, r.ReadBatchInPage, func(v float64) any { return v })
	case *parquetfile.ByteArrayColumnChunkReader:
		c.read = entriesOf(r, r.ReadBatchInPage, func(v parquet.ByteArray) any { return string(v) })
	case *parquetfile.FixedLenByteArrayColumnChunkReader:
		c.read = entriesOf(r, r.ReadBatchInPage, func(v parquet.FixedLenByteArray) any { return string(v) })
	default:
		return nil, errors.New("it is damaged: a column has no known type")
	}
	return c, nil
}

// batchReader fills values with those that are not null, and the levels with one number for each entry.
type batchReader[T any] func(most int64, values []T, definition, repetition []int16) (entries int64, valueCount int, err error)

// entriesOf returns the read function of a cursor.
func entriesOf[T any](reader parquetfile.ColumnChunkReader, read batchReader[T], convert func(T) any) func() ([]entry, error) {
	values := make([]T, cursorBatch)
	definition, repetition := make([]int16, cursorBatch), make([]int16, cursorBatch)
	entries := make([]entry, cursorBatch)
	notNull := reader.Descriptor().MaxDefinitionLevel()
	return func() ([]entry, error) {
		n, valueCount, err := read(cursorBatch, values, definition, repetition)
		if err := cmp.Or(err, reader.Err()); err != nil {
			return nil, err
		}
		next := 0
		for i := range n {
			entries[i] = entry{startsRow: repetition[i] == 0}
			if definition[i] == notNull {
				entries[i].value = convert(values[next])
				next++
			}
		}
		if next != valueCount {
			return nil, errors.New("it is damaged: a column lacks values")
		}
		return entries[:n], nil
	}
}

// advance moves to a row, which is not before the current one.
func (c *cursor) advance(row int64) (err error) {
	for ; c.row < row; c.row++ {
		c.values = c.values[:0]
		for {
			if len(c.pending) == 0 {
				if c.pending, err = c.read(); err != nil {
					return err
				}
			}
			if len(c.pending) == 0 || c.pending[0].startsRow && len(c.values) > 0 {
				break
			}
			c.values = append(c.values, c.pending[0].value)
			c.pending = c.pending[1:]
		}
		if len(c.values) == 0 {
			return errors.New("it is damaged: a column has fewer rows than the footer says")
		}
	}
	return nil
}

// int96Time decodes Spark's timestamps: the nanoseconds of a day, and then its Julian number.
func int96Time(v parquet.Int96) time.Time {
	const julianDayOf1970, secondsPerDay = 2440588, 24 * 60 * 60
	days := int64(binary.LittleEndian.Uint32(v[8:])) - julianDayOf1970
	return time.Unix(days*secondsPerDay, int64(binary.LittleEndian.Uint64(v[:8]))).UTC()
}

// formatValue spells a cursor's value as statistics in JSON would.
func formatValue(value any, column *schema.Column) (string, bool) {
	number, isInteger := value.(int64)
	switch logical := column.LogicalType().(type) {
	case schema.DecimalLogicalType:
		if bytes, ok := value.(string); ok {
			value = twosComplement([]byte(bytes))
		}
		return fmt.Sprintf("%de%d", value, -logical.Scale()), true
	case schema.DateLogicalType:
		return arrow.Date32(number).ToTime().Format(time.DateOnly), isInteger
	case schema.TimestampLogicalType:
		units := map[schema.TimeUnitType]arrow.TimeUnit{
			schema.TimeUnitMillis: arrow.Millisecond, schema.TimeUnitMicros: arrow.Microsecond, schema.TimeUnitNanos: arrow.Nanosecond,
		}
		value = arrow.Timestamp(number).ToTime(units[logical.TimeUnit()])
	}
	switch v := value.(type) {
	case time.Time:
		return v.Format(time.RFC3339Nano), true
	case float64:
		return strconv.FormatFloat(v, 'g', -1, 64), true
	default:
		return fmt.Sprint(v), true
	}
}

func twosComplement(bigEndian []byte) *big.Int {
	n := new(big.Int).SetBytes(bigEndian)
	if len(bigEndian) > 0 && bigEndian[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bigEndian))))
	}
	return n
}
