package delta

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/extensions"
)

// dataType is a type as schemaString has it: a name such as "long", or an object for one that holds others.
type dataType struct {
	Name                            string `json:"type"`
	Fields                          []field
	ElementType, KeyType, ValueType *dataType
	// SQLType is how a user-defined type of Spark, such as an ML vector, is stored.
	SQLType *dataType
}

// UnmarshalJSON takes both forms.
func (t *dataType) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &t.Name)
	}
	type object dataType // It lacks this method.
	return json.Unmarshal(data, (*object)(t))
}

var primitiveTypes = map[string]arrow.DataType{
	"boolean":       arrow.FixedWidthTypes.Boolean,
	"byte":          arrow.PrimitiveTypes.Int8,
	"short":         arrow.PrimitiveTypes.Int16,
	"integer":       arrow.PrimitiveTypes.Int32,
	"long":          arrow.PrimitiveTypes.Int64,
	"float":         arrow.PrimitiveTypes.Float32,
	"double":        arrow.PrimitiveTypes.Float64,
	"string":        arrow.BinaryTypes.String,
	"binary":        arrow.BinaryTypes.Binary,
	"date":          arrow.FixedWidthTypes.Date32,
	"timestamp":     &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
	"timestamp_ntz": &arrow.TimestampType{Unit: arrow.Microsecond},
	"void":          arrow.Null,
}

// arrowType returns what values are read as. A type that no job can use, such as variant, is opaque.
func (t *dataType) arrowType() arrow.DataType {
	if primitive := primitiveTypes[t.Name]; primitive != nil {
		return primitive
	}
	if decimal := parseDecimalType(t.Name); decimal != nil {
		return decimal
	}
	switch {
	case strings.HasPrefix(t.Name, "char(") || strings.HasPrefix(t.Name, "varchar("):
		return arrow.BinaryTypes.String
	case t.Name == "array" && t.ElementType != nil:
		return arrow.ListOf(t.ElementType.arrowType())
	case t.Name == "map" && t.KeyType != nil && t.ValueType != nil:
		return arrow.MapOf(t.KeyType.arrowType(), t.ValueType.arrowType())
	case t.Name == "udt" && t.SQLType != nil:
		return t.SQLType.arrowType()
	case t.Name == "struct":
		fields := make([]arrow.Field, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = arrow.Field{Name: f.Name, Type: f.Type.arrowType(), Nullable: true}
		}
		return arrow.StructOf(fields...)
	default:
		return extensions.NewOpaqueType(arrow.BinaryTypes.Binary, t.Name, "Delta Lake")
	}
}

var decimalName = regexp.MustCompile(`^decimal\( *(\d\d?) *, *(\d\d?) *\)$`)

// parseDecimalType returns nil unless a name is one such as decimal(10,2).
func parseDecimalType(name string) *arrow.Decimal128Type {
	const mostDigits = 38
	match := decimalName.FindStringSubmatch(name)
	if match == nil {
		return nil
	}
	precision, _ := strconv.Atoi(match[1])
	scale, _ := strconv.Atoi(match[2])
	if precision < 1 || precision > mostDigits || scale > precision {
		return nil
	}
	return &arrow.Decimal128Type{Precision: int32(precision), Scale: int32(scale)}
}

// typeChange records that older files may store a column as another type.
type typeChange struct{ FromType, ToType string }

var widerTypes = map[string][]string{
	"byte":    {"short", "integer", "long", "double"},
	"short":   {"integer", "long", "double"},
	"integer": {"long", "double"},
	"float":   {"double"},
	"date":    {"timestamp_ntz"},
}

// integersAsDecimals has the narrowest decimal that holds each integer. The protocol asks writers for more digits than some have used.
var integersAsDecimals = map[string]*arrow.Decimal128Type{
	"byte": {Precision: 3}, "short": {Precision: 5}, "integer": {Precision: 10}, "long": {Precision: 19},
}

// isWidening reports whether the change is of a kind that the protocol allows, and keeps all values.
func (c typeChange) isWidening() bool {
	to := parseDecimalType(c.ToType)
	if to == nil {
		return slices.Contains(widerTypes[c.FromType], c.ToType)
	}
	from := parseDecimalType(c.FromType)
	if from == nil {
		from = integersAsDecimals[c.FromType]
	}
	return from != nil && to.Scale >= from.Scale && to.Precision-to.Scale >= from.Precision-from.Scale
}
