// Package arrowv15 takes the records of github.com/apache/arrow/go/v15 as input, without copying their values.
//
// It links no Parquet reader. A program that has v15's cannot also have package
// files, because the two Arrow versions' readers define the same symbols.
package arrowv15

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	arrow15 "github.com/apache/arrow/go/v15/arrow"
	array15 "github.com/apache/arrow/go/v15/arrow/array"
	ipc15 "github.com/apache/arrow/go/v15/arrow/ipc"
	memory15 "github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/xgbrun/xgbrun/partition"
)

// FrameOf makes each record a partition, as partition.FrameOf does. It does not
// retain them: they must outlive the frame's use.
func FrameOf(records ...arrow15.Record) (partition.Frame, error) {
	frame := make(partition.Frame, len(records))
	for i, record := range records {
		var err error
		if frame[i], err = FromRecords("partition "+strconv.Itoa(i), record); err != nil {
			return nil, err
		}
	}
	return frame, nil
}

// FromRecords makes one partition of records that share a schema. It does not
// retain them: they must outlive its use.
func FromRecords(name string, records ...arrow15.Record) (partition.Partition, error) {
	batches := make([]arrow.RecordBatch, len(records))
	var schema *arrow.Schema
	for i, record := range records {
		if i == 0 || !record.Schema().Equal(records[i-1].Schema()) {
			var err error
			if schema, err = convertSchema(record.Schema()); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
		batches[i] = convertRecord(schema, record, borrow)
	}
	return partition.FromBatches(name, batches...), nil
}

// Batch returns a view of a record, such as package model scores. The view
// retains the record's buffers until the caller releases it.
func Batch(record arrow15.Record) (arrow.RecordBatch, error) {
	schema, err := convertSchema(record.Schema())
	if err != nil {
		return nil, err
	}
	return convertRecord(schema, record, retain), nil
}

// Reader returns a view of a reader, for job.Data's Readers. The view retains the
// reader until the caller releases it.
func Reader(source array15.RecordReader) (array.RecordReader, error) {
	schema, err := convertSchema(source.Schema())
	if err != nil {
		return nil, err
	}
	source.Retain()
	r := &reader{source: source, schema: schema}
	r.Retain()
	return r, nil
}

func convertSchema(schema *arrow15.Schema) (*arrow.Schema, error) {
	var encoded bytes.Buffer
	if err := ipc15.NewWriter(&encoded, ipc15.WithSchema(schema)).Close(); err != nil {
		return nil, err
	}
	decoded, err := ipc.NewReader(&encoded)
	if err != nil {
		return nil, err
	}
	defer decoded.Release()
	return decoded.Schema(), nil
}

// A wrapper makes a v18 buffer that shares the bytes of a v15 buffer.
type wrapper func(*memory15.Buffer) *memory.Buffer

// borrow is the wrapper that leaves it to the caller to keep b alive.
func borrow(b *memory15.Buffer) *memory.Buffer { return memory.NewBufferBytes(b.Bytes()) }

// retain is the wrapper that keeps b alive until the new buffer is released.
func retain(b *memory15.Buffer) *memory.Buffer {
	b.Retain()
	return memory.NewBufferWithAllocator(b.Bytes(), releaser{buffer: b})
}

// releaser is an allocator that is only ever asked to free one buffer.
type releaser struct {
	memory.Allocator
	buffer *memory15.Buffer
}

func (r releaser) Free([]byte) { r.buffer.Release() }

func convertRecord(schema *arrow.Schema, record arrow15.Record, wrap wrapper) arrow.RecordBatch {
	columns := make([]arrow.Array, record.NumCols())
	for i, column := range record.Columns() {
		data := convertData(schema.Field(i).Type, column.Data(), wrap)
		columns[i] = array.MakeFromData(data)
		defer columns[i].Release()
		data.Release()
	}
	return array.NewRecordBatch(schema, columns, record.NumRows())
}

func convertData(kind arrow.DataType, data arrow15.ArrayData, wrap wrapper) *array.Data {
	buffers := make([]*memory.Buffer, len(data.Buffers()))
	for i, buffer := range data.Buffers() {
		if buffer != nil {
			buffers[i] = wrap(buffer)
			defer buffers[i].Release()
		}
	}
	storage := kind
	if extension, ok := kind.(arrow.ExtensionType); ok {
		storage = extension.StorageType()
	}
	children := make([]arrow.ArrayData, len(data.Children()))
	for i, child := range data.Children() {
		children[i] = convertData(storage.(arrow.NestedType).Fields()[i].Type, child, wrap)
		defer children[i].Release()
	}
	converted := array.NewData(kind, data.Len(), buffers, children, data.NullN(), data.Offset())
	if dictionary, ok := storage.(*arrow.DictionaryType); ok {
		entries := convertData(dictionary.ValueType, data.Dictionary(), wrap)
		defer entries.Release()
		converted.SetDictionary(entries)
	}
	return converted
}

type reader struct {
	source  array15.RecordReader
	schema  *arrow.Schema
	current arrow.RecordBatch
	refs    atomic.Int64
}

func (r *reader) Next() bool {
	r.releaseCurrent()
	if !r.source.Next() {
		return false
	}
	r.current = convertRecord(r.schema, r.source.Record(), retain)
	return true
}

func (r *reader) releaseCurrent() {
	if r.current != nil {
		r.current.Release()
		r.current = nil
	}
}

func (r *reader) Release() {
	if r.refs.Add(-1) == 0 {
		r.releaseCurrent()
		r.source.Release()
	}
}

// Err hides io.EOF, with which v15's Parquet reader ends.
func (r *reader) Err() error {
	if err := r.source.Err(); err != io.EOF { //nolint:errorlint // It is not wrapped.
		return err
	}
	return nil
}

func (r *reader) Retain()                        { r.refs.Add(1) }
func (r *reader) Schema() *arrow.Schema          { return r.schema }
func (r *reader) RecordBatch() arrow.RecordBatch { return r.current }
func (r *reader) Record() arrow.RecordBatch      { return r.current }
