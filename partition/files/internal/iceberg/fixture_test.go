package iceberg

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/fault"
)

// These tests write tables by hand, from the specification. tests/test_iceberg.py has those that pyiceberg writes.

type object = map[string]any

// testTable is a table on a disk. Its columns are 1 id, 2 region, 3 at, 4 score and 6 user.age.
// Spec 0 is unpartitioned, 1 is by region, and 2 is by the day of at.
type testTable struct {
	t      *testing.T
	folder string
	meta   object
	// manifests has the rows of the next snapshot's manifest list.
	manifests []object
	written   int
}

const testMetadata = `{
	"format-version": 2, "current-schema-id": 0, "current-snapshot-id": -1, "properties": {}, "snapshots": [], "snapshot-log": [],
	"schemas": [{"schema-id": 0, "fields": [
		{"id": 1, "name": "id", "type": "long"}, {"id": 2, "name": "region", "type": "string"},
		{"id": 3, "name": "at", "type": "timestamp"}, {"id": 4, "name": "score", "type": "double"},
		{"id": 5, "name": "user", "type": {"type": "struct", "fields": [{"id": 6, "name": "age", "type": "int"}]}}]}],
	"partition-specs": [
		{"spec-id": 0, "fields": []},
		{"spec-id": 1, "fields": [{"field-id": 1000, "source-id": 2, "transform": "identity"}]},
		{"spec-id": 2, "fields": [{"field-id": 1001, "source-id": 3, "transform": "day"}]}]}`

// partitionFields has the Avro field of each spec.
var partitionFields = []string{
	``,
	`{"name": "p", "field-id": 1000, "type": ["null", "string"]}`,
	`{"name": "p", "field-id": 1001, "type": ["null", {"type": "int", "logicalType": "date"}]}`,
}

func newTable(t *testing.T) *testTable {
	x := &testTable{t: t, folder: filepath.Join(t.TempDir(), "table")}
	x.set(testMetadata)
	x.meta["location"] = "file:" + x.folder
	return x
}

// set replaces the keys of the metadata that a JSON object has.
func (x *testTable) set(text string) { must(x.t, json.Unmarshal([]byte(text), &x.meta)) }

// put writes a file of the table, and returns its location.
func (x *testTable) put(name string, data []byte) string {
	path := filepath.Join(x.folder, name)
	must(x.t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(x.t, os.WriteFile(path, data, 0o666))
	return "file://" + path
}

func (x *testTable) location(name string) string { return "file://" + x.folder + "/data/" + name }

// dataFile is a manifest's description of a file of ten rows. "status" and "sequence_number" go to the row around it.
func (x *testTable) dataFile(name string, partition any, more ...object) object {
	file := object{"file_path": x.location(name), "file_format": "PARQUET", "record_count": 10, "partition": object{"p": partition}}
	for _, fields := range more {
		maps.Copy(file, fields)
	}
	return file
}

func optional(name, avroType string) string {
	return fmt.Sprintf(`{"name": %q, "type": ["null", %s], "default": null}`, name, avroType)
}

func statistic(name, valueType string) string {
	return optional(name, fmt.Sprintf(`{"type": "array", "logicalType": "map", "items": {"type": "record", "name": "of_%s",
		"fields": [{"name": "key", "type": "int"}, {"name": "value", "type": %q}]}}`, name, valueType))
}

func record(name string, fields ...string) string {
	return fmt.Sprintf(`{"type": "record", "name": %q, "fields": [%s]}`, name, strings.Join(fields, ","))
}

func (x *testTable) putAvro(schema string, rows []object, notes map[string][]byte) string {
	parsed, err := avro.Parse(schema)
	must(x.t, err)
	var data bytes.Buffer
	writer, err := ocf.NewWriter(&data, parsed, ocf.WithSchema(schema), ocf.WithMetadata(notes))
	must(x.t, err)
	for _, row := range rows {
		must(x.t, writer.Encode(row))
	}
	must(x.t, writer.Close())
	x.written++
	return x.put(fmt.Sprintf("metadata/%d.avro", x.written), data.Bytes())
}

// add writes a manifest for the next snapshot, and returns its row of the manifest list.
func (x *testTable) add(spec int, sequence int64, files ...object) object {
	file := record("r2", `{"name": "content", "type": "int", "default": 0}`, `{"name": "file_path", "type": "string"}`,
		`{"name": "file_format", "type": "string"}`, `{"name": "partition", "type": `+record("r102", partitionFields[spec])+`}`,
		`{"name": "record_count", "type": "long"}`, statistic("column_sizes", "long"), statistic("value_counts", "long"),
		statistic("null_value_counts", "long"), statistic("nan_value_counts", "long"), statistic("lower_bounds", "bytes"),
		statistic("upper_bounds", "bytes"), optional("key_metadata", `"bytes"`), optional("referenced_data_file", `"string"`),
		optional("content_offset", `"long"`), optional("content_size_in_bytes", `"long"`))
	schema := record("manifest_entry", `{"name": "status", "type": "int"}`, optional("sequence_number", `"long"`),
		`{"name": "data_file", "type": `+file+`}`)
	var rows []object
	for _, f := range files {
		row := object{"status": 1, "sequence_number": f["sequence_number"], "data_file": f}
		if f["status"] != nil {
			row["status"] = f["status"]
		}
		rows = append(rows, row)
	}
	location := x.putAvro(schema, rows, map[string][]byte{"partition-spec-id": fmt.Append(nil, spec)})
	listed := object{"manifest_path": location, "partition_spec_id": spec, "sequence_number": sequence, "content": 0}
	if files[0]["content"] != nil {
		listed["content"] = 1
	}
	x.manifests = append(x.manifests, listed)
	return listed
}

// commit makes a snapshot of all manifests so far, at id seconds after 1970, and returns it.
func (x *testTable) commit(id int64) object {
	summary := record("r508", `{"name": "contains_null", "type": "boolean"}`, optional("contains_nan", `"boolean"`),
		optional("lower_bound", `"bytes"`), optional("upper_bound", `"bytes"`))
	schema := record("manifest_file", `{"name": "manifest_path", "type": "string"}`, `{"name": "partition_spec_id", "type": "int"}`,
		`{"name": "content", "type": "int"}`, `{"name": "sequence_number", "type": "long"}`, optional("added_files_count", `"int"`),
		optional("partitions", `{"type": "array", "items": `+summary+`}`), optional("key_metadata", `"bytes"`))
	made := object{"snapshot-id": id, "schema-id": x.meta["current-schema-id"], "manifest-list": x.putAvro(schema, x.manifests, nil)}
	x.meta["snapshots"] = append(x.meta["snapshots"].([]any), made)
	x.meta["snapshot-log"] = append(x.meta["snapshot-log"].([]any), object{"snapshot-id": id, "timestamp-ms": id * 1000})
	x.meta["current-snapshot-id"] = id
	return made
}

func (x *testTable) metadataText() []byte {
	text, err := json.Marshal(x.meta)
	must(x.t, err)
	return text
}

// read saves the metadata and reads the table, by its folder unless the request has a path.
func (x *testTable) read(request table.Request) (*table.Snapshot, error) {
	x.put("metadata/v1.metadata.json", x.metadataText())
	if request.Path == "" {
		request.Path = x.folder
	}
	return Read(x.t.Context(), request)
}

func (x *testTable) mustRead(request table.Request) *table.Snapshot {
	x.t.Helper()
	snapshot, err := x.read(request)
	must(x.t, err)
	return snapshot
}

func fileNames(snapshot *table.Snapshot) (names []string) {
	for _, file := range snapshot.Files {
		names = append(names, filepath.Base(file.Path))
	}
	slices.Sort(names)
	return names
}

// statistics makes a statistic of pairs of a field id and a value.
func statistics(pairs ...any) (rows []object) {
	for pair := range slices.Chunk(pairs, 2) {
		rows = append(rows, object{"key": pair[0], "value": pair[1]})
	}
	return rows
}

func littleEndian(number any) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, number)
	return data
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func expectRefusal(t *testing.T, err error, words string) {
	t.Helper()
	if !fault.IsInput(err) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an input error with %q", err, words)
	}
}
