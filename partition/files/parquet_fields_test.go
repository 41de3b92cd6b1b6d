package files

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/partition"
)

// users has a struct whose fields are required, nested, lists and dictionaries, and a column that hides one of them.
func users() arrow.RecordBatch {
	id := func(n string) arrow.Metadata { return arrow.NewMetadata([]string{"PARQUET:field_id"}, []string{n}) }
	home := arrow.StructOf(
		arrow.Field{Name: "city", Type: sampleSchema.Field(2).Type, Nullable: true},
		arrow.Field{Name: "zip", Type: arrow.PrimitiveTypes.Int32, Metadata: id("9")},
	)
	user := arrow.StructOf(
		arrow.Field{Name: "age", Type: arrow.PrimitiveTypes.Int32},
		arrow.Field{Name: "home", Type: home, Metadata: id("8")},
		arrow.Field{Name: "v", Type: arrow.ListOf(arrow.PrimitiveTypes.Int32)},
		arrow.Field{Name: "paid", Type: arrow.FixedWidthTypes.Boolean},
		arrow.Field{Name: "hidden", Type: arrow.PrimitiveTypes.Int32},
	)
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "user", Type: user, Nullable: true, Metadata: id("7")}, {Name: "user.hidden", Type: arrow.BinaryTypes.String},
	}, nil)
	return fromJSON(schema, `[
		{"age": 1, "home": {"city": "Oslo", "zip": 10}, "v": [1, 2], "paid": true, "hidden": 0},
		null,
		{"age": 3, "home": {"city": null, "zip": 30}, "v": [], "paid": false, "hidden": 0}
	]`, `["a", "b", "c"]`)
}

func expectUsers(t *testing.T, p partition.Partition) {
	t.Helper()
	columns := []string{"user.home.zip", "user.hidden", "user.age", "user.v", "user.home.city", "user.paid", "user.home"}
	want := []string{
		`10 "a" 1 [1,2] "Oslo" true {"city":"Oslo","zip":10}`,
		`null "b" null null null null null`,
		`30 "c" 3 [] null false {"city":null,"zip":30}`,
	}
	for start := range 3 {
		got, err := read(t, p, columns, int64(start), 3)
		if diff := cmp.Diff(want[start:], got); err != nil || diff != "" {
			t.Errorf("from row %d: %v (-want +got):\n%s", start, err, diff)
		}
	}
	var features []string
	for _, c := range layout.Of(partition.Frame{p}).Columns {
		if !c.Passive {
			features = append(features, c.Name)
		}
	}
	want = []string{"user.age", "user.home.city", "user.home.zip", "user.v", "user.paid", "user.hidden"}
	if diff := cmp.Diff(want, features); diff != "" {
		t.Errorf("columns (-want +got):\n%s", diff)
	}
	if layout.WithFields(p) != p {
		t.Error("the fields were added a second time")
	}
}

func TestFieldsOfStructsAreColumns(t *testing.T) {
	eachEncoding(t, func(t *testing.T, encode encoding) { expectUsers(t, open(t, encode([]arrow.RecordBatch{users()}))) })
	t.Run("frame", func(t *testing.T) { expectUsers(t, layout.WithFields(partition.FromBatches("frame", users()))) })
}

func TestStructsKeepTheirFieldIDs(t *testing.T) {
	stored := open(t, encodings["parquet"]([]arrow.RecordBatch{users()})).Info().Schema
	schema := must(layout.DecodeSchema(must(layout.EncodeSchema(stored))))
	user := schema.Field(0)
	home := user.Type.(*arrow.StructType).Field(1)
	zip := home.Type.(*arrow.StructType).Field(1)
	var ids []string
	for _, field := range []arrow.Field{user, home, zip} {
		id, _ := field.Metadata.GetValue("PARQUET:field_id")
		ids = append(ids, id)
	}
	if !slices.Equal(ids, []string{"7", "8", "9"}) || !layout.Same(stored, schema) {
		t.Errorf("got the ids %q in %v", ids, schema)
	}
}

func TestAFieldOfParquetIsReadWithoutItsSiblings(t *testing.T) {
	user := arrow.StructOf(
		arrow.Field{Name: "bio", Type: arrow.BinaryTypes.String}, arrow.Field{Name: "age", Type: arrow.PrimitiveTypes.Int32},
	)
	schema := arrow.NewSchema([]arrow.Field{{Name: "user", Type: user, Nullable: true}}, nil)
	data := encodings["parquet"]([]arrow.RecordBatch{fromJSON(schema, `[{"age": 1, "bio": "`+strings.Repeat("x", 1<<20)+`"}]`)})
	counter := &countingReader{ReaderAt: bytes.NewReader(data)}
	source := io.NewSectionReader(counter, 0, int64(len(data)))
	d := must(openParquet(source))
	var fetched int64
	prefetch := func(ranges []storage.Range) error {
		for _, r := range ranges {
			fetched += r.To - r.From
		}
		return nil
	}
	wanted := selection{columns: d.info().Schema.FieldIndices("user.age"), ranges: partition.Share{{End: 1}}, prefetch: prefetch}
	err := d.decode(t.Context(), source, wanted, func(partition.Range, arrow.RecordBatch) error { return nil })
	if err != nil || fetched == 0 || fetched > 1<<10 || counter.bytes > 1<<16 {
		t.Errorf("%d bytes were fetched and %d read: %v", fetched, counter.bytes, err)
	}
	if text := d.info().TextBytes; text["user.bio"] < 1<<20 || text["user.age"] != 0 {
		t.Errorf("the sizes of the text are %v", text)
	}
}
