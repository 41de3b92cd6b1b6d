package delta

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/fault"
)

type object = map[string]any

// testTable is a log that a test writes by hand. It has no data files.
type testTable struct {
	*testing.T
	root string
}

func emptyTable(t *testing.T) testTable { return testTable{T: t, root: t.TempDir()} }

// newTable returns a table whose version 0 has these actions, after a plain protocol and schema.
func newTable(t *testing.T, actions ...object) testTable {
	d := emptyTable(t)
	d.commit(0, append(plainHead(), actions...)...)
	return d
}

func plainHead() []object { return []object{needs(1), describe(nil, nil, column("x", "long"))} }

func needs(version int, features ...string) object {
	return object{"protocol": object{"minReaderVersion": version, "readerFeatures": features}}
}

func describe(partitionBy []string, properties map[string]string, columns ...object) object {
	return object{"metaData": object{
		"schemaString": toJSON(structOf(columns...)), "partitionColumns": partitionBy, "configuration": properties,
	}}
}

func structOf(fields ...object) object { return object{"type": "struct", "fields": fields} }

// column takes the keys and values of its metadata by turns.
func column(name string, dataType any, metadata ...any) object {
	return object{"name": name, "type": dataType, "metadata": with(object{}, metadata)}
}

func mappedColumn(name string, dataType any, id int) object {
	return column(name, dataType, "delta.columnMapping.id", id, "delta.columnMapping.physicalName", fmt.Sprint("col-", id))
}

func add(path string, more ...any) object { return object{"add": with(object{"path": path}, more)} }

func remove(path string, more ...any) object {
	return object{"remove": with(object{"path": path}, more)}
}

func sidecarAt(path string) object { return object{"sidecar": object{"path": path}} }

func mappedBy(mode string) map[string]string {
	return map[string]string{"delta.columnMapping.mode": mode, "other": "x"}
}

func with(o object, keysAndValues []any) object {
	for pair := range slices.Chunk(keysAndValues, 2) {
		o[pair[0].(string)] = pair[1]
	}
	return o
}

func toJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func lines(actions ...object) []byte {
	var text []byte
	for _, a := range actions {
		text = append(text, toJSON(a)+"\n"...)
	}
	return text
}

func logName(version int, suffix string) string {
	return fmt.Sprintf("_delta_log/%020d.%s", version, suffix)
}

func (d testTable) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d testTable) write(name string, data []byte) {
	path := filepath.Join(d.root, name)
	d.must(os.MkdirAll(filepath.Dir(path), 0o755))
	d.must(os.WriteFile(path, data, 0o644))
}

func (d testTable) commit(version int, actions ...object) {
	d.write(logName(version, "json"), lines(actions...))
}

func (d testTable) dropCommit(version int) {
	d.must(os.Remove(filepath.Join(d.root, logName(version, "json"))))
}

// record returns a struct type, from names and types by turns.
func record(namesAndTypes ...any) *arrow.StructType {
	var fields []arrow.Field
	for pair := range slices.Chunk(namesAndTypes, 2) {
		fields = append(fields, arrow.Field{Name: pair[0].(string), Type: pair[1].(arrow.DataType), Nullable: true})
	}
	return arrow.StructOf(fields...)
}

// parquetOf returns a file of a checkpoint. Its pages and row groups are small, so that rows cross their ends.
// parsed has the names and types of the columns in stats_parsed.
func (d testTable) parquetOf(actions []object, parsed ...any) []byte {
	text, integer, long := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64
	vector := record("storageType", text, "pathOrInlineDv", text, "offset", integer, "sizeInBytes", integer, "cardinality", long)
	added := []any{"path", text, "partitionValues", arrow.MapOf(text, text), "deletionVector", vector, "stats", text}
	if parsed != nil {
		added = append(added, "stats_parsed", record("minValues", record(parsed...), "maxValues", record(parsed...)))
	}
	schema := arrow.NewSchema(record(
		"add", record(added...),
		"remove", record("path", text),
		"metaData", record("schemaString", text, "partitionColumns", arrow.ListOf(text), "configuration", arrow.MapOf(text, text)),
		"protocol", record("minReaderVersion", integer, "readerFeatures", arrow.ListOf(text)),
		"sidecar", record("path", text),
	).Fields(), nil)

	rows := make([]any, len(actions))
	for i, a := range actions {
		rows[i] = mapsAsLists(a)
	}
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(toJSON(rows)))
	d.must(err)
	var file bytes.Buffer
	properties := parquet.NewWriterProperties(
		parquet.WithDataPageSize(512), parquet.WithBatchSize(100), parquet.WithMaxRowGroupLength(1500))
	writer, err := pqarrow.NewFileWriter(schema, &file, properties, pqarrow.DefaultWriterProps())
	d.must(err)
	d.must(writer.Write(batch))
	d.must(writer.Close())
	return file.Bytes()
}

// mapsAsLists spells maps of strings as Arrow's JSON does.
func mapsAsLists(value any) any {
	switch v := value.(type) {
	case object:
		converted := object{}
		for key, inner := range v {
			converted[key] = mapsAsLists(inner)
		}
		return converted
	case map[string]string:
		pairs := []object{}
		for key, text := range v {
			pairs = append(pairs, object{"key": key, "value": text})
		}
		return pairs
	default:
		return value
	}
}

func (d testTable) read(asOf string) (*table.Snapshot, error) {
	parsed, err := table.ParseAsOf(asOf)
	d.must(err)
	return Read(d.Context(), table.Request{Path: d.root, AsOf: parsed})
}

func (d testTable) snapshot(asOf string) *table.Snapshot {
	d.Helper()
	snapshot, err := d.read(asOf)
	d.must(err)
	slices.SortFunc(snapshot.Files, func(a, b table.File) int { return strings.Compare(a.Path, b.Path) })
	return snapshot
}

func (d testTable) wantFiles(asOf string, want ...string) {
	d.Helper()
	var got []string
	for _, file := range d.snapshot(asOf).Files {
		got = append(got, strings.TrimPrefix(file.Path, d.root+"/"))
	}
	if !slices.Equal(got, want) {
		d.Errorf("as of %q, the files are %q, want %q", asOf, got, want)
	}
}

func (d testTable) wantRefusal(asOf, want string) {
	d.Helper()
	_, err := d.read(asOf)
	d.wantInputError(err, want)
}

func (d testTable) wantInputError(err error, want string) {
	d.Helper()
	if !fault.IsInput(err) || !strings.Contains(err.Error(), want) {
		d.Errorf("got the error %v, want an input error with %q", err, want)
	}
}

// bounds returns what Keep is told of a column, in a table of one file.
func (d testTable) bounds(name string) (got filter.Bounds) {
	d.Helper()
	_, err := Read(d.Context(), table.Request{Path: d.root, Keep: func(_ *arrow.Schema, bounds func(string) filter.Bounds) bool {
		got = bounds(name)
		return true
	}})
	d.must(err)
	return got
}
