package files

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/thrift/lib/go/thrift"
)

const parquetMagic = "PAR1"

// readParquetFooter returns a file's metadata, and the bytes that it was parsed from.
// Arrow's own parser gives no chance to amend a schema, and refuses the whole file for one column that it dislikes.
func readParquetFooter(source *io.SectionReader) (*metadata.FileMetaData, []byte, error) {
	footer, err := readFooter(source, parquetMagic)
	if err != nil {
		return nil, nil, err
	}
	meta := &metadata.FileMetaData{}
	allocate(&meta.FileMetaData)
	in := thrift.NewTCompactProtocolConf(&thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(footer)}, nil)
	if err := meta.Read(context.Background(), in); err != nil {
		return nil, nil, err
	}
	meta.SetSourceFileSize(source.Size())
	meta.WriterVersion() // Its first call stores the result, which must be over before goroutines share meta.
	amendAnnotations(meta)
	amendDeltaDecimals(meta)
	useOwnCodecs(meta)
	return meta, footer, buildSchema(meta)
}

// allocate points at a new value of a type that Arrow does not export.
func allocate[T any](pointer **T) { *pointer = new(T) }

// buildSchema makes the tree of a file's columns from the footer's flat list of them.
func buildSchema(meta *metadata.FileMetaData) error {
	root, err := schema.FromParquet(meta.FileMetaData.Schema)
	if err != nil {
		return err
	}
	group, ok := root.(*schema.GroupNode)
	if !ok {
		return errors.New("its schema has no columns")
	}
	meta.Schema = schema.NewSchema(group)
	return nil
}

// amendAnnotations changes those logical types that would keep Arrow from reading a column.
func amendAnnotations(meta *metadata.FileMetaData) {
	elements := meta.FileMetaData.Schema
	for i, element := range elements {
		// A type from a newer version of the format is parsed as none of the known ones. Its physical type can still be read.
		if element.LogicalType != nil && element.LogicalType.CountSetFieldsLogicalType() == 0 {
			element.LogicalType = nil
		}
		logical := element.GetLogicalType()
		has := func(converted schema.ConvertedType) bool {
			return element.IsSetConvertedType() && schema.ConvertedType(*element.ConvertedType) == converted
		}
		isEnum := has(schema.ConvertedTypes.Enum) || logical != nil && logical.IsSetENUM()
		isMap := has(schema.ConvertedTypes.Map) || logical != nil && logical.IsSetMAP()
		switch {
		case isEnum: // The enums of Avro and Protocol Buffers are text, which Arrow would give as bytes.
			element.LogicalType = nil
			allocate(&element.ConvertedType)
			assign(element.ConvertedType, schema.ConvertedTypes.UTF8)
		case isMap && i+2 < len(elements) && parquet.Repetition(elements[i+2].GetRepetitionType()) == parquet.Repetitions.Optional:
			// Presto and Trino have written maps whose keys may be null. Those are read as plain groups.
			element.LogicalType, element.ConvertedType = nil, nil
			elements[i+1].LogicalType, elements[i+1].ConvertedType = nil, nil
		}
	}
}

// amendDeltaDecimals makes Arrow read decimals of a fixed length as decimals of any length, where they are encoded in
// the same way. Java's version 2 writer uses DELTA_BYTE_ARRAY for them, which Arrow decodes only for the second kind.
func amendDeltaDecimals(meta *metadata.FileMetaData) {
	leaf := 0
	for _, element := range meta.FileMetaData.Schema {
		if element.GetNumChildren() > 0 {
			continue
		}
		isDecimal := schema.ConvertedType(element.GetConvertedType()) == schema.ConvertedTypes.Decimal
		if isDecimal && parquet.Type(element.GetType()) == parquet.Types.FixedLenByteArray && hasOnlyDeltas(meta, leaf) {
			assign(element.Type, parquet.Types.ByteArray)
		}
		leaf++
	}
}

// hasOnlyDeltas reports whether all values of a Parquet column have the encoding DELTA_BYTE_ARRAY.
func hasOnlyDeltas(meta *metadata.FileMetaData, leaf int) (found bool) {
	for _, group := range meta.RowGroups {
		if leaf >= len(group.Columns) || group.Columns[leaf].MetaData == nil {
			return false
		}
		for _, encoding := range group.Columns[leaf].MetaData.Encodings {
			switch parquet.Encoding(encoding) {
			case parquet.Encodings.DeltaByteArray:
				found = true
			case parquet.Encodings.RLE, parquet.Encodings.BitPacked: // These mark the nulls.
			default:
				return false
			}
		}
	}
	return found
}

// assign sets an enum of the footer, whose type Arrow does not export, to the value of its exported twin.
func assign[T, V ~int | ~int32 | ~int64](enum *T, value V) { *enum = T(value) }
