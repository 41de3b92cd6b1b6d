package files

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"
)

// This file reads and narrows the headers of IPC messages, for which Arrow exports no types.
// Damage makes these functions panic.

// The places of fields in the tables of the format's Message.fbs, Schema.fbs and File.fbs.
const (
	messageVersion    = 0
	messageKind       = 1
	messageHeader     = 2
	messageBodyLength = 3
	messageMetadata   = 4

	footerVersion      = 0
	footerSchema       = 1
	footerDictionaries = 2
	footerBatches      = 3

	batchLength      = 0
	batchNodes       = 1
	batchBuffers     = 2
	batchCompression = 3
	batchVariadic    = 4

	schemaFields   = 1
	schemaMetadata = 2

	fieldTypeKind   = 2
	fieldType       = 3
	fieldDictionary = 4
	fieldChildren   = 5
	fieldMetadata   = 6

	dictionaryID   = 0
	dictionaryData = 1
)

// The bytes of one element of each kind of vector.
const (
	offsetSize = 4
	countSize  = 8
	nodeSize   = 16
	bufferSize = 16
	blockSize  = 24
)

// flatTable is a FlatBuffers table. Its methods take the place of a field.
type flatTable struct{ *flatbuffers.Table }

func root(data []byte) flatTable {
	return flatTable{&flatbuffers.Table{Bytes: data, Pos: flatbuffers.GetUOffsetT(data)}}
}

func slot(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

func (t flatTable) offset(field int) flatbuffers.UOffsetT {
	return flatbuffers.UOffsetT(t.Offset(slot(field)))
}

func (t flatTable) int64(field int) int64 { return t.GetInt64Slot(slot(field), 0) }

func (t flatTable) at(position flatbuffers.UOffsetT) flatTable {
	return flatTable{&flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(position)}}
}

func (t flatTable) table(field int) flatTable { return t.at(t.Pos + t.offset(field)) }

// vector returns the bytes of a vector's elements.
func (t flatTable) vector(field, size int) []byte {
	o := t.offset(field)
	if o == 0 {
		return nil
	}
	return t.Bytes[t.Vector(o):][:size*t.VectorLen(o)]
}

func (t flatTable) tables(field int) []flatTable {
	tables := make([]flatTable, len(t.vector(field, offsetSize))/offsetSize)
	for i := range tables {
		tables[i] = t.at(t.Vector(t.offset(field)) + flatbuffers.UOffsetT(i*offsetSize))
	}
	return tables
}

// shrink overwrites a vector with fewer elements.
func (t flatTable) shrink(field, size int, elements []byte) {
	if o := t.offset(field); o != 0 {
		copy(t.vector(field, size), elements)
		t.MutateUint32(t.Vector(o)-4, uint32(len(elements)/size))
	}
}

func headerOf(meta []byte) (ipc.MessageType, flatTable) {
	message := root(meta)
	return ipc.MessageType(message.GetByteSlot(slot(messageKind), 0)), message.table(messageHeader)
}

// schemaMessage wraps the schema in a file's footer as a message. The copy at the
// start of the file will not do, because writers disagree on its framing.
func schemaMessage(footer []byte) []byte {
	b := flatbuffers.NewBuilder(len(footer) + 64)
	b.Prep(8, len(footer))
	start := b.CreateByteVector(footer) - 4 // A builder counts from the end.
	b.StartObject(messageBodyLength + 1)
	b.PrependUOffsetTSlot(messageHeader, start-root(footer).table(footerSchema).Pos, 0)
	b.PrependInt16Slot(messageVersion, root(footer).GetInt16Slot(slot(footerVersion), 0), 0)
	b.PrependByteSlot(messageKind, byte(ipc.MessageSchema), 0)
	b.Finish(b.EndObject())
	return b.FinishedBytes()
}

// projectSchema returns a schema message with only some columns, and the ids of their dictionaries.
func projectSchema(meta []byte, columns []int) ([]byte, map[int64]bool) {
	meta = bytes.Clone(meta)
	_, schema := headerOf(meta)
	fields := schema.tables(schemaFields)
	start := schema.Vector(schema.offset(schemaFields))
	dictionaries := map[int64]bool{}
	var offsets []byte
	for i, column := range columns {
		collectDictionaries(dictionaries, fields[column])
		offsets = binary.LittleEndian.AppendUint32(offsets, uint32(fields[column].Pos-start)-uint32(i*offsetSize))
	}
	schema.shrink(schemaFields, offsetSize, offsets)
	return meta, dictionaries
}

func collectDictionaries(ids map[int64]bool, fields ...flatTable) {
	for _, field := range fields {
		if field.offset(fieldDictionary) != 0 {
			ids[field.table(fieldDictionary).int64(dictionaryID)] = true
		}
		collectDictionaries(ids, field.tables(fieldChildren)...)
	}
}

// extent counts the entries of a batch's header that belong to some columns.
type extent struct {
	nodes, buffers, views int
	// text has the numbers of the buffers that hold the bytes of text or binary values.
	text []int
}

// add counts the entries of one more column. variadic has the number of data buffers of each view column.
func (e *extent) add(t arrow.DataType, variadic []byte) {
	t = storageOf(t)
	e.nodes++
	switch t.ID() {
	case arrow.NULL, arrow.RUN_END_ENCODED:
	case arrow.SPARSE_UNION:
		e.buffers++
	case arrow.DENSE_UNION, arrow.DICTIONARY:
		e.buffers += 2
	case arrow.STRING_VIEW, arrow.BINARY_VIEW:
		e.buffers += 2
		for range binary.LittleEndian.Uint64(variadic[e.views*countSize:]) {
			e.text = append(e.text, e.buffers)
			e.buffers++
		}
		e.views++
	case arrow.STRING, arrow.BINARY, arrow.LARGE_STRING, arrow.LARGE_BINARY:
		e.text = append(e.text, e.buffers+2)
		e.buffers += 3
	default:
		e.buffers += len(t.Layout().Buffers)
	}
	if nested, ok := t.(arrow.NestedType); ok {
		for _, child := range nested.Fields() {
			e.add(child.Type, variadic)
		}
	}
}

// projectBatch returns a record batch message with only some columns. It reads only their buffers.
func projectBatch(schema *arrow.Schema, columns []int, whole []byte, source *io.SectionReader) (meta, body []byte, err error) {
	meta = bytes.Clone(whole)
	_, batch := headerOf(meta)
	allNodes := batch.vector(batchNodes, nodeSize)
	allBuffers := batch.vector(batchBuffers, bufferSize)
	allVariadic := batch.vector(batchVariadic, countSize)
	var nodes, buffers, variadic []byte
	var to extent
	var ends []extent // of each wanted column, among the wanted entries
	for i := range schema.NumFields() {
		from := to
		to.add(schema.Field(i).Type, allVariadic)
		if _, wanted := slices.BinarySearch(columns, i); wanted {
			nodes = append(nodes, allNodes[from.nodes*nodeSize:to.nodes*nodeSize]...)
			buffers = append(buffers, allBuffers[from.buffers*bufferSize:to.buffers*bufferSize]...)
			variadic = append(variadic, allVariadic[from.views*countSize:to.views*countSize]...)
			ends = append(ends, extent{nodes: len(nodes) / nodeSize, buffers: len(buffers) / bufferSize})
		}
	}
	if to.nodes*nodeSize != len(allNodes) || to.buffers*bufferSize != len(allBuffers) {
		return nil, nil, errors.New("a batch does not match the schema")
	}

	body, err = packBuffers(buffers, source)
	if err != nil {
		return nil, nil, err
	}
	batch.shrink(batchNodes, nodeSize, nodes)
	batch.shrink(batchBuffers, bufferSize, buffers)
	batch.shrink(batchVariadic, countSize, variadic)
	root(meta).MutateInt64Slot(slot(messageBodyLength), int64(len(body)))
	var from extent
	for i, end := range ends {
		if err := checkSizes(schema.Field(columns[i]).Name, batch, from, end, body); err != nil {
			return nil, nil, err
		}
		from = end
	}
	return meta, body, nil
}

// packBuffers reads some buffers of a message's body into a new body, and changes their entries to point into that.
func packBuffers(buffers []byte, source *io.SectionReader) ([]byte, error) {
	var size int64
	for buffer := range slices.Chunk(buffers, bufferSize) {
		offset, n := bufferRange(buffer)
		if offset < 0 || n < 0 || n > source.Size()-offset {
			return nil, io.ErrUnexpectedEOF
		}
		size += padTo8(n)
	}
	body := make([]byte, size)
	var filled int64
	for buffer := range slices.Chunk(buffers, bufferSize) {
		offset, n := bufferRange(buffer)
		if _, err := io.ReadFull(io.NewSectionReader(source, offset, n), body[filled:][:n]); err != nil {
			return nil, err
		}
		binary.LittleEndian.PutUint64(buffer, uint64(filled))
		filled += padTo8(n)
	}
	return body, nil
}

func padTo8(n int64) int64 { return (n + 7) &^ 7 }

func bufferRange(buffer []byte) (offset, n int64) {
	return flatbuffers.GetInt64(buffer), flatbuffers.GetInt64(buffer[8:])
}

// checkSizes checks what the compressed buffers of one column claim to unpack to, for the entries of batch between
// from and to. Arrow would allocate that much, and running out of memory cannot be recovered from.
func checkSizes(column string, batch flatTable, from, to extent, body []byte) error {
	const maxRatio = 1 << 16 // No codec achieves more.
	if batch.offset(batchCompression) == 0 {
		return nil
	}
	var total unpacking // A column of views spreads its text over any number of buffers.
	for node := range slices.Chunk(batch.vector(batchNodes, nodeSize)[from.nodes*nodeSize:to.nodes*nodeSize], nodeSize) {
		total.values = max(total.values, flatbuffers.GetInt64(node))
	}
	for buffer := range slices.Chunk(batch.vector(batchBuffers, bufferSize)[from.buffers*bufferSize:to.buffers*bufferSize], bufferSize) {
		offset, n := bufferRange(buffer)
		if n <= 0 {
			continue
		}
		unpacked := flatbuffers.GetInt64(body[offset:])
		if unpacked > n*maxRatio {
			return errors.New("a compressed buffer has an impossible size")
		}
		total.packed += n
		total.unpacked += max(unpacked, 0)
	}
	if err := total.check(); err != nil {
		return blameColumn(column, err)
	}
	return nil
}
