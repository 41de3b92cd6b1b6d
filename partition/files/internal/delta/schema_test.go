package delta

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/table"
)

func TestColumnMappingTellsWhereColumnsAreStored(t *testing.T) {
	long := arrow.PrimitiveTypes.Int64
	want := func(outer, inner string, outerID, innerID int) table.Column {
		age := table.Column{Name: "age", Type: long, ID: innerID, StoredNames: []string{inner}, AnyCase: true}
		return table.Column{Name: "user", ID: outerID, StoredNames: []string{outer}, AnyCase: true, Fields: []table.Column{age}}
	}
	for _, c := range []struct {
		protocol object
		mode     string
		want     table.Column
	}{
		{needs(2), "none", want("user", "age", 0, 0)},
		{needs(1), "name", want("user", "age", 0, 0)},
		{needs(2), "name", want("col-1", "col-2", 0, 0)},
		{needs(3, "columnMapping"), "id", want("col-1", "col-2", 1, 2)},
	} {
		user := mappedColumn("user", structOf(mappedColumn("age", "long", 2)), 1)
		d := emptyTable(t)
		head := []object{c.protocol, describe(nil, mappedBy(c.mode), user)}
		d.write(logName(0, "checkpoint.parquet"), d.parquetOf(head))
		if got := d.snapshot("").Columns; !reflect.DeepEqual(got, []table.Column{c.want}) {
			t.Errorf("%v by %s: got %+v", c.protocol, c.mode, got)
		}
	}
}

func TestOnlyStructsHaveFields(t *testing.T) {
	arrayOf := func(element string) object { return object{"type": "array", "elementType": element} }
	storedAs := func(fields ...object) object { return object{"type": "udt", "sqlType": structOf(fields...)} }
	d := newTable(t, describe(nil, nil,
		column("vector", storedAs(
			column("type", "byte"), column("size", "integer"), column("indices", arrayOf("integer")), column("values", arrayOf("double")))),
		column("point", storedAs(column("x", "double"))),
		column("tags", object{"type": "map", "keyType": "string", "valueType": "timestamp_ntz"}),
		column("anything", "variant"),
	))
	schema := table.Schema(d.snapshot("").Columns)
	tags := arrow.MapOf(arrow.BinaryTypes.String, &arrow.TimestampType{Unit: arrow.Microsecond})
	if schema.NumFields() != 4 || !layout.IsSparkVector(schema.Field(0).Type) || schema.Field(1).Name != "point.x" ||
		!arrow.TypeEqual(schema.Field(2).Type, tags) {
		t.Errorf("got %s", schema)
	}
}

func instant(microseconds int64) scalar.Scalar {
	return scalar.NewTimestampScalar(arrow.Timestamp(microseconds), &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"})
}

func localTime(microseconds int64) scalar.Scalar {
	return scalar.NewTimestampScalar(arrow.Timestamp(microseconds), &arrow.TimestampType{Unit: arrow.Microsecond})
}

func cents(n int64) scalar.Scalar {
	return scalar.NewDecimal128Scalar(decimal128.FromI64(n), &arrow.Decimal128Type{Precision: 20, Scale: 2})
}

func partitionedBy(t *testing.T, dataType, value any) testTable {
	return newTable(t, describe([]string{"P"}, nil, column("p", dataType)), add("a", "partitionValues", object{"P": value}))
}

func TestPartitionValuesHaveTheirColumnsTypes(t *testing.T) {
	for _, c := range []struct {
		dataType string
		text     any
		want     scalar.Scalar
	}{
		{"string", "007 %20", scalar.NewStringScalar("007 %20")},
		{"string", "", scalar.MakeNullScalar(arrow.BinaryTypes.String)},
		{"long", nil, scalar.MakeNullScalar(arrow.PrimitiveTypes.Int64)},
		{"long", "9007199254740993", scalar.NewInt64Scalar(1<<53 + 1)},
		{"byte", "-128", scalar.NewInt8Scalar(-128)},
		{"short", "300", scalar.NewInt16Scalar(300)},
		{"integer", "70000", scalar.NewInt32Scalar(70000)},
		{"float", "0.1", scalar.NewFloat32Scalar(0.1)},
		{"double", "1.0E-5", scalar.NewFloat64Scalar(1e-5)},
		{"boolean", "true", scalar.NewBooleanScalar(true)},
		{"binary", "\x01\x02", scalar.MakeScalar([]byte{1, 2})},
		{"decimal(20,2)", "-90071992547409.93", cents(-(1<<53 + 1))},
		{"decimal(20,2)", "1.5E+2", cents(15000)},
		{"date", "1969-12-31", scalar.NewDate32Scalar(-1)},
		{"timestamp", "1970-01-01 00:00:01.000002", instant(1_000_002)},
		{"timestamp", "1970-01-01T00:00:01Z", instant(1_000_000)},
		{"timestamp_ntz", "9999-12-31 23:59:59", localTime(253402300799_000_000)},
		{"timestamp_ntz", "1970-01-02", localTime(86400_000_000)},
	} {
		d := partitionedBy(t, c.dataType, c.text)
		if got := d.snapshot("").Files[0].Constants["p"]; !scalar.Equals(got, c.want) {
			t.Errorf("%s %q is %v, want %v", c.dataType, c.text, got, c.want)
		}
		if got := d.bounds("p"); got.OnlyNulls == c.want.IsValid() || c.want.IsValid() && !scalar.Equals(got.Max, c.want) {
			t.Errorf("%s %q has the bounds %+v", c.dataType, c.text, got)
		}
	}
}

func TestABadPartitionValueIsRefused(t *testing.T) {
	for _, c := range [][2]string{
		{"byte", "128"}, {"date", "today"}, {"decimal(3,1)", "100"}, {"decimal(3,1)", "0.25"}, {"decimal(3,1)", "1/2"}, {"variant", "1"},
	} {
		partitionedBy(t, c[0], c[1]).wantRefusal("", fmt.Sprintf(`the partition value %q of column "p"`, c[1]))
	}
	for _, dataType := range []any{"variant", "void", object{"type": "array", "elementType": "long"}} {
		if got := partitionedBy(t, dataType, nil).snapshot("").Files[0].Constants["p"]; got.IsValid() {
			t.Errorf("a null %v is %v", dataType, got)
		}
	}
}
