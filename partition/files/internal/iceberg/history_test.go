package iceberg

import (
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/internal/data/table"
)

func TestAsOfPinsTheSnapshotAndTheSchema(t *testing.T) {
	x := newTable(t)
	x.add(0, 1, x.dataFile("a", nil))
	x.commit(10)
	x.add(0, 2, x.dataFile("b", nil))
	x.commit(20)
	x.set(`{"current-schema-id": 1, "current-snapshot-id": 10, "schemas": [
		{"schema-id": 0, "fields": [{"id": 1, "name": "old", "type": "int"}]},
		{"schema-id": 1, "fields": [{"id": 1, "name": "new", "type": "long"}]}]}`)
	rollback := object{"snapshot-id": 10, "timestamp-ms": 30_000}
	x.meta["snapshot-log"] = append(x.meta["snapshot-log"].([]any), rollback)

	for _, c := range []struct {
		asOf            table.AsOf
		version, column string
		files           int
	}{
		{table.AsOf{}, "10/1", "new", 1},
		{table.AsOf{Version: "10/1"}, "10/1", "new", 1},
		{table.AsOf{Version: "10"}, "10", "old", 1},
		{table.AsOf{Version: "20/0"}, "20", "old", 2},
		{table.AsOf{Version: "-1"}, "-1", "new", 0},
		{table.AsOf{Time: time.UnixMilli(19_999)}, "10", "old", 1},
		{table.AsOf{Time: time.UnixMilli(20_000)}, "20", "old", 2},
		{table.AsOf{Time: time.UnixMilli(31_000)}, "10", "old", 1},
	} {
		got := x.mustRead(table.Request{AsOf: c.asOf})
		expect(t, []any{got.Version, got.Latest, got.Columns[0].Name, len(got.Files)}, []any{c.version, "10/1", c.column, c.files})
	}
	for words, asOf := range map[string]table.AsOf{
		"no snapshot 15, which may have expired; its latest is 10/1": {Version: "15"},
		"no snapshot 99999999999999999999":                           {Version: "99999999999999999999"},
		"no schema 2":                                                {Version: "10/2"},
		"its oldest is of 1970-01-01T00:00:10Z":                      {Time: time.UnixMilli(9_999)},
	} {
		_, err := x.read(table.Request{AsOf: asOf})
		expectRefusal(t, err, words)
	}
}

func TestATableWithoutASnapshot(t *testing.T) {
	got := newTable(t).mustRead(table.Request{})
	expect(t, []any{got.Version, got.Latest, len(got.Columns), len(got.Files)}, []any{"-1", "-1", 5, 0})
}

func TestTheEarliestFormOfVersionOne(t *testing.T) {
	x := newTable(t)
	manifest := x.add(1, 0, x.dataFile("a", "north"))["manifest_path"]
	x.set(`{"format-version": 1, "schemas": null, "current-snapshot-id": 5,
		"schema": {"fields": [{"id": 2, "name": "region", "type": "string"}]},
		"partition-specs": [{"spec-id": 1, "fields": [{"source-id": 2, "transform": "identity"}]}]}`)
	x.meta["snapshots"] = []any{object{"snapshot-id": 5, "manifests": []any{manifest}}}
	got := x.mustRead(table.Request{})
	expect(t, []string{got.Version, got.Files[0].Constants["region"].String()}, []string{"5/0", "north"})
}
