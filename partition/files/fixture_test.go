package files

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

// check is for the set-up of a test, where nothing is meant to fail.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

var (
	sampleSchema = arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64},
		{Name: "tags", Type: arrow.ListOf(arrow.PrimitiveTypes.Int32), Nullable: true},
		{
			Name: "city", Nullable: true,
			Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String},
		},
		{Name: "note", Type: arrow.BinaryTypes.String, Nullable: true},
	}, nil)
	sampleColumns = []string{"id", "tags", "city", "note"}
)

// sampleCell gives the JSON of each value of the sample table.
func sampleCell(column string, row int64) string {
	switch column {
	case "id":
		return fmt.Sprint(row)
	case "tags":
		return fmt.Sprintf("[%d,7]", row)
	case "city":
		return []string{`"Oslo"`, `"Lima"`, "null"}[row%3]
	}
	return fmt.Sprintf(`"note %d"`, row)
}

func sampleRows(columns []string, start, end int64) (rows []string) {
	for row := start; row < end; row++ {
		var cells []string
		for _, column := range columns {
			cells = append(cells, sampleCell(column, row))
		}
		rows = append(rows, strings.Join(cells, " "))
	}
	return rows
}

func fromJSON(schema *arrow.Schema, columns ...string) arrow.RecordBatch {
	arrays := make([]arrow.Array, len(columns))
	for i, text := range columns {
		var err error
		arrays[i], _, err = array.FromJSON(memory.DefaultAllocator, schema.Field(i).Type, strings.NewReader(text))
		check(err)
	}
	return array.NewRecordBatch(schema, arrays, -1)
}

// sample returns the first rows of the sample table, in blocks of the given sizes.
func sample(sizes ...int64) (batches []arrow.RecordBatch) {
	rows := partition.Info{Blocks: sizes}.Rows()
	var columns []string
	for _, name := range sampleColumns {
		columns = append(columns, "["+strings.Join(sampleRows([]string{name}, 0, rows), ",")+"]")
	}
	whole, start := fromJSON(sampleSchema, columns...), int64(0)
	for _, size := range sizes {
		batches, start = append(batches, whole.NewSlice(start, start+size)), start+size
	}
	return batches
}

// An encoding writes each batch as a block, with Arrow's own writers.
type encoding func([]arrow.RecordBatch) []byte

func writeAll(w partition.Writer, batches []arrow.RecordBatch) {
	for _, batch := range batches {
		check(w.Write(batch))
	}
	check(w.Close())
}

func asParquet(options ...parquet.WriterProperty) encoding {
	return func(batches []arrow.RecordBatch) []byte {
		var out bytes.Buffer
		writeAll(must(pqarrow.NewFileWriter(batches[0].Schema(), &out, parquet.NewWriterProperties(options...),
			pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema()))), batches)
		return out.Bytes()
	}
}

func asIPCFile(options ...ipc.Option) encoding {
	return func(batches []arrow.RecordBatch) []byte {
		var out bytes.Buffer
		writeAll(must(ipc.NewFileWriter(&out, append(options, ipc.WithSchema(batches[0].Schema()))...)), batches)
		return out.Bytes()
	}
}

func asIPCStream(options ...ipc.Option) encoding {
	return func(batches []arrow.RecordBatch) []byte {
		var out bytes.Buffer
		writeAll(ipc.NewWriter(&out, append(options, ipc.WithSchema(batches[0].Schema()))...), batches)
		return out.Bytes()
	}
}

var encodings = map[string]encoding{
	"parquet":        asParquet(parquet.WithDictionaryDefault(false), parquet.WithStats(false)),
	"parquet-snappy": asParquet(parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDataPageVersion(parquet.DataPageV2)),
	"file":           asIPCFile(),
	"file-lz4":       asIPCFile(ipc.WithLZ4()),
	"stream":         asIPCStream(),
	"stream-zstd":    asIPCStream(ipc.WithZstd()),
}

func eachEncoding(t *testing.T, test func(t *testing.T, encode encoding)) {
	for name, encode := range encodings {
		t.Run(name, func(t *testing.T) { test(t, encode) })
	}
}

func save(path string, data []byte) string {
	check(os.MkdirAll(filepath.Dir(path), 0o777))
	check(os.WriteFile(path, data, 0o666))
	return path
}

func open(t *testing.T, data []byte) partition.Partition {
	t.Helper()
	frame, err := Store{}.Open(t.Context(), []string{save(filepath.Join(t.TempDir(), "part.data"), data)})
	if err != nil {
		t.Fatal(err)
	}
	return frame[0]
}

// read gives each row as the JSON of its values.
func read(t *testing.T, p partition.Partition, columns []string, start, end int64) (rows []string, err error) {
	for batch, err := range p.Read(t.Context(), columns, start, end) {
		if err != nil {
			return rows, err
		}
		for i := range int(batch.NumRows()) {
			var cells []string
			for _, column := range batch.Columns() {
				one := array.NewSlice(column, int64(i), int64(i+1))
				cells = append(cells, valueText(one))
			}
			rows = append(rows, strings.Join(cells, " "))
		}
	}
	return rows, nil
}

func valueText(one arrow.Array) string {
	text, err := one.MarshalJSON()
	if err != nil {
		return err.Error()
	}
	list := strings.TrimSpace(strings.ReplaceAll(string(text), "\n", ""))
	return list[1 : len(list)-1]
}

// blames reports whether err is bad input in the given file.
func blames(err error, path string) bool {
	input, ok := errors.AsType[*job.Error](err)
	return ok && input.Kind == job.ErrorInput && input.File == path
}

func expectError(t *testing.T, err error, path, text string) {
	t.Helper()
	if !blames(err, path) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an input error about %s that says %q", err, path, text)
	}
}
