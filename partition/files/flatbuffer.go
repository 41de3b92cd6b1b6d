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

// This file reads and narrows the headers of IPC messages, for which Arrow
// exports no types. The numbers are the places of fields in the tables of the
// format's Message.fbs, Schema.fbs and File.fbs. Damage makes these functions panic.
const (
	messageVersion, messageKind, messageHeader, messageBodyLength          = 0, 1, 2, 3
	footerVersion, footerSchema, footerDictionaries, footerBatches         = 0, 1, 2, 3
	batchLength, batchNodes, batchBuffers, batchCompression, batchVariadic = 0, 1, 2, 3, 4
	schemaFields, fieldDictionary, fieldChildren                           = 1, 4, 5
	messageMetadata, schemaMetadata, fieldMetadata                         = 4, 2, 6
	dictionaryID, dictionaryData                                           = 0, 1

	offsetSize, countSize, nodeSize, bufferSize, blockSize = 4, 8, 16, 16, 24
)

type table struct{ *flatbuffers.Table }

func root(data []byte) table {
	return table{&flatbuffers.Table{Bytes: data, Pos: flatbuffers.GetUOffsetT(data)}}
}

func slot(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

func (t table) offset(field int) flatbuffers.UOffsetT {
	return flatbuffers.UOffsetT(t.Offset(slot(field)))
}

func (t table) int64(field int) int64 { return t.GetInt64Slot(slot(field), 0) }

func (t table) at(position flatbuffers.UOffsetT) table {
	return table{&flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(position)}}
}

func (t table) table(field int) table { return t.at(t.Pos + t.offset(field)) }

// vector returns the bytes of a vector's elements.
func (t table) vector(field, size int) []byte {
	o := t.offset(field)
	if o == 0 {
		return nil
	}
	return t.Bytes[t.Vector(o):][:size*t.VectorLen(o)]
}

func (t table) tables(field int) []table {
	tables := make([]table, len(t.vector(field, offsetSize))/offsetSize)
	for i := range tables {
		tables[i] = t.at(t.Vector(t.offset(field)) + flatbuffers.UOffsetT(i*offsetSize))
	}
	return tables
}

// shrink overwrites a vector with fewer elements.
func (t table) shrink(field, size int, elements []byte) {
	if o := t.offset(field); o != 0 {
		copy(t.vector(field, size), elements)
		t.MutateUint32(t.Vector(o)-4, uint32(len(elements)/size))
	}
}

func headerOf(meta []byte) (ipc.MessageType, table) {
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
	fields, start := schema.tables(schemaFields), schema.Vector(schema.offset(schemaFields))
	dictionaries := map[int64]bool{}
	var offsets []byte
	for i, column := range columns {
		collectDictionaries(dictionaries, fields[column])
		offsets = binary.LittleEndian.AppendUint32(offsets, uint32(fields[column].Pos-start)-uint32(i*offsetSize))
	}
	schema.shrink(schemaFields, offsetSize, offsets)
	return meta, dictionaries
}

func collectDictionaries(ids map[int64]bool, fields ...table) {
	for _, field := range fields {
		if field.offset(fieldDictionary) != 0 {
			ids[field.table(fieldDictionary).int64(dictionaryID)] = true
		}
		collectDictionaries(ids, field.tables(fieldChildren)...)
	}
}

// extent counts the entries of a batch's header that belong to some columns.
type extent struct{ nodes, buffers, views int }

func (e *extent) add(t arrow.DataType, variadic []byte) {
	if extension, ok := t.(arrow.ExtensionType); ok {
		t = extension.StorageType()
	}
	e.nodes++
	switch t.ID() {
	case arrow.NULL, arrow.RUN_END_ENCODED:
	case arrow.SPARSE_UNION:
		e.buffers++
	case arrow.DENSE_UNION, arrow.DICTIONARY:
		e.buffers += 2
	case arrow.STRING_VIEW, arrow.BINARY_VIEW:
		e.buffers += 2 + int(binary.LittleEndian.Uint64(variadic[e.views*countSize:]))
		e.views++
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
	allNodes, allBuffers := batch.vector(batchNodes, nodeSize), batch.vector(batchBuffers, bufferSize)
	allVariadic := batch.vector(batchVariadic, countSize)
	var nodes, buffers, variadic []byte
	var to extent
	for i := range schema.NumFields() {
		from := to
		to.add(schema.Field(i).Type, allVariadic)
		if _, wanted := slices.BinarySearch(columns, i); wanted {
			nodes = append(nodes, allNodes[from.nodes*nodeSize:to.nodes*nodeSize]...)
			buffers = append(buffers, allBuffers[from.buffers*bufferSize:to.buffers*bufferSize]...)
			variadic = append(variadic, allVariadic[from.views*countSize:to.views*countSize]...)
		}
	}
	if to.nodes*nodeSize != len(allNodes) || to.buffers*bufferSize != len(allBuffers) {
		return nil, nil, errors.New("a batch does not match the schema")
	}

	var size int64
	for buffer := range slices.Chunk(buffers, bufferSize) {
		offset, n := bufferRange(buffer)
		if offset < 0 || n < 0 || n > source.Size()-offset {
			return nil, nil, io.ErrUnexpectedEOF
		}
		size += (n + 7) &^ 7
	}
	body, size = make([]byte, size), 0
	for buffer := range slices.Chunk(buffers, bufferSize) {
		offset, n := bufferRange(buffer)
		if _, err := io.ReadFull(io.NewSectionReader(source, offset, n), body[size:][:n]); err != nil {
			return nil, nil, err
		}
		binary.LittleEndian.PutUint64(buffer, uint64(size))
		size += (n + 7) &^ 7
	}
	batch.shrink(batchNodes, nodeSize, nodes)
	batch.shrink(batchBuffers, bufferSize, buffers)
	batch.shrink(batchVariadic, countSize, variadic)
	root(meta).MutateInt64Slot(slot(messageBodyLength), size)
	return meta, body, checkSizes(batch, body)
}

func bufferRange(buffer []byte) (offset, n int64) {
	return flatbuffers.GetInt64(buffer), flatbuffers.GetInt64(buffer[8:])
}

// checkSizes refuses a compressed buffer that claims to unpack to more than any
// codec achieves. Arrow would allocate that much, and running out of memory cannot be recovered from.
func checkSizes(batch table, body []byte) error {
	const maxRatio = 1 << 16
	if batch.offset(batchCompression) == 0 {
		return nil
	}
	for buffer := range slices.Chunk(batch.vector(batchBuffers, bufferSize), bufferSize) {
		if offset, n := bufferRange(buffer); n > 0 && flatbuffers.GetInt64(body[offset:]) > n*maxRatio {
			return errors.New("a compressed buffer has an impossible size")
		}
	}
	return nil
}
