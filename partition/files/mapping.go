package files

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/table"
)

// mapping says where the files of one schema store a table's columns, which may have been renamed, added or widened since.
type mapping struct {
	// schema has the table's columns, and the fields of its structs.
	schema *arrow.Schema
	// byName has an entry for each of those.
	byName map[string]*mappedColumn
}

// mappedColumn is a table's column, or a field of one, in some files.
type mappedColumn struct {
	table.Column
	// readAs is the type that it is given.
	readAs arrow.DataType
	// storedType is nil if the files lack it. Otherwise storedName is its full name there, and place is that within its struct.
	storedType arrow.DataType
	storedName string
	place      int
	fields     []*mappedColumn
}

// newMapping maps a table's columns to those of a file. stored is nil for a file without any.
func newMapping(columns []table.Column, stored *arrow.Schema) *mapping {
	var storedFields []arrow.Field
	if stored != nil {
		storedFields = slices.DeleteFunc(stored.Fields(), func(f arrow.Field) bool { return layout.TraitsOf(f).Structs != nil })
	}
	byID := slices.ContainsFunc(storedFields, func(f arrow.Field) bool { return fieldID(f) > 0 })
	mapped := mapColumns(columns, storedFields, "", byID)
	m := &mapping{schema: layout.Expand(arrow.NewSchema(fieldsOf(mapped), nil)).Schema, byName: map[string]*mappedColumn{}}
	m.index(mapped, "")
	return m
}

// index fills byName. As in the schema, a column wins over a field of the same full name.
func (m *mapping) index(columns []*mappedColumn, prefix string) {
	for _, c := range columns {
		m.index(c.fields, prefix+c.Name+".")
	}
	for _, c := range columns {
		m.byName[prefix+c.Name] = c
	}
}

// mapColumns finds some columns among stored ones, whose full names start with prefix.
func mapColumns(columns []table.Column, stored []arrow.Field, prefix string, byID bool) []*mappedColumn {
	places := newPlaces(stored)
	mapped := make([]*mappedColumn, len(columns))
	for i, column := range columns {
		c := &mappedColumn{Column: column}
		var found bool
		c.place, found = places.find(column, byID)
		var storedFields []arrow.Field
		if found {
			c.storedName = prefix + stored[c.place].Name
			c.storedType = stored[c.place].Type
			if storedStruct, ok := c.storedType.(*arrow.StructType); ok {
				storedFields = storedStruct.Fields()
			}
		}
		c.fields = mapColumns(column.Fields, storedFields, c.storedName+".", byID)
		c.readAs = c.chooseType()
		mapped[i] = c
	}
	return mapped
}

// places has the place of each of some stored columns, by its field id, its name, and its name in lower case.
type places struct {
	ofID                map[int]int
	ofName, ofLowerName map[string]int
}

func newPlaces(stored []arrow.Field) places {
	p := places{ofID: map[int]int{}, ofName: map[string]int{}, ofLowerName: map[string]int{}}
	for i, field := range stored {
		p.ofID[fieldID(field)] = i
		p.ofName[field.Name] = i
		p.ofLowerName[strings.ToLower(field.Name)] = i
	}
	return p
}

// find returns where a column is stored. byID says that the file has field ids.
func (p places) find(column table.Column, byID bool) (place int, found bool) {
	if byID && column.ID != 0 {
		place, found = p.ofID[column.ID]
		return place, found
	}
	for _, name := range column.StoredNames {
		if place, found = p.ofName[name]; found {
			return place, true
		}
		if place, found = p.ofLowerName[strings.ToLower(name)]; found && column.AnyCase {
			return place, true
		}
	}
	return 0, false
}

// fieldID returns the Parquet field id of a stored column, or a number below 1 if it has none.
func fieldID(field arrow.Field) int {
	text, _ := field.Metadata.GetValue("PARQUET:field_id")
	id, _ := strconv.Atoi(text)
	return id
}

// chooseType returns the table's type, unless converting to that would gain nothing.
func (c *mappedColumn) chooseType() arrow.DataType {
	if c.Type == nil {
		return arrow.StructOf(fieldsOf(c.fields)...)
	}
	if c.storedType == nil || layout.KindOf(c.storedType) != layout.KindOf(c.Type) {
		return c.Type
	}
	if c.storedType.ID() == arrow.STRUCT && !layout.IsSparkVector(c.storedType) {
		return c.Type // It is a variant or the like, whose stored fields are not the table's.
	}
	if list, ok := c.Type.(*arrow.ListType); ok && c.storedType.ID() == arrow.LIST && !arrow.IsNested(list.Elem().ID()) {
		return c.Type // Its elements may have been widened or made optional since.
	}
	// Text in any encoding gives the same features. So do Spark's vectors, and the narrow decimals that Arrow cannot convert.
	if id := c.storedType.ID(); layout.KindOf(c.Type) >= layout.Text || id == arrow.DECIMAL32 || id == arrow.DECIMAL64 {
		return c.storedType
	}
	return c.Type
}

func fieldsOf(columns []*mappedColumn) []arrow.Field {
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = arrow.Field{Name: c.Name, Type: c.readAs, Nullable: true}
	}
	return fields
}

// convert returns the values of a column as the table has them. stored is nil if the file lacks it.
func (c *mappedColumn) convert(ctx context.Context, stored arrow.Array, rows int) (arrow.Array, error) {
	if stored == nil || stored.DataType().ID() == arrow.NULL {
		return repeat(c.Default, c.readAs, rows)
	}
	if storedStruct, ok := stored.(*array.Struct); ok && c.Type == nil {
		return c.convertStruct(ctx, storedStruct)
	}
	if arrow.TypeEqual(stored.DataType(), c.readAs) {
		stored.Retain()
		return stored, nil
	}
	options := compute.SafeCastOptions(c.readAs)
	options.AllowTimeTruncate = true // Spark's INT96 has nanoseconds, where its tables have microseconds.
	return compute.CastArray(ctx, stored, options)
}

func (c *mappedColumn) convertStruct(ctx context.Context, stored *array.Struct) (arrow.Array, error) {
	children := make([]arrow.ArrayData, len(c.fields))
	for i, field := range c.fields {
		var values arrow.Array
		if field.storedType != nil {
			values = stored.Field(field.place)
		}
		converted, err := field.convert(ctx, values, stored.Len())
		if err != nil {
			return nil, err
		}
		defer converted.Release()
		children[i] = converted.Data()
	}
	valid := array.NewBooleanBuilder(memory.DefaultAllocator)
	for row := range stored.Len() {
		valid.Append(stored.IsValid(row))
	}
	validity := valid.NewBooleanArray().Data().Buffers()[1]
	return array.NewStructData(array.NewData(c.readAs, stored.Len(), []*memory.Buffer{validity}, children, stored.NullN(), 0)), nil
}

// repeat returns a value so many times, as a type. The value may be nil or null.
func repeat(value scalar.Scalar, as arrow.DataType, rows int) (arrow.Array, error) {
	if value == nil || !value.IsValid() {
		builder := array.NewBuilder(memory.DefaultAllocator, as)
		defer builder.Release()
		builder.AppendNulls(rows)
		return builder.NewArray(), nil
	}
	return scalar.MakeArrayFromScalar(value, rows, memory.DefaultAllocator)
}

// sharesBounds reports whether the statistics of the stored values also bound the converted ones, and compare as those do.
func (c *mappedColumn) sharesBounds() bool {
	if c.storedType == nil {
		return false
	}
	widenedInteger := layout.KindOf(c.storedType) == layout.Integer && layout.KindOf(c.readAs) == layout.Integer
	return widenedInteger || arrow.TypeEqual(c.storedType, c.readAs) || sameUnit(c.storedType, c.readAs)
}

// sameUnit reports whether two types are timestamps that differ at most in their zones.
func sameUnit(a, b arrow.DataType) bool {
	first, isTimestamp := a.(*arrow.TimestampType)
	second, alsoTimestamp := b.(*arrow.TimestampType)
	return isTimestamp && alsoTimestamp && first.Unit == second.Unit
}
