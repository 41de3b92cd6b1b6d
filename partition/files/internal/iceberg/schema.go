package iceberg

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/fault"
)

type schema struct {
	ID     int     `json:"schema-id"`
	Fields []field `json:"fields"`
}

type field struct {
	ID   int       `json:"id"`
	Name string    `json:"name"`
	Type fieldType `json:"type"`
	// Default is the value in the files that are older than the field.
	Default json.RawMessage `json:"initial-default"`
}

// fieldType is a primitive type, which has only a Name, or a struct, a list or a map.
type fieldType struct {
	Name    string     `json:"type"`
	Fields  []field    `json:"fields"`
	Element *fieldType `json:"element"`
	Key     *fieldType `json:"key"`
	Value   *fieldType `json:"value"`
}

// UnmarshalJSON takes the string of a primitive type as well as the object of a nested one.
func (t *fieldType) UnmarshalJSON(text []byte) error {
	if bytes.HasPrefix(text, []byte(`"`)) {
		return json.Unmarshal(text, &t.Name)
	}
	type withoutThisMethod fieldType
	return json.Unmarshal(text, (*withoutThisMethod)(t))
}

// mappedField gives the names that a field has in files without field ids.
type mappedField struct {
	ID     *int          `json:"field-id"`
	Names  []string      `json:"names"`
	Fields []mappedField `json:"fields"`
}

// columns returns the columns of one of the table's schemas.
func (m *metadata) columns(s *schema) ([]table.Column, error) {
	var storedNames map[int][]string
	if text := m.Properties["schema.name-mapping.default"]; text != "" {
		var mapping []mappedField
		if err := json.Unmarshal([]byte(text), &mapping); err != nil {
			return nil, damaged("", "name mapping", err)
		}
		storedNames = map[int][]string{}
		collectNames(mapping, storedNames)
	}
	return m.columnsOf(s.Fields, storedNames)
}

func collectNames(mapping []mappedField, names map[int][]string) {
	for _, mapped := range mapping {
		if mapped.ID != nil {
			names[*mapped.ID] = mapped.Names
		}
		collectNames(mapped.Fields, names)
	}
}

// columnsOf converts the fields of a schema or a struct. storedNames is nil if the table has no name mapping.
func (m *metadata) columnsOf(fields []field, storedNames map[int][]string) ([]table.Column, error) {
	columns := make([]table.Column, len(fields))
	for i, f := range fields {
		column := table.Column{Name: f.Name, ID: f.ID, StoredNames: storedNames[f.ID]}
		if storedNames == nil {
			column.StoredNames = []string{f.Name}
		}
		if f.ID == 0 { // A Column cannot be found by this id, which few writers use. So it goes by every name that it has had.
			for _, s := range m.Schemas {
				column.StoredNames = appendNamesOfZero(column.StoredNames, s.Fields)
			}
		}
		var err error
		if f.Type.Name == "struct" {
			column.Fields, err = m.columnsOf(f.Type.Fields, storedNames)
		} else {
			err = describeLeaf(&column, f)
		}
		if err != nil {
			return nil, err
		}
		columns[i] = column
	}
	return columns, nil
}

func appendNamesOfZero(names []string, fields []field) []string {
	for _, f := range fields {
		if f.ID == 0 && !slices.Contains(names, f.Name) {
			names = append(names, f.Name)
		}
		names = appendNamesOfZero(names, f.Type.Fields)
	}
	return names
}

// describeLeaf sets the type and the default of a column that is not a struct.
func describeLeaf(column *table.Column, f field) (err error) {
	column.Type, err = f.Type.arrowType()
	if err != nil {
		return err
	}
	if isNull(f.Default) {
		return nil
	}
	column.Default, err = defaultValue(f.Type, column.Type, f.Default)
	if err != nil {
		return fault.File("", f.Name, "cannot read the default of column %q, %s: %v", f.Name, f.Default, err)
	}
	return nil
}

var primitiveTypes = map[string]arrow.DataType{
	"unknown":        arrow.Null,
	"boolean":        arrow.FixedWidthTypes.Boolean,
	"int":            arrow.PrimitiveTypes.Int32,
	"long":           arrow.PrimitiveTypes.Int64,
	"float":          arrow.PrimitiveTypes.Float32,
	"double":         arrow.PrimitiveTypes.Float64,
	"date":           arrow.FixedWidthTypes.Date32,
	"time":           arrow.FixedWidthTypes.Time64us,
	"timestamp":      &arrow.TimestampType{Unit: arrow.Microsecond},
	"timestamptz":    &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
	"timestamp_ns":   &arrow.TimestampType{Unit: arrow.Nanosecond},
	"timestamptz_ns": &arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "UTC"},
	"string":         arrow.BinaryTypes.String,
	"uuid":           &arrow.FixedSizeBinaryType{ByteWidth: 16},
	"binary":         arrow.BinaryTypes.Binary,
	"geometry":       arrow.BinaryTypes.Binary,
	"geography":      arrow.BinaryTypes.Binary,
	"variant": arrow.StructOf(
		arrow.Field{Name: "metadata", Type: arrow.BinaryTypes.Binary, Nullable: true},
		arrow.Field{Name: "value", Type: arrow.BinaryTypes.Binary, Nullable: true}),
}

func (t fieldType) arrowType() (arrow.DataType, error) {
	name := strings.ToLower(strings.ReplaceAll(t.Name, " ", ""))
	withoutParameters, _, _ := strings.Cut(name, "(")
	if primitive, found := primitiveTypes[withoutParameters]; found {
		return primitive, nil
	}
	var size, scale int32
	if _, err := fmt.Sscanf(name, "decimal(%d,%d)", &size, &scale); err == nil && size >= 1 && size <= 38 && scale >= 0 && scale <= 38 {
		return &arrow.Decimal128Type{Precision: size, Scale: scale}, nil
	}
	if _, err := fmt.Sscanf(name, "fixed[%d]", &size); err == nil && size > 0 {
		return &arrow.FixedSizeBinaryType{ByteWidth: int(size)}, nil
	}
	parts := t.parts()
	if parts == nil {
		return nil, unsupported("", fmt.Sprintf("the type %q", t.Name), exportRows)
	}
	fields := make([]arrow.Field, len(parts))
	for i, part := range parts {
		inner, err := part.Type.arrowType()
		if err != nil {
			return nil, err
		}
		fields[i] = arrow.Field{Name: part.Name, Type: inner, Nullable: true}
	}
	switch t.Name {
	case "list":
		return arrow.ListOfField(fields[0]), nil
	case "map":
		return arrow.MapOf(fields[0].Type, fields[1].Type), nil
	}
	return arrow.StructOf(fields...), nil
}

// parts returns the fields that a nested type is made of, and nil for any other.
func (t fieldType) parts() []field {
	switch {
	case t.Name == "struct":
		return t.Fields
	case t.Name == "list" && t.Element != nil:
		return []field{{Name: "element", Type: *t.Element}}
	case t.Name == "map" && t.Key != nil && t.Value != nil:
		return []field{{Name: "key", Type: *t.Key}, {Name: "value", Type: *t.Value}}
	}
	return nil
}
