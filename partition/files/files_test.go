package files

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/partition"
)

func TestAnyRowsAndColumnsReadBack(t *testing.T) {
	eachEncoding(t, func(t *testing.T, encode encoding) {
		p := open(t, encode(sample(3, 0, 1, 4)))
		if rows := p.Info().Rows(); rows != 8 {
			t.Fatalf("it has %d rows", rows)
		}
		for _, columns := range [][]string{sampleColumns, {"note", "id"}, {"city"}, {"note", "tags", "note"}, {}} {
			for _, r := range [][2]int64{{0, 8}, {0, 1}, {1, 2}, {2, 5}, {3, 4}, {5, 8}, {4, 4}} {
				got, err := read(t, p, columns, r[0], r[1])
				if diff := cmp.Diff(sampleRows(columns, r[0], r[1]), got); err != nil || diff != "" {
					t.Errorf("rows %v of %q: %v (-want +got):\n%s", r, columns, err, diff)
				}
			}
		}
		_, err := read(t, p, []string{"town"}, 0, 1)
		expectError(t, err, p.Info().Name, `found 0 columns named "town"`)
	})
}

func TestARangeInsideALongRowGroup(t *testing.T) {
	ids := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(sampleSchema.Fields()[:1], nil))
	for id := range int64(70_000) {
		ids.Field(0).(*array.Int64Builder).Append(id)
	}
	p, columns := open(t, encodings["parquet"]([]arrow.RecordBatch{ids.NewRecordBatch()})), []string{"id"}
	for _, r := range [][2]int64{{65_530, 65_540}, {69_990, 70_000}} {
		got, err := read(t, p, columns, r[0], r[1])
		if diff := cmp.Diff(sampleRows(columns, r[0], r[1]), got); err != nil || diff != "" {
			t.Errorf("rows %v: %v (-want +got):\n%s", r, err, diff)
		}
	}
}

func TestIPCColumnsAreFoundBehindEveryLayout(t *testing.T) {
	number := arrow.Field{Name: "n", Type: arrow.PrimitiveTypes.Int32, Nullable: true}
	for _, c := range []struct {
		kind   arrow.DataType
		values string
	}{
		{arrow.Null, "[null,null]"},
		{arrow.FixedWidthTypes.Boolean, "[true,null]"},
		{arrow.BinaryTypes.LargeString, `["a","b"]`},
		{arrow.BinaryTypes.StringView, `["a","too long to be held inline"]`},
		{arrow.StructOf(number), `[{"n":1},null]`},
		{arrow.FixedSizeListOf(1, number.Type), "[[1],[2]]"},
		{arrow.ListViewOf(number.Type), "[[1],[]]"},
		{arrow.MapOf(arrow.BinaryTypes.String, number.Type), `[[{"key":"a","value":1}],[]]`},
		{arrow.RunEndEncodedOf(number.Type, number.Type), "[5,5]"},
		{arrow.SparseUnionOf([]arrow.Field{number}, []arrow.UnionTypeCode{0}), "[[0,1],[0,2]]"},
		{arrow.DenseUnionOf([]arrow.Field{number}, []arrow.UnionTypeCode{0}), "[[0,1],[0,2]]"},
	} {
		schema := arrow.NewSchema([]arrow.Field{{Name: "first", Type: c.kind, Nullable: true}, number}, nil)
		p := open(t, asIPCFile()([]arrow.RecordBatch{fromJSON(schema, c.values, "[8,9]")}))
		if got, err := read(t, p, []string{"n"}, 0, 2); err != nil || !slices.Equal(got, []string{"8", "9"}) {
			t.Errorf("behind a %v column, got %q, %v", c.kind, got, err)
		}
	}
}

func TestOnlyTheSharesBlocksAndColumnsAreRead(t *testing.T) {
	const rows = 5000
	batches := sample(rows, rows, rows, rows)
	for _, name := range []string{"parquet", "file", "stream"} {
		data := encodings[name](batches)
		m := &countingReader{ReaderAt: bytes.NewReader(data)}
		source := io.NewSectionReader(m, 0, int64(len(data)))
		d := must(must(detect(source, storage.Match{}))(source))
		if m.bytes > int64(len(data))/20 {
			t.Errorf("%s: opening read %d of %d bytes", name, m.bytes, len(data))
		}
		m.bytes = 0
		noPrefetch := func([]storage.Range) error { return nil }
		wanted := selection{columns: []int{0}, ranges: partition.Share{{Partition: 2, End: rows}}, prefetch: noPrefetch}
		err := d.decode(t.Context(), source, wanted, func(partition.Range, arrow.RecordBatch) error { return nil })
		// The ids of one block take 8 bytes a row, and looking for checksums reads a little more.
		if err != nil || m.bytes < 8*rows || m.bytes > 10*rows {
			t.Errorf("%s: %d ids took %d bytes: %v", name, rows, m.bytes, err)
		}
	}
}

func TestAFileThatChangesUnderTheJobIsAnError(t *testing.T) {
	eachEncoding(t, func(t *testing.T, encode encoding) {
		p := open(t, encode(sample(4, 4)))
		save(p.Info().Name, encode(sample(5, 3)))
		_, err := read(t, p, sampleColumns, 0, 8)
		expectError(t, err, p.Info().Name, "changed while the job ran")
	})
}

func TestReadingStopsWhenTheCallerDoes(t *testing.T) {
	eachEncoding(t, func(t *testing.T, encode encoding) {
		p := open(t, encode(sample(2, 2, 2)))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var outcomes []error
		for _, err := range p.Read(ctx, sampleColumns, 0, 6) {
			outcomes = append(outcomes, err)
			cancel()
		}
		if len(outcomes) != 2 || outcomes[0] != nil || !errors.Is(outcomes[1], context.Canceled) {
			t.Errorf("cancelling gave %v", outcomes)
		}
		for range p.Read(t.Context(), sampleColumns, 0, 6) {
			break // The runtime panics if more is yielded.
		}

		defer func() {
			if cause := recover(); cause != "the caller's own" {
				t.Errorf("the caller's panic became %v", cause)
			}
		}()
		for range p.Read(t.Context(), sampleColumns, 0, 6) {
			panic("the caller's own")
		}
	})
}

func TestWhatIsNotDataIsExplained(t *testing.T) {
	dir := t.TempDir()
	for content, want := range map[string]string{
		"":           "0 bytes",
		"a,b\n1,2\n": "neither Parquet nor Arrow IPC",
		"PARE....":   "encrypted",
		"FEA1....":   "Feather version 1",
		"PAR1":       "truncated",
		"ARROW1":     "truncated",
	} {
		path := save(filepath.Join(dir, "part.parquet"), []byte(content))
		_, err := Store{}.Open(t.Context(), []string{dir})
		expectError(t, err, path, want)
	}
	pipe := filepath.Join(dir, "pipe")
	check(unix.Mkfifo(pipe, 0o666))
	_, err := Store{}.Open(t.Context(), []string{pipe})
	expectError(t, err, pipe, "not a regular file")
}
