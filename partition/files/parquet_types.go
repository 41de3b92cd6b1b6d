package files

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// Arrow's reader cannot decode durations, nor all INT96 timestamps. It is asked for their integers and
// bytes instead, and restoreType then gives the values their type.

// retypeLeaves changes the type of each leaf of a field, and of the lists and structs around it.
func retypeLeaves(field *pqarrow.SchemaField, typeOf func(leaf *pqarrow.SchemaField) arrow.DataType) {
	if field.IsLeaf() {
		field.Field.Type = typeOf(field)
		return
	}
	types := make([]arrow.DataType, len(field.Children))
	for i := range field.Children {
		retypeLeaves(&field.Children[i], typeOf)
		types[i] = field.Children[i].Field.Type
	}
	field.Field.Type = withChildTypes(field.Field.Type, types)
}

func durationsAsIntegers(leaf *pqarrow.SchemaField) arrow.DataType {
	if leaf.Field.Type.ID() == arrow.DURATION {
		return arrow.PrimitiveTypes.Int64
	}
	return leaf.Field.Type
}

// withChildTypes returns a list, map or struct like t, but of other elements. Any other type stays as it is.
func withChildTypes(t arrow.DataType, types []arrow.DataType) arrow.DataType {
	nested, ok := t.(arrow.NestedType)
	if !ok {
		return t
	}
	fields := nested.Fields()
	for i := range fields {
		fields[i].Type = types[i]
	}
	switch t := t.(type) {
	case *arrow.StructType:
		return arrow.StructOf(fields...)
	case *arrow.ListType:
		return arrow.ListOfField(fields[0])
	case *arrow.LargeListType:
		return arrow.LargeListOfField(fields[0])
	case *arrow.FixedSizeListType:
		return arrow.FixedSizeListOfField(t.Len(), fields[0])
	case *arrow.MapType:
		entry := fields[0].Type.(*arrow.StructType)
		return arrow.MapOfFields(entry.Field(0), entry.Field(1))
	}
	return t
}

// restoreType returns decoded values with the type that the file's schema gives them, except as convertInt96 says.
func restoreType(data arrow.ArrayData, want arrow.DataType) (arrow.ArrayData, error) {
	var children []arrow.ArrayData
	switch t := want.(type) {
	case *arrow.DurationType:
	case *arrow.TimestampType:
		if data.DataType().ID() == arrow.FIXED_SIZE_BINARY {
			return convertInt96(array.NewFixedSizeBinaryData(data), t)
		}
	case arrow.ExtensionType:
		data.Retain()
		return data, nil
	case arrow.NestedType:
		var types []arrow.DataType
		for i, field := range t.Fields() {
			child, err := restoreType(data.Children()[i], field.Type)
			if err != nil {
				return nil, err
			}
			children = append(children, child)
			types = append(types, child.DataType())
		}
		want = withChildTypes(data.DataType(), types)
	default:
		data.Retain()
		return data, nil
	}
	return array.NewData(want, data.Len(), data.Buffers(), children, data.NullN(), data.Offset()), nil
}
