package layout

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Expanded is a schema in which the fields of structs are columns too.
type Expanded struct {
	// Schema has each struct as a Passive column, followed by its fields under names such as user.age.
	Schema *arrow.Schema
	// paths is nil if Schema is the one that was given.
	paths [][]int
}

// Expand makes columns of the fields of structs, at any depth. A field is left out if the schema has a column of its
// name, so expanding twice changes nothing. The result has the very schema that was given, if it needs no change.
func Expand(stored *arrow.Schema) Expanded {
	if stored == nil || !hasStruct(stored) {
		return Expanded{Schema: stored}
	}
	e := expander{stored: stored}
	changed := false
	for i, field := range stored.Fields() {
		traits := TraitsOf(field)
		if isStruct(field.Type) && !traits.Passive {
			traits.Passive = true
			field = traits.AddTo(field)
			changed = true
		}
		e.add(field, []int{i})
		e.addFieldsOf(field, traits.Structs, []int{i})
	}
	if !changed && len(e.fields) == stored.NumFields() {
		return Expanded{Schema: stored}
	}
	return Expanded{Schema: arrow.NewSchema(e.fields, new(stored.Metadata())), paths: e.paths}
}

// Path returns the way to a column of e.Schema: the number of a stored column, and then that of a field in each struct.
func (e Expanded) Path(column int) []int {
	if e.paths == nil {
		return []int{column}
	}
	return e.paths[column]
}

// expander collects the columns of an Expanded.
type expander struct {
	stored *arrow.Schema
	fields []arrow.Field
	paths  [][]int
}

func (e *expander) add(field arrow.Field, path []int) {
	e.fields = append(e.fields, field)
	e.paths = append(e.paths, path)
}

// addFieldsOf adds the fields of a column, if it is a struct. outer names the structs around it.
func (e *expander) addFieldsOf(column arrow.Field, outer []string, path []int) {
	if !isStruct(column.Type) {
		return
	}
	structs := append(slices.Clip(outer), column.Name)
	plain := Traits{Structs: structs}.Field("", nil)
	for i, child := range column.Type.(*arrow.StructType).Fields() {
		field := plain
		if isStruct(child.Type) {
			field = Traits{Structs: structs, Passive: true}.Field("", nil)
		}
		field.Name = column.Name + "." + child.Name
		field.Type = child.Type
		childPath := append(slices.Clip(path), i)
		if !e.stored.HasField(field.Name) {
			e.add(field, childPath)
		}
		e.addFieldsOf(field, structs, childPath)
	}
}

// isStruct reports whether a type has fields that are columns.
func isStruct(t arrow.DataType) bool { return t.ID() == arrow.STRUCT && !IsSparkVector(t) }

func hasStruct(schema *arrow.Schema) bool {
	for i := range schema.NumFields() {
		if isStruct(schema.Field(i).Type) {
			return true
		}
	}
	return false
}

// FieldAt follows a path of field numbers into a struct. The result is null wherever a struct on the way is.
// The caller releases it.
func FieldAt(column arrow.Array, path []int) arrow.Array {
	column.Retain()
	for _, i := range path {
		parent := column.(*array.Struct)
		if parent.NullN() > 0 {
			column = WithNulls(parent.Field(i), parent.IsNull)
		} else {
			column = parent.Field(i)
			column.Retain()
		}
		parent.Release()
	}
	return column
}

// WithNulls returns the values with nulls in more rows. It asks isNull only about rows that have a value, and leaves
// alone the few types that cannot mark rows as null. The caller releases the result.
func WithNulls(values arrow.Array, isNull func(row int) bool) arrow.Array {
	old := values.Data()
	kind := old.DataType()
	if extension, ok := kind.(arrow.ExtensionType); ok {
		kind = extension.StorageType()
	}
	if id := kind.ID(); id == arrow.NULL || id == arrow.RUN_END_ENCODED || arrow.IsUnion(id) {
		values.Retain()
		return values
	}
	valid := make([]byte, (old.Offset()+old.Len()+7)/8)
	nulls := 0
	for row := range values.Len() {
		if values.IsValid(row) && !isNull(row) {
			bitutil.SetBit(valid, old.Offset()+row)
		} else {
			nulls++
		}
	}
	buffers := slices.Clone(old.Buffers())
	buffers[0] = memory.NewBufferBytes(valid)
	data := array.NewData(old.DataType(), old.Len(), buffers, old.Children(), nulls, old.Offset())
	defer data.Release()
	if kind.ID() == arrow.DICTIONARY {
		data.SetDictionary(old.Dictionary())
	}
	return array.MakeFromData(data)
}
