package files

import (
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"
)

// textBuffers sums up the buffers that hold the text of one column.
type textBuffers struct {
	stored, packed int64
	// largest is the size of the largest packed buffer, and largestAt its place in the file.
	largest, largestAt int64
}

// textBytes estimates Info.TextBytes. Headers give only packed sizes, and a read may be a request to a bucket.
// So all buffers of a column are taken to be packed as tightly as its largest.
func (d *ipcDecoder) textBytes(source *io.SectionReader) (map[string]int64, error) {
	columns := map[string]*textBuffers{}
	fields := d.stored.Fields()
	for _, field := range fields {
		if holdsText(field.Type) {
			columns[field.Name] = &textBuffers{}
		}
	}
	if len(columns) == 0 {
		return nil, nil
	}
	for _, m := range d.messages {
		kind, header := headerOf(m.meta)
		if kind == ipc.MessageRecordBatch {
			addTextBuffers(columns, m, header, fields)
		} else {
			addTextBuffers(columns, m, header.table(dictionaryData), []arrow.Field{d.dictionaries[header.int64(dictionaryID)]})
		}
	}

	sizes := map[string]int64{}
	for name, column := range columns {
		sizes[name] = column.stored
		if column.largest == 0 {
			continue
		}
		prefix, err := readAt(source, column.largestAt, countSize)
		if err != nil {
			return nil, err
		}
		ratio := max(float64(flatbuffers.GetInt64(prefix))/float64(column.largest), 1) // It is -1 if packing did not pay.
		sizes[name] += int64(min(ratio*float64(column.packed), maxClaimedBytes))
	}
	d.divideAmongFields(sizes)
	return sizes, nil
}

// divideAmongFields gives each field of text an equal part of the size of its top-level struct.
func (d *ipcDecoder) divideAmongFields(sizes map[string]int64) {
	fieldsOf := map[string][]string{}
	for i, field := range d.about.Schema.Fields() {
		if path := d.columns.Path(i); len(path) > 1 && field.Type.ID() != arrow.STRUCT && holdsText(field.Type) {
			holder := d.stored.Field(path[0]).Name
			fieldsOf[holder] = append(fieldsOf[holder], field.Name)
		}
	}
	for holder, fields := range fieldsOf {
		for _, name := range fields {
			sizes[name] = sizes[holder] / int64(len(fields))
		}
	}
}

// addTextBuffers adds the text in one batch to the columns that it belongs to.
func addTextBuffers(columns map[string]*textBuffers, m ipcMessage, batch flatTable, fields []arrow.Field) {
	buffers := batch.vector(batchBuffers, bufferSize)
	var at extent
	for _, field := range fields {
		at.text = at.text[:0]
		at.add(field.Type, batch.vector(batchVariadic, countSize))
		column := columns[field.Name]
		for _, number := range at.text {
			offset, n := bufferRange(buffers[number*bufferSize:])
			switch {
			case offset < 0 || n <= 0 || n > m.size-offset: // It is empty, or reading the column will refuse it.
			case batch.offset(batchCompression) == 0:
				column.stored += n
			default:
				column.packed += n
				if n > column.largest {
					column.largest, column.largestAt = n, m.bodyAt+offset
				}
			}
		}
	}
}

// dictionaryColumns returns, by the id of each dictionary, the name of its top-level column and the type of its entries.
func (d *ipcDecoder) dictionaryColumns() map[int64]arrow.Field {
	columns := map[int64]arrow.Field{}
	var visit func(name string, field flatTable, t arrow.DataType)
	visit = func(name string, field flatTable, t arrow.DataType) {
		t = storageOf(t)
		if dictionary, ok := t.(*arrow.DictionaryType); ok {
			t = storageOf(dictionary.ValueType)
			columns[field.table(fieldDictionary).int64(dictionaryID)] = arrow.Field{Name: name, Type: t}
		}
		if nested, ok := t.(arrow.NestedType); ok {
			for i, child := range nested.Fields() {
				visit(name, field.tables(fieldChildren)[i], child.Type)
			}
		}
	}
	_, schema := headerOf(d.schema)
	for i, field := range schema.tables(schemaFields) {
		visit(d.stored.Field(i).Name, field, d.stored.Field(i).Type)
	}
	return columns
}

// holdsText reports whether a type has text or binary values at any depth.
func holdsText(t arrow.DataType) bool {
	switch t := storageOf(t).(type) {
	case *arrow.DictionaryType:
		return holdsText(t.ValueType)
	case arrow.NestedType:
		return slices.ContainsFunc(t.Fields(), func(f arrow.Field) bool { return holdsText(f.Type) })
	}
	return isText(t)
}

// isText reports whether a type is text or binary, or a dictionary of those.
func isText(t arrow.DataType) bool {
	t = storageOf(t)
	if dictionary, ok := t.(*arrow.DictionaryType); ok {
		return isText(dictionary.ValueType)
	}
	return arrow.IsBaseBinary(t.ID()) || t.ID() == arrow.STRING_VIEW || t.ID() == arrow.BINARY_VIEW
}

// storageOf looks through an extension type.
func storageOf(t arrow.DataType) arrow.DataType {
	if extension, ok := t.(arrow.ExtensionType); ok {
		return extension.StorageType()
	}
	return t
}
