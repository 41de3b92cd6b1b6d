package iceberg

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/fault"
)

type deletion struct {
	file     string
	position int64
}

// positionDeletes writes a delete file, and returns its description.
func (x *testTable) positionDeletes(name string, partition any, rows ...deletion) object {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "file_path", Type: arrow.BinaryTypes.String}, {Name: "pos", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
	}, nil)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for _, row := range rows {
		builder.Field(0).(*array.StringBuilder).Append(x.location(row.file))
		builder.Field(1).(*array.Int64Builder).Append(row.position)
	}
	var data bytes.Buffer
	smallPages := parquet.NewWriterProperties(parquet.WithDataPageSize(1000), parquet.WithDictionaryDefault(false))
	rowsAsTable := array.NewTableFromRecords(schema, []arrow.RecordBatch{builder.NewRecordBatch()})
	must(x.t, pqarrow.WriteTable(rowsAsTable, &data, 5000, smallPages, pqarrow.DefaultWriterProps()))
	x.put("data/"+name, data.Bytes())
	return x.dataFile(name, partition, object{"content": 1})
}

// vector writes a deletion vector, of the rows 1, 7 and 1<<32 + 2, and returns its description.
func (x *testTable) vector(name, dataFile string) object {
	body := slices.Concat([]byte{0xd1, 0xd3, 0x39, 0x64}, littleEndian(uint64(2)),
		littleEndian([]uint32{0, 12346, 1}), littleEndian([]uint16{0, 1, 16, 0, 1, 7}),
		littleEndian([]uint32{1, 12346, 1}), littleEndian([]uint16{0, 0, 16, 0, 2}))
	blob := append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
	blob = binary.BigEndian.AppendUint32(blob, crc32.ChecksumIEEE(body))
	x.put("data/"+name, append([]byte("PFA1"), blob...))
	return x.dataFile(name, nil, object{
		"content": 1, "file_format": "PUFFIN", "record_count": 3,
		"referenced_data_file": x.location(dataFile), "content_offset": 4, "content_size_in_bytes": len(blob),
	})
}

// deletedRows loads all at once the deletes of the files that have any.
func deletedRows(t *testing.T, snapshot *table.Snapshot) map[string][]uint64 {
	deleted := map[string][]uint64{}
	var mu sync.Mutex
	var loads sync.WaitGroup
	for _, file := range snapshot.Files {
		if file.Deletes == nil {
			continue
		}
		loads.Go(func() {
			bitmap, err := file.Deletes.Load(t.Context())
			if err != nil {
				t.Error(err)
				return
			}
			mu.Lock()
			defer mu.Unlock()
			deleted[filepath.Base(file.Path)] = bitmap.ToArray()
			bitmap.Clear() // The caller owns it.
		})
	}
	loads.Wait()
	return deleted
}

func TestPositionDeletesGoBySequenceAndPartition(t *testing.T) {
	x := newTable(t)
	x.add(1, 1, x.dataFile("older", "north"), x.dataFile("south", "south"), x.dataFile("unnamed", "north"), x.dataFile("null", nil))
	x.add(1, 2, x.dataFile("same", "north"))
	x.add(1, 3, x.dataFile("newer", "north"), x.dataFile("carried", "north", object{"status": 0, "sequence_number": 1}))
	x.add(0, 1, x.dataFile("unpartitioned", nil))
	var all []deletion
	for i, name := range []string{"older", "same", "carried", "newer", "south", "null", "unpartitioned"} {
		all = append(all, deletion{name, int64(i)})
	}
	removed := x.positionDeletes("removed", "north", deletion{"older", 8})
	removed["status"] = 2
	x.add(1, 2, x.positionDeletes("d1", "north", all...), x.positionDeletes("d2", "north", deletion{"older", 9}), removed)
	x.commit(1)
	expect(t, deletedRows(t, x.mustRead(table.Request{})), map[string][]uint64{"older": {0, 9}, "same": {1}, "carried": {2}, "unnamed": {}})
}

func TestOnlyFilesThatADeleteFileCanNameHaveDeletes(t *testing.T) {
	x := newTable(t)
	x.add(0, 1, x.dataFile("a", nil), x.dataFile("b", nil), x.dataFile("c", nil), x.dataFile("d", nil), x.dataFile("e", nil))
	ranged := x.positionDeletes("d1", nil, deletion{"b", 1}, deletion{"c", 2})
	ranged["lower_bounds"] = statistics(2147483546, []byte(x.location("b")))
	ranged["upper_bounds"] = statistics(2147483546, []byte(x.location("c")))
	x.add(0, 2, ranged)
	x.commit(1)
	before := x.mustRead(table.Request{})
	single := x.positionDeletes("d2", nil, deletion{"c", 3})
	single["referenced_data_file"] = x.location("c")
	x.add(0, 3, single)
	x.commit(2)
	after := x.mustRead(table.Request{})

	expect(t, deletedRows(t, after), map[string][]uint64{"b": {1}, "c": {2, 3}})
	isSame := func(i int) bool { return before.Files[i].Deletes.ID == after.Files[i].Deletes.ID }
	expect(t, []bool{isSame(1), isSame(2)}, []bool{true, false})
}

func TestADeleteFileIsReadOnceAndOnlyWhenNeeded(t *testing.T) {
	x := newTable(t)
	x.add(0, 1, x.dataFile("a", nil), x.dataFile("b", nil))
	want := map[string][]uint64{}
	var rows []deletion
	for i := range int64(12_000) {
		rows = append(rows, deletion{[]string{"a", "b"}[i/7000], 3 * i})
		want[rows[i].file] = append(want[rows[i].file], uint64(3*i))
	}
	x.add(0, 2, x.dataFile("d", nil, object{"content": 1}))
	x.commit(1)
	snapshot := x.mustRead(table.Request{})
	_, err := snapshot.Files[0].Deletes.Load(t.Context())
	expectRefusal(t, err, "needs this delete file, but it is not there")

	x.positionDeletes("d", nil, rows...)
	_, err = snapshot.Files[0].Deletes.Load(t.Context())
	must(t, err)
	must(t, os.Remove(x.folder+"/data/d"))
	for range 2 {
		if got := deletedRows(t, snapshot); !slices.Equal(got["a"], want["a"]) || !slices.Equal(got["b"], want["b"]) {
			t.Errorf("got %d and %d rows, or other ones than were deleted", len(got["a"]), len(got["b"]))
		}
	}
}

func TestAVectorReplacesPositionDeletes(t *testing.T) {
	x := newTable(t)
	x.add(0, 1, x.dataFile("a", nil), x.dataFile("b", nil))
	x.add(0, 2, x.positionDeletes("d", nil, deletion{"a", 4}, deletion{"b", 5}))
	x.add(0, 3, x.vector("v", "a"))
	x.commit(1)
	expect(t, deletedRows(t, x.mustRead(table.Request{})), map[string][]uint64{"a": {1, 7, 1<<32 + 2}, "b": {5}})
}

func TestEqualityDeletesThatApplyToNoFileAreNoObstacle(t *testing.T) {
	x := newTable(t)
	x.add(1, 1, x.dataFile("a", "south"))
	x.add(1, 2, x.dataFile("b", "north"))
	x.add(1, 2, x.dataFile("d1", "north", object{"content": 2}))
	x.add(0, 1, x.dataFile("d2", nil, object{"content": 2}))
	x.commit(1)
	got := x.mustRead(table.Request{})
	expect(t, fileNames(got), []string{"a", "b"})
	expect(t, deletedRows(t, got), map[string][]uint64{})
}

func TestDamagedDeleteFilesAreInputErrors(t *testing.T) {
	x := newTable(t)
	x.add(0, 1, x.dataFile("a", nil), x.dataFile("b", nil))
	x.add(0, 2, x.vector("v", "a"), x.positionDeletes("d", nil, deletion{"b", 5}))
	x.commit(1)
	x.mustRead(table.Request{})
	load := func(ctx context.Context, file int) error {
		snapshot, err := Read(ctx, table.Request{Path: x.folder})
		must(t, err)
		_, err = snapshot.Files[file].Deletes.Load(ctx)
		return err
	}
	for file, name := range []string{"v", "d"} {
		passed := 0
		damage(t, x.folder+"/data/"+name, func(truncated bool) {
			err := load(t.Context(), file)
			if (truncated || err != nil) && !fault.IsInput(err) {
				t.Fatalf("%s, truncated: %v: got %v, want an input error", name, truncated, err)
			}
			if err == nil {
				passed++
			}
		})
		if name == "v" { // Its checksum covers all but the four bytes before it.
			expect(t, passed, 4)
		}
	}
}
