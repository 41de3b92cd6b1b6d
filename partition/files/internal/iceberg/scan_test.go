package iceberg

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/fault"
)

func keepNothing(*arrow.Schema, func(string) filter.Bounds) bool { return false }

func showBounds(t *testing.T, b filter.Bounds) string {
	text := strings.ReplaceAll(show(t, b.Min)+".."+show(t, b.Max), `"`, "")
	for i, set := range []bool{b.NoNulls, b.OnlyNulls, b.NoNaN} {
		if set {
			text += []string{" NoNulls", " OnlyNulls", " NoNaN"}[i]
		}
	}
	return text
}

func TestEachFileHasTheConstantsOfItsOwnSpec(t *testing.T) {
	x := newTable(t)
	x.add(0, 1, x.dataFile("a", nil), x.dataFile("removed", nil, object{"status": 2}))
	x.add(1, 2, x.dataFile("b", "north", object{"status": 0}), x.dataFile("c", nil))
	x.add(2, 3, x.dataFile("d", 19875))
	x.commit(1)
	constants := func() (all []string) {
		for _, file := range x.mustRead(table.Request{}).Files {
			all = append(all, fmt.Sprint(filepath.Base(file.Path), file.Constants))
		}
		return all
	}
	expect(t, constants(), []string{"amap[]", "bmap[region:north]", "cmap[region:null]", "dmap[]"})
	x.setFields(`{"id": 5, "name": "user", "type": {"type": "struct", "fields": [{"id": 2, "name": "home", "type": "string"}]}}`)
	expect(t, constants(), []string{"amap[]", "bmap[user.home:north]", "cmap[user.home:null]", "dmap[]"})
	x.setFields(`{"id": 9, "name": "region", "type": "string"}`) // It was dropped, and added again.
	expect(t, constants(), []string{"amap[]", "bmap[]", "cmap[]", "dmap[]"})
}

func TestKeepIsToldTheBoundsOfAFile(t *testing.T) {
	between := func(id int, lower, upper []byte) object {
		return object{"lower_bounds": statistics(id, lower), "upper_bounds": statistics(id, upper)}
	}
	counts := func(id, values, nulls, nans int) object {
		return object{
			"value_counts": statistics(id, values), "null_value_counts": statistics(id, nulls), "nan_value_counts": statistics(id, nans),
		}
	}
	for _, c := range []struct {
		column    string
		spec      int
		partition any
		stats     object
		want      string
	}{
		{column: "id", want: ".."},
		{column: "nothing", want: ".."},
		{column: "id", stats: between(1, littleEndian(int32(-3)), littleEndian(int64(1<<62+1))), want: "-3..4611686018427387905"},
		{column: "id", stats: between(1, []byte{1, 2, 3}, nil), want: ".."},
		{column: "score", stats: between(4, littleEndian(float32(0.1)), littleEndian(2.5)), want: "0.10000000149011612..2.5"},
		{column: "score", stats: between(4, littleEndian(1.0), littleEndian(math.NaN())), want: ".."},
		{column: "region", stats: between(2, []byte("abc"), []byte("abd")), want: "abc..abd"},
		{column: "at", stats: between(3, littleEndian(int32(1)), littleEndian(int32(2))), want: "1970-01-02T00:00:00..1970-01-03T00:00:00"},
		{column: "score", stats: counts(4, 10, 0, 0), want: ".. NoNulls NoNaN"},
		{column: "score", stats: counts(4, 10, 3, 1), want: ".."},
		{column: "score", stats: counts(4, 10, 10, 0), want: ".. OnlyNulls NoNaN"},
		{column: "user.age", stats: counts(6, 7, 0, 0), want: ".. NoNaN"},
		{column: "region", spec: 1, partition: "north", want: "north..north NoNulls NoNaN"},
		{column: "region", spec: 1, want: ".. OnlyNulls"},
		{column: "at", spec: 2, partition: 19875, want: "2024-06-01T00:00:00..2024-06-01T23:59:59.999999 NoNulls"},
		{column: "at", spec: 2, want: ".. OnlyNulls"},
		{
			column: "at", spec: 2, partition: 1, stats: between(3, littleEndian(int64(90_000e6)), nil),
			want: "1970-01-02T01:00:00..1970-01-02T23:59:59.999999 NoNulls",
		},
	} {
		x := newTable(t)
		x.add(c.spec, 1, x.dataFile("a", c.partition, c.stats))
		x.commit(1)
		var told []string
		got := x.mustRead(table.Request{Keep: func(schema *arrow.Schema, bounds func(string) filter.Bounds) bool {
			told = append(told, schema.Field(4).Name, showBounds(t, bounds(c.column)))
			return false
		}})
		expect(t, told, []string{"user.age", c.want})
		expect(t, fileNames(got), nil)
	}
}

func TestPeriodsBoundTheirColumn(t *testing.T) {
	for _, c := range []struct {
		of, transform string
		period        int64
		want          string
	}{
		{"date", "year", 54, "2024-01-01..2024-12-31"},
		{"date", "month", 649, "2024-02-01..2024-02-29"},
		{"date", "month", -1, "1969-11-01..1969-12-31"},
		{"timestamptz", "hour", 25, "1970-01-02T01:00:00Z..1970-01-02T01:59:59.999999Z"},
		{"timestamp_ns", "year", 292, "2262-01-01T00:00:00.."},
	} {
		var bounds filter.Bounds
		bounds.Min, bounds.Max = periodRange(primitiveTypes[c.of], c.transform, c.period, c.period)
		expect(t, showBounds(t, bounds), c.want)
	}
	expect(t, showBounds(t, constantBounds(scalar.NewFloat64Scalar(math.NaN()))), ".. NoNulls")
}

func TestManifestsThatKeepRefusesAreNotRead(t *testing.T) {
	x := newTable(t)
	summarize := func(listed object, lower, upper []byte, hasNull bool) string {
		listed["partitions"] = []object{{"contains_null": hasNull, "lower_bound": lower, "upper_bound": upper}}
		return storagePath(listed["manifest_path"].(string))
	}
	must(t, os.Remove(summarize(x.add(1, 1, x.dataFile("a", "east")), []byte("east"), []byte("north"), true)))
	must(t, os.Remove(summarize(x.add(2, 1, x.dataFile("b", 1)), littleEndian(int32(1)), littleEndian(int32(2)), false)))
	summarize(x.add(1, 1, x.dataFile("c", "north"), x.dataFile("d", "south")), []byte("north"), []byte("south"), false)
	summarize(x.add(2, 1, x.dataFile("e", 2), x.dataFile("f", 3)), littleEndian(int32(2)), littleEndian(int32(3)), false)
	x.commit(1)

	// region >= 'south' AND at >= '1970-01-04'
	keep := func(_ *arrow.Schema, bounds func(string) filter.Bounds) bool {
		region, at := bounds("region").Max, bounds("at").Max
		return (region == nil || region.String() >= "south") && (at == nil || at.(*scalar.Timestamp).Value >= 3*86400e6)
	}
	expect(t, fileNames(x.mustRead(table.Request{Keep: keep})), []string{"d", "f"})
	_, err := x.read(table.Request{})
	expectRefusal(t, err, "needs this manifest, but it is not there")
}

func TestFeaturesAreRefusedByNameWhateverTheFilter(t *testing.T) {
	summary := []object{{"contains_null": false, "lower_bound": []byte("north"), "upper_bound": []byte("north")}}
	for _, c := range []struct {
		feature string
		change  func(x *testTable)
	}{
		{"format version 4", func(x *testTable) { x.set(`{"format-version": 4, "schemas": "another shape"}`) }},
		{"Avro data files", func(x *testTable) { x.add(0, 1, x.dataFile("b", nil, object{"file_format": "avro"})) }},
		{"ORC data files", func(x *testTable) {
			x.set(`{"properties": {"write.format.default": "orc"}}`)
			x.add(1, 1, x.dataFile("b", "north", object{"file_format": "ORC"}))["partitions"] = summary
		}},
		{"ORC delete files", func(x *testTable) { x.add(1, 1, x.dataFile("d", "north", object{"content": 1, "file_format": "ORC"})) }},
		{"equality deletes", func(x *testTable) {
			x.add(1, 2, x.dataFile("d", "north", object{"content": 2}))["partitions"] = summary
		}},
		{"equality deletes", func(x *testTable) { x.add(0, 2, x.dataFile("d", nil, object{"content": 2})) }},
		{"encryption", func(x *testTable) { x.set(`{"properties": {"encryption.key-id": "k"}}`) }},
		{"encryption", func(x *testTable) { x.manifests[0]["key_metadata"] = []byte("k") }},
		{"encryption", func(x *testTable) { x.add(0, 1, x.dataFile("b", nil, object{"key_metadata": []byte("k")})) }},
	} {
		x := newTable(t)
		x.add(1, 1, x.dataFile("a", "north"))["partitions"] = summary
		c.change(x)
		x.commit(1)
		for _, request := range []table.Request{{}, {Keep: keepNothing}} {
			_, err := x.read(request)
			expectRefusal(t, err, "uses "+c.feature+", which xgbrun does not support")
		}
	}
}

func TestADamagedTableIsNeverReadInPart(t *testing.T) {
	x := newTable(t)
	listed := x.add(1, 1, x.dataFile("a", "north", object{"lower_bounds": statistics(1, littleEndian(int64(1)))}), x.dataFile("b", nil))
	listed["added_files_count"] = 2
	made := x.commit(1)
	made["summary"] = object{"total-data-files": "2"}
	x.mustRead(table.Request{})
	keep := func(_ *arrow.Schema, bounds func(string) filter.Bounds) bool { return !bounds("id").OnlyNulls }
	request := table.Request{Path: x.folder, Keep: keep}

	for _, location := range []any{x.folder + "/metadata/v1.metadata.json", made["manifest-list"], listed["manifest_path"]} {
		path := storagePath(location.(string))
		damage(t, path, func(truncated bool) {
			_, err := Read(t.Context(), request)
			if (truncated || err != nil) && !fault.IsInput(err) {
				t.Fatalf("%s, truncated: %v: got %v, want an input error", path, truncated, err)
			}
		})
	}
}

// damage calls check with a file cut short at many places, and with single bytes changed, and then restores it.
// It tries each of the last bytes, where an Avro file's rows are, and a sample of those before.
func damage(t *testing.T, path string, check func(truncated bool)) {
	whole, err := os.ReadFile(path)
	must(t, err)
	for at := range whole {
		if at < len(whole)-150 && at%53 != 0 {
			continue
		}
		must(t, os.WriteFile(path, whole[:at], 0o666))
		check(true)
		whole[at] ^= 0x55
		must(t, os.WriteFile(path, whole, 0o666))
		check(false)
		whole[at] ^= 0x55
	}
	must(t, os.WriteFile(path, whole, 0o666))
}
