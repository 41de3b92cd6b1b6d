package arrowv15_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	arrow15 "github.com/apache/arrow/go/v15/arrow"
	array15 "github.com/apache/arrow/go/v15/arrow/array"
	memory15 "github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/xgbrun/xgbrun/partition/arrowv15"
)

// record is a slice from the middle, so every array has an offset.
func record(t *testing.T, allocator memory15.Allocator) arrow15.Record {
	schema := arrow15.NewSchema([]arrow15.Field{
		{Name: "n", Type: arrow15.PrimitiveTypes.Float64, Nullable: true},
		{Name: "flag", Type: arrow15.FixedWidthTypes.Boolean},
		{Name: "text", Type: arrow15.BinaryTypes.LargeString, Nullable: true},
		{
			Name: "city", Nullable: true,
			Type: &arrow15.DictionaryType{IndexType: arrow15.PrimitiveTypes.Int8, ValueType: arrow15.BinaryTypes.String},
		},
		{Name: "list", Type: arrow15.ListOf(arrow15.PrimitiveTypes.Int32)},
		{Name: "day", Type: arrow15.FixedWidthTypes.Date32},
		{Name: "none", Type: arrow15.Null, Nullable: true},
	}, nil)
	whole, _, err := array15.RecordFromJSON(allocator, schema, strings.NewReader(`[
		{"n": 9, "flag": false, "text": "cut", "city": "Ayr", "list": [0], "day": "2020-01-01", "none": null},
		{"n": 1.5, "flag": true, "text": null, "city": "Ely", "list": [1, 2], "day": "2021-02-03", "none": null},
		{"n": null, "flag": false, "text": "two", "city": null, "list": [], "day": "2022-03-04", "none": null}]`))
	if err != nil {
		t.Fatal(err)
	}
	defer whole.Release()
	return whole.NewSlice(1, 3)
}

func check(t *testing.T, batch arrow.RecordBatch) {
	t.Helper()
	const want = `[{"city":"Ely","day":"2021-02-03","flag":true,"list":[1,2],"n":1.5,"none":null,"text":null},` +
		`{"city":null,"day":"2022-03-04","flag":false,"list":[],"n":null,"none":null,"text":"two"}]`
	if got, err := batch.MarshalJSON(); err != nil || strings.Join(strings.Fields(string(got)), "") != want {
		t.Errorf("got %s and %v", got, err)
	}
}

func TestABatchSharesAndRetainsTheBuffers(t *testing.T) {
	allocator := memory15.NewCheckedAllocator(memory15.DefaultAllocator)
	source := record(t, allocator)
	batch, err := arrowv15.Batch(source)
	if err != nil {
		t.Fatal(err)
	}
	if &batch.Column(0).Data().Buffers()[1].Bytes()[0] != &source.Column(0).Data().Buffers()[1].Bytes()[0] {
		t.Error("the values were copied")
	}
	size := allocator.CurrentAlloc()
	if source.Release(); allocator.CurrentAlloc() != size {
		t.Error("the batch does not hold on to its buffers")
	}
	check(t, batch)
	batch.Release()
	allocator.AssertSize(t, 0)
}

func TestAFrameOnlyBorrows(t *testing.T) {
	allocator := memory15.NewCheckedAllocator(memory15.DefaultAllocator)
	source := record(t, allocator)
	frame, err := arrowv15.FrameOf(source, source)
	if err != nil || len(frame) != 2 || frame[1].Info().Rows() != 2 {
		t.Fatal(frame, err)
	}
	for batch, err := range frame[1].Read(t.Context(), []string{"n", "flag", "text", "city", "list", "day", "none"}, 0, 2) {
		if err != nil {
			t.Fatal(err)
		}
		check(t, batch)
	}
	source.Release()
	allocator.AssertSize(t, 0)
}

func TestAReaderReleasesWhatItTook(t *testing.T) {
	allocator := memory15.NewCheckedAllocator(memory15.DefaultAllocator)
	rows := record(t, allocator)
	source, err := array15.NewRecordReader(rows.Schema(), []arrow15.Record{rows, rows})
	if rows.Release(); err != nil {
		t.Fatal(err)
	}
	reader, err := arrowv15.Reader(source)
	if source.Release(); err != nil || !reader.Next() || !reader.Next() {
		t.Fatal(err)
	}
	check(t, reader.RecordBatch())
	reader.Release()
	allocator.AssertSize(t, 0)
}
