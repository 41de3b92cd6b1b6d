package delta

import (
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/data/table"
)

func sameBound(a, b scalar.Scalar) bool {
	if a == nil || b == nil {
		return a == b
	}
	return scalar.Equals(a, b)
}

func TestBoundsAllowForRounding(t *testing.T) {
	widened := []any{"delta.typeChanges", []object{{"fromType": "float", "toType": "double"}}}
	for _, c := range []struct {
		column           object
		min, max         string
		wantMin, wantMax scalar.Scalar
	}{
		{column("x", "long"), "-3", "1000000000000", scalar.NewInt64Scalar(-3), scalar.NewInt64Scalar(1e12)},
		{column("x", "long"), "-9223372036854775808", "1.152921504606847e18", nil, scalar.NewInt64Scalar(1<<60 + 1<<12)},
		{column("x", "integer"), "1", `"many"`, scalar.NewInt32Scalar(1), nil},
		{column("x", "decimal(20,2)"), "0.07", "1.1000000000000001", cents(7), cents(110)},
		{column("x", "decimal(20,2)"), "-1e30", "1e400", nil, nil},
		{column("x", "double"), "0.1", `"NaN"`, scalar.NewFloat64Scalar(0.1), nil},
		{column("x", "float"), "0.10000000149011612", "null", scalar.NewFloat32Scalar(0.1), nil},
		{column("x", "double", widened...), "0.1", "0.1", scalar.NewFloat64Scalar(0.1), scalar.NewFloat64Scalar(float64(float32(0.1)))},
		{column("x", "string"), `"ab"`, `"cd"`, scalar.NewStringScalar("ab"), scalar.NewStringScalar("cd\xff")},
		{column("x", "string"), `""`, `"cd\ufffd"`, scalar.NewStringScalar(""), scalar.NewStringScalar("cd\xff")},
		{column("x", "timestamp"), `"1970-01-01T01:00:00.000+01:00"`, `"1970-01-01T00:00:00.001Z"`, instant(-999), instant(1999)},
		{column("x", "date"), `"1970-01-02"`, `"+10000-01-01"`, scalar.NewDate32Scalar(1), nil},
		{column("x", "binary"), `"a"`, `"b"`, nil, nil},
	} {
		stats := fmt.Sprintf(`{"minValues":{"x":%s},"maxValues":{"x":%s}}`, c.min, c.max)
		got := newTable(t, describe(nil, nil, c.column), add("a", "stats", stats)).bounds("x")
		if !sameBound(got.Min, c.wantMin) || !sameBound(got.Max, c.wantMax) || got.NoNaN || got.NoNulls || got.OnlyNulls {
			t.Errorf("%v from %s to %s: got %+v", c.column["type"], c.min, c.max, got)
		}
	}
}

func TestOnlyNoneOrAllNullsTellAnything(t *testing.T) {
	for stats, want := range map[string]filter.Bounds{
		`{"numRecords":5,"nullCount":{"x":0}}`:                     {NoNulls: true},
		`{"numRecords":5,"nullCount":{"x":5},"tightBounds":false}`: {OnlyNulls: true},
		`{"numRecords":5,"nullCount":{"x":4},"tightBounds":false}`: {},
		`{"numRecords":5,"nullCount":{"y":0}}`:                     {},
		`{"nullCount":{"x":5}}`:                                    {},
		`{"nullCount":{"x":0`:                                      {},
		``:                                                         {},
	} {
		if got := newTable(t, add("a", "stats", stats)).bounds("x"); got != want {
			t.Errorf("%s: got %+v", stats, got)
		}
	}
}

func TestParsedStatisticsOfACheckpoint(t *testing.T) {
	parsed := []any{
		"user", record("age", arrow.PrimitiveTypes.Int32), "a.b", arrow.PrimitiveTypes.Float32, "day", arrow.FixedWidthTypes.Date32,
		"price", cents(0).DataType(), "at", instant(0).DataType(),
	}
	values := object{"user": object{"age": 30}, "a.b": 0.1, "day": "1969-12-31", "price": "-1.25", "at": "1970-01-01T00:00:01Z"}
	d := emptyTable(t)
	d.write(logName(0, "checkpoint.parquet"), d.parquetOf([]object{
		needs(1),
		describe(nil, nil, column("user", structOf(column("age", "integer"))), column("a.b", "float"), column("day", "date"),
			column("price", "decimal(20,2)"), column("at", "timestamp"), column("new", "long")),
		add("a", "stats_parsed", object{"maxValues": values}),
	}, parsed...))
	for name, want := range map[string]scalar.Scalar{
		"user.age": scalar.NewInt32Scalar(30), "a.b": scalar.NewFloat32Scalar(0.1), "day": scalar.NewDate32Scalar(-1),
		"price": cents(-125), "at": instant(1_000_999), "new": nil,
	} {
		if got := d.bounds(name); got.Min != nil || !sameBound(got.Max, want) {
			t.Errorf("%s: got %+v, want at most %v", name, got, want)
		}
	}
}

func TestKeepSeesValuesUnderPhysicalNames(t *testing.T) {
	file := func(path, region string, age int) object {
		stats := fmt.Sprintf(`{"maxValues":{"col-1":{"col-2":%d},"user":{"age":0}}}`, age)
		return add(path, "partitionValues", map[string]string{"col-3": region}, "stats", stats)
	}
	schema := describe([]string{"region"}, mappedBy("name"),
		mappedColumn("user", structOf(mappedColumn("age", "long", 2)), 1), mappedColumn("region", "string", 3))
	d := emptyTable(t)
	actions := []object{needs(2), schema, file("a", "us", 9), file("b", "eu", 5), file("c", "eu", 9)}
	d.write(logName(0, "checkpoint.parquet"), d.parquetOf(actions))
	d.commit(1, file("d", "eu", 9), file("e", "eu", 5))

	keep := func(_ *arrow.Schema, bounds func(string) filter.Bounds) bool {
		return bounds("region").Min.String() == "eu" && bounds("user.age").Max.String() == "9"
	}
	snapshot, err := Read(t.Context(), table.Request{Path: d.root, Keep: keep})
	d.must(err)
	if files := snapshot.Files; len(files) != 2 || files[0].Path != d.root+"/d" || files[1].Path != d.root+"/c" {
		t.Errorf("kept %v", files)
	}
}
