package parts

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/internal/fault"
)

func TestPartsGrowWithTheInput(t *testing.T) {
	for rows, want := range map[int64]int64{0: 256, 4096: 256, 100_000: 6250, 1_000_000: 32_000, 100_000_000: 320_000} {
		expectEqual(t, Size(rows), want)
	}
}

func TestRowsKeepTheirOrderWithinEachValue(t *testing.T) {
	p := onDisk(t)
	f := p.open()
	w := p.begin(f.Target, 3, rows("b,1", "a,2", "b,3"), "k")
	succeed(t, w.Write(p.ctx, rows("a,4", ",5", "b,6")))
	for _, number := range []int{3, 12} {
		files, err := w.End(p.ctx)
		succeed(t, err)
		succeed(t, f.Keep(Part{Number: number, Files: files}))
		succeed(t, w.Begin(p.ctx, Part{Number: 12, Rows: 1}))
		succeed(t, w.Write(p.ctx, rows("b,7")))
	}
	p.commit(f)
	expectEqual(t, p.files(), map[string]string{
		"_SUCCESS": "", "k=a/part-00003.xgbrun.parquet": "2;4;", "k=b/part-00003.xgbrun.parquet": "1;3;6;",
		"k=__HIVE_DEFAULT_PARTITION__/part-00003.xgbrun.parquet": "5;", "k=b/part-00012.xgbrun.parquet": "7;",
	})
}

func TestValuesAreSpelledAsHiveDoes(t *testing.T) {
	for _, c := range []struct {
		column   string
		dataType arrow.DataType
		json     string
		want     string
	}{
		{"k", arrow.BinaryTypes.String, `"../../etc"`, "k=..%2F..%2Fetc/"},
		{"k", arrow.BinaryTypes.String, `"a=b 100% \\ \u0000\n*+"`, "k=a%3Db 100%25 %5C %00%0A%2A%2B/"},
		{"k", arrow.BinaryTypes.String, `"Zürich"`, "k=Zürich/"},
		{"_a/b", arrow.PrimitiveTypes.Int64, `"-9007199254740993"`, "%5Fa%2Fb=-9007199254740993/"},
		{"..", arrow.FixedWidthTypes.Boolean, "true", "%2E.=true/"},
		{"k", arrow.FixedWidthTypes.Date32, `"2026-03-01"`, "k=2026-03-01/"},
		{"k", arrow.FixedWidthTypes.Timestamp_ms, `"2026-03-01T04:05:06.5Z"`, "k=2026-03-01 04%3A05%3A06.5/"},
		{"k", arrow.PrimitiveTypes.Int8, "null", "k=__HIVE_DEFAULT_PARTITION__/"},
		{"k", arrow.Null, "null", "k=__HIVE_DEFAULT_PARTITION__/"},
	} {
		values, _, err := array.FromJSON(memory.DefaultAllocator, c.dataType, strings.NewReader("["+c.json+"]"))
		succeed(t, err)
		field := arrow.Field{Name: c.column, Type: c.dataType}
		succeed(t, CheckKey(field))
		got, err := subfolderOf(array.NewRecordBatch(arrow.NewSchema([]arrow.Field{field}, nil), []arrow.Array{values}, 1), []int{0}, 0)
		succeed(t, err)
		expectEqual(t, got, c.want)
	}
	expectEqual(t, escape("a\xffb"), "a%FFb")
	expectError(t, CheckKey(arrow.Field{Name: "x", Type: arrow.PrimitiveTypes.Float64}), `column "x" has the type float64`)
}

func TestTooManyOrTooLongValuesAreRefused(t *testing.T) {
	p := onDisk(t)
	f := p.open()
	defer f.Close(p.ctx)
	w := p.begin(f.Target, 0, rows("a,1"), "k")
	err := w.Write(p.ctx, rows("a,1", strings.Repeat("/", 85)+",2"))
	expectError(t, err, "a folder name of 257 bytes")
	expectEqual(t, fault.From(err).Row, int64(2))

	var many, files []string
	for i := range maxValues {
		many = append(many, fmt.Sprint(i, ",1"))
		files = append(files, fmt.Sprintf("k=%d/%s", i, fileName(0)))
	}
	expectError(t, w.Write(p.ctx, rows(many...)), "more than 5000 folders")
	succeed(t, f.Keep(Part{Files: files}))
	expectError(t, f.Keep(Part{Number: 1, Files: []string{"k=a/" + fileName(1)}}), "more than 5000 folders")
}
