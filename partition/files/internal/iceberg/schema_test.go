package iceberg

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/xgbrun/xgbrun/internal/data/table"
)

// show prints a value as Arrow does in JSON, and "" for none.
func show(t *testing.T, value scalar.Scalar) string {
	if value == nil {
		return ""
	}
	builder := array.NewBuilder(memory.DefaultAllocator, value.DataType())
	must(t, scalar.Append(builder, value))
	text, err := builder.NewArray().MarshalJSON()
	must(t, err)
	return strings.Join(strings.Fields(string(text[1:bytes.LastIndexByte(text, ']')])), "")
}

func (x *testTable) setFields(fields string) {
	x.meta["schemas"] = []any{json.RawMessage(`{"schema-id": 0, "fields": [` + fields + `]}`)}
}

func TestTypesAndDefaults(t *testing.T) {
	x := newTable(t)
	for _, c := range []struct{ icebergType, given, arrowType, want string }{
		{`"boolean"`, `true`, "bool", `true`},
		{`"int"`, `-7`, "int32", `-7`},
		{`"long"`, `9007199254740993`, "int64", `9007199254740993`},
		{`"float"`, `0.5`, "float32", `0.5`},
		{`"double"`, `null`, "float64", ``},
		{`"decimal(9, 2)"`, `"-14.25"`, "decimal(9, 2)", `"-14.25"`},
		{`"date"`, `"1969-12-31"`, "date32", `"1969-12-31"`},
		{`"time"`, `"22:31:08.123456"`, "time64[us]", `"22:31:08.123456"`},
		{`"timestamp"`, `"2017-11-16T22:31:08.123456"`, "timestamp[us]", `"2017-11-16T22:31:08.123456"`},
		{`"timestamptz_ns"`, `"2017-11-16T22:31:08.123456789+00:00"`, "timestamp[ns, tz=UTC]", `"2017-11-16T22:31:08.123456789Z"`},
		{`"string"`, `"null"`, "utf8", `"null"`},
		{`"uuid"`, `"00000000-0000-0000-0000-0000000000ff"`, "fixed_size_binary[16]", `"AAAAAAAAAAAAAAAAAAAA/w=="`},
		{`"fixed[3]"`, `"616263"`, "fixed_size_binary[3]", `"YWJj"`},
		{`"binary"`, `"616263"`, "binary", `"YWJj"`},
		{`"unknown"`, `null`, "null", ``},
		{`"geometry(srid:4326)"`, `null`, "binary", ``},
		{`{"type": "list", "element": "int"}`, `[1, null]`, "list<element: int32, nullable>", `[1,null]`},
		{
			`{"type": "map", "key": "string", "value": {"type": "struct", "fields": [{"id": 9, "name": "n", "type": "int"}]}}`,
			`{"keys": ["a"], "values": [{"9": 1}]}`, "map<utf8, struct<n: int32 nullable>, items_nullable>",
			`[{"key":"a","value":{"n":1}}]`,
		},
	} {
		x.setFields(fmt.Sprintf(`{"id": 1, "name": "c", "type": %s, "initial-default": %s}`, c.icebergType, c.given))
		column := x.mustRead(table.Request{}).Columns[0]
		expect(t, []string{column.Type.String(), show(t, column.Default)}, []string{c.arrowType, c.want})
	}
	for fields, words := range map[string]string{
		`{"id": 1, "name": "c", "type": "tensor"}`:                                `uses the type "tensor"`,
		`{"id": 1, "name": "c", "type": {"type": "list"}}`:                        `uses the type "list"`,
		`{"id": 1, "name": "c", "type": "int", "initial-default": 4294967296}`:    `the default of column "c"`,
		`{"id": 1, "name": "c", "type": "fixed[2]", "initial-default": "61"}`:     `the default of column "c"`,
		`{"id": 1, "name": "c", "type": "decimal(9,1)", "initial-default": 0.25}`: `the default of column "c"`,
	} {
		x.setFields(fields)
		_, err := x.read(table.Request{})
		expectRefusal(t, err, words)
	}
}

func TestStoredNames(t *testing.T) {
	x := newTable(t)
	storedNames := func() map[string][]string {
		names := map[string][]string{}
		for _, leaf := range table.Leaves(x.mustRead(table.Request{}).Columns) {
			names[fmt.Sprint(leaf.Column().ID, " ", leaf.Name)] = leaf.Column().StoredNames
		}
		return names
	}
	x.set(`{"current-schema-id": 1, "schemas": [
		{"schema-id": 0, "fields": [{"id": 0, "name": "old", "type": "int"}]},
		{"schema-id": 1, "fields": [{"id": 0, "name": "new", "type": "int"}, {"id": 7, "name": "a", "type": "int"},
			{"id": 5, "name": "user", "type": {"type": "struct", "fields": [{"id": 6, "name": "age", "type": "int"}]}}]}]}`)
	expect(t, storedNames(), map[string][]string{"0 new": {"new", "old"}, "7 a": {"a"}, "6 user.age": {"age"}})

	// The name "a" belongs to a column that was dropped.
	x.meta["properties"] = object{"schema.name-mapping.default": `[{"field-id": 1, "names": ["a"]}, {"names": ["unused"]},
		{"field-id": 5, "names": ["user"], "fields": [{"field-id": 6, "names": ["years", "age"]}]}]`}
	expect(t, storedNames(), map[string][]string{"0 new": {"old", "new"}, "7 a": nil, "6 user.age": {"years", "age"}})
}

func TestPartitionValuesTakeTheirColumnsType(t *testing.T) {
	identity := partitionField{Transform: "identity"}
	for _, c := range []struct {
		of      arrow.DataType
		decoded any
		want    string
	}{
		{primitiveTypes["long"], int32(-5), `-5`},
		{primitiveTypes["double"], float32(0.1), `0.10000000149011612`},
		{primitiveTypes["date"], int32(-1), `"1969-12-31"`},
		{primitiveTypes["date"], time.Date(1960, 2, 29, 0, 0, 0, 0, time.UTC), `"1960-02-29"`},
		{primitiveTypes["time"], 90 * time.Minute, `"01:30:00"`},
		{primitiveTypes["timestamp"], time.UnixMicro(-1), `"1969-12-31T23:59:59.999999"`},
		{primitiveTypes["uuid"], [16]byte{15: 255}, `"AAAAAAAAAAAAAAAAAAAA/w=="`},
		{primitiveTypes["string"], nil, `null`},
		{&arrow.Decimal128Type{Precision: 20, Scale: 2}, big.NewRat(-5, 4), `"-1.25"`},
		{&arrow.Decimal128Type{Precision: 20, Scale: 2}, []byte{0xff, 0x83}, `"-1.25"`},
	} {
		value, err := toScalar(c.of, plainPartitionValue(identity, c.decoded))
		must(t, err)
		expect(t, show(t, value), c.want)
	}
	if value, err := toScalar(primitiveTypes["int"], "7"); err == nil {
		t.Errorf("text became the int %v", value)
	}
}
