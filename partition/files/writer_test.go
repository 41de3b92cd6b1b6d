package files

import (
	"bytes"
	"encoding/csv"
	"io"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/go-cmp/cmp"
)

type unclosable struct{ bytes.Buffer }

func (*unclosable) Close() error { return io.ErrClosedPipe }

func TestWrittenTablesReadBack(t *testing.T) {
	for _, name := range []string{"out.parquet", "OUT.Arrow"} {
		for _, sizes := range [][]int64{{3, 0, 4}, {}} {
			var out unclosable
			writeAll(must(Store{}.NewWriter(&out, name, sampleSchema)), sample(sizes...))
			p := open(t, out.Bytes())
			got, err := read(t, p, sampleColumns, 0, 100)
			diff := cmp.Diff(sampleRows(sampleColumns, 0, 7*int64(len(sizes)/3)), got)
			if err != nil || diff != "" || p.Info().Schema.NumFields() != 4 {
				t.Errorf("%s: %v, %v (-want +got):\n%s", name, p.Info().Schema, err, diff)
			}
		}
	}
	_, err := Store{}.NewWriter(io.Discard, "out.xlsx", sampleSchema)
	expectError(t, err, "out.xlsx", ".parquet, .arrow or .csv")
}

func TestCSVKeepsFormulasAsTextAndNumbersAsNumbers(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "=name", Type: arrow.BinaryTypes.String}, sampleSchema.Field(2),
		{Name: "n", Type: arrow.PrimitiveTypes.Int64}, {Name: "score", Type: arrow.PrimitiveTypes.Float32},
	}, nil)
	var out bytes.Buffer
	writeAll(must(Store{}.NewWriter(&out, "out.csv", schema)), []arrow.RecordBatch{fromJSON(schema,
		`["=1+1", "+1", "\t=1", "a,\"b\"\nc"]`, `["@SUM(A1)", "-x", null, "a=b"]`, "[-1, null, 0, 1]", "[-0.1, 1e-7, null, 0.33333334]")})
	want := [][]string{
		{"'=name", "city", "n", "score"},
		{"'=1+1", "'@SUM(A1)", "-1", "-0.1"},
		{"'+1", "'-x", "", "1e-07"},
		{"'\t=1", "", "0", ""},
		{"a,\"b\"\nc", "a=b", "1", "0.33333334"},
	}
	if diff := cmp.Diff(want, must(csv.NewReader(&out).ReadAll())); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestCSVHasEveryDigitOfADecimal(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{{Name: "d", Type: &arrow.Decimal128Type{Precision: 38, Scale: 2}}}, nil)
	var out bytes.Buffer
	values := `["1.10", "-123456789012345678901234567890123456.70"]`
	writeAll(must(Store{}.NewWriter(&out, "out.csv", schema)), []arrow.RecordBatch{fromJSON(schema, values)})
	if got, want := out.String(), "d\n1.10\n-123456789012345678901234567890123456.70\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
