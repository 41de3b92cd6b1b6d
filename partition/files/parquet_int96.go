package files

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/xgbrun/xgbrun/internal/data/layout"
)

// An INT96 timestamp has nanoseconds and any year. In Arrow, nanoseconds reach only from 1677 to 2262, so
// no one unit fits all files. A column has nanoseconds unless the file shows that microseconds suit it better.

var microseconds = &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}

// int96AsBytes makes Arrow read INT96 values as strings of 12 bytes, which are encoded in the same way.
// It returns the numbers of those Parquet columns.
func int96AsBytes(meta *metadata.FileMetaData) (leaves []int, err error) {
	for leaf := range meta.Schema.NumColumns() {
		if meta.Schema.Column(leaf).PhysicalType() == parquet.Types.Int96 {
			leaves = append(leaves, leaf)
		}
	}
	if len(leaves) == 0 {
		return nil, nil
	}
	for _, element := range meta.FileMetaData.Schema {
		if parquet.Type(element.GetType()) == parquet.Types.Int96 {
			assign(element.Type, parquet.Types.FixedLenByteArray)
			element.TypeLength = new(int32(parquet.Int96SizeBytes))
		}
	}
	return leaves, buildSchema(meta)
}

// chooseInt96Unit gives the INT96 leaves of a top-level column microseconds, if its writer had no finer unit or
// its first rows need them. stored is the schema that an Arrow writer kept in the file, or nil.
func (d *parquetDecoder) chooseInt96Unit(
	source *io.SectionReader, column int, field *pqarrow.SchemaField, int96Leaves []int, stored *arrow.Schema,
) {
	isInt96 := func(leaf int) bool { return slices.Contains(int96Leaves, leaf) }
	if !slices.ContainsFunc(leavesOf(*field, nil), isInt96) {
		return
	}
	isCoarse := d.meta.KeyValueMetadata().FindValue("org.apache.spark.sql.parquet.row.metadata") != nil
	if stored != nil {
		written, ok := stored.Field(column).Type.(*arrow.TimestampType)
		isCoarse = ok && written.Unit < arrow.Nanosecond
	}
	if isCoarse || field.IsLeaf() && d.startsWithFarTimes(source, column, field.ColIndex) {
		retypeLeaves(field, func(leaf *pqarrow.SchemaField) arrow.DataType {
			if isInt96(leaf.ColIndex) {
				return microseconds
			}
			return leaf.Field.Type
		})
	}
}

// startsWithFarTimes reports whether the first rows of an INT96 column have a time that nanoseconds cannot hold.
// It runs whenever a footer is read, so it looks only at a small chunk. A damaged one is reported if it is ever read.
func (d *parquetDecoder) startsWithFarTimes(source *io.SectionReader, column, leaf int) (far bool) {
	const smallChunk = 64 << 10
	defer func() { _ = recover() }()
	if len(d.about.Blocks) == 0 {
		return false
	}
	group, err := d.firstRowGroup(source, layout.Expanded{}, []int{column})
	if err != nil {
		return false
	}
	if chunk, _, err := group.locateChunk(leaf); err != nil || chunk.To-chunk.From > smallChunk {
		return false
	}
	reader, _, err := group.openColumn(context.Background(), column)
	if err != nil {
		return false
	}
	defer reader.Release()
	values, err := nextArray(reader, min(d.about.Blocks[0], maxBatchRows), arrow.FixedWidthTypes.Timestamp_ns)
	return err == nil && arrow.TypeEqual(values.DataType(), microseconds)
}

// convertInt96 returns timestamps of the type want. If that has nanoseconds and cannot hold them, it returns microseconds.
func convertInt96(values *array.FixedSizeBinary, want *arrow.TimestampType) (arrow.ArrayData, error) {
	const day, julianEpoch = int64(24 * time.Hour), 2_440_588
	defer values.Release()
	offset := values.Data().Offset()
	times := make([]arrow.Timestamp, offset+values.Len())
	for i := range values.Len() {
		if values.IsNull(i) {
			continue
		}
		value := parquet.Int96(values.Value(i))
		nanos := int64(binary.LittleEndian.Uint64(value[:8]))
		days := int64(int32(binary.LittleEndian.Uint32(value[8:]))) - julianEpoch
		if nanos <= -day || nanos >= day { // Spark makes both parts negative for a time before the first Julian day.
			return nil, errors.New("a timestamp has an impossible time of day")
		}
		if want.Unit == arrow.Microsecond {
			times[offset+i] = arrow.Timestamp(days*(day/1000) + nanos/1000)
			continue
		}
		var err error
		if times[offset+i], err = value.ToTimestamp(); err != nil {
			values.Retain()
			return convertInt96(values, microseconds)
		}
	}
	buffers := []*memory.Buffer{values.Data().Buffers()[0], memory.NewBufferBytes(arrow.GetBytes(times))}
	return array.NewData(want, values.Len(), buffers, nil, values.NullN(), offset), nil
}
