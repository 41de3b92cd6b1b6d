package filter_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/scalar"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/partition/files"
)

// blockRows is the size of the row groups that testdata/oracle.py writes.
const blockRows = 5

// oracle is what testdata/oracle.py has made.
type oracle struct {
	folder string
	table  arrow.RecordBatch
	cases  []struct{ Text, Results string }
}

// runPython runs a script of testdata in one of the environments that make builds.
func runPython(t *testing.T, environment, script string, args ...string) {
	t.Helper()
	python := filepath.Join("../../../.tools", environment, "bin/python")
	output, err := exec.CommandContext(t.Context(), python, append([]string{"testdata/" + script}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s (make test installs its Python): %v\n%s", script, err, output)
	}
}

func TestGeneratedPredicates(t *testing.T) {
	count := 800
	if os.Getenv("XGBRUN_SOAK") == "1" {
		count = 30_000
	}
	o := oracle{folder: t.TempDir()}
	runPython(t, "iceberg", "oracle.py", o.folder, strconv.Itoa(count))
	runPython(t, "test", "rewrite.py", o.folder, "polars")
	runPython(t, "delta", "rewrite.py", o.folder, "deltalake")
	o.table = must(must(ipc.NewFileReader(bytes.NewReader(must(os.ReadFile(o.folder + "/table.arrow"))))).RecordBatchAt(0))
	if err := json.Unmarshal(must(os.ReadFile(o.folder+"/cases.json")), &o.cases); err != nil || len(o.cases) != count {
		t.Fatalf("got %d cases, %v", len(o.cases), err)
	}

	o.writeWithArrowGo(t)

	t.Run("AgreeWithDuckDB", o.checkResults)
	t.Run("AreDecidedRightlyFromAnyTrueBounds", func(t *testing.T) { o.checkVerdicts(t, o.looseBounds()) })
	for _, writer := range []string{"pyarrow", "pyarrow-int96", "duckdb", "polars", "deltalake", "arrow-go"} {
		t.Run("AreDecidedRightlyFromParquet/"+writer, func(t *testing.T) { o.checkVerdicts(t, o.parquetBounds(t, writer)) })
	}
}

// writeWithArrowGo writes the table as testdata/rewrite.py does with other libraries.
func (o oracle) writeWithArrowGo(t *testing.T) {
	var columns []named
	for i, column := range o.table.Columns() {
		if _, err := pqarrow.ToParquet(batchOf(named{"a", column}).Schema(), nil, pqarrow.DefaultWriterProps()); err == nil {
			columns = append(columns, named{o.table.ColumnName(i), column})
		}
	}
	batch := batchOf(columns...)
	table := array.NewTableFromRecords(batch.Schema(), []arrow.RecordBatch{batch})
	properties := parquet.NewWriterProperties(parquet.WithDataPageSize(1), parquet.WithBatchSize(2), parquet.WithDictionaryDefault(false))
	var file bytes.Buffer
	folder := filepath.Join(o.folder, "arrow-go")
	err := errors.Join(
		pqarrow.WriteTable(table, &file, blockRows, properties, pqarrow.DefaultWriterProps()),
		os.Mkdir(folder, 0o777),
		os.WriteFile(folder+"/all.parquet", file.Bytes(), 0o666),
	)
	if err != nil {
		t.Fatal(err)
	}
}

func (o oracle) checkResults(t *testing.T) {
	wrong := 0
	for _, c := range o.cases {
		got, err := resultsOf(c.Text, o.table)
		if got != c.Results {
			t.Errorf("%s: %v\n got %s\nwant %s", c.Text, err, got, c.Results)
			wrong++
		}
		if wrong == 20 {
			t.FailNow()
		}
	}
}

// checkVerdicts compares what Decide says of each block with DuckDB's results for its rows.
func (o oracle) checkVerdicts(t *testing.T, bounds map[string][]filter.Bounds) {
	verdicts := map[filter.Verdict]int{}
	blocks := int(o.table.NumRows()) / blockRows
	for _, c := range o.cases {
		p := must(filter.Parse(c.Text))
		for block := range blocks {
			verdict := p.Decide(o.table.Schema(), func(column string) filter.Bounds {
				if bounds[column] == nil {
					return filter.Bounds{}
				}
				return bounds[column][block]
			})
			results := c.Results[block*blockRows:][:blockRows]
			selected := strings.Count(results, "T")
			if verdict == filter.None && selected > 0 || verdict == filter.All && selected < blockRows {
				t.Fatalf("%s: block %d has the results %s, but the verdict %d", c.Text, block, results, verdict)
			}
			verdicts[verdict]++
		}
	}
	t.Logf("some: %d, none: %d, all: %d", verdicts[filter.Some], verdicts[filter.None], verdicts[filter.All])
	if least := len(o.cases) * blocks / 20; verdicts[filter.None] < least || verdicts[filter.All] < least {
		t.Error("the bounds decide too few blocks for this to be a test")
	}
}

// parquetBounds joins the bounds of all files that one writer made.
func (o oracle) parquetBounds(t *testing.T, writer string) map[string][]filter.Bounds {
	var names []string
	for _, field := range o.table.Schema().Fields() {
		names = append(names, field.Name)
	}
	all := map[string][]filter.Bounds{}
	for _, file := range must(files.Store{}.Open(t.Context(), []string{filepath.Join(o.folder, writer)})) {
		if blocks := file.Info().Blocks; slices.Min(blocks) != blockRows || slices.Max(blocks) != blockRows {
			t.Fatalf("%s has the row groups %v", file.Info().Name, blocks)
		}
		for name, bounds := range must(file.(filter.Summarizer).Bounds(t.Context(), names)) {
			all[name] = append(all[name], bounds...)
		}
	}
	hasRange := func(b filter.Bounds) bool { return b.Min != nil && b.Max != nil }
	for _, name := range []string{"i64", "s", "date", "ok", "u.age", "u.name"} {
		if !slices.ContainsFunc(all[name], hasRange) {
			t.Errorf("column %s has no bounds", name)
		}
	}
	return all
}

// looseBounds works out the bounds of each block with Arrow's scalars, and then forgets or widens some parts.
func (o oracle) looseBounds() map[string][]filter.Bounds {
	random := rand.New(rand.NewPCG(1, 2))
	all := map[string][]filter.Bounds{}
	for i, column := range o.table.Columns() {
		for start := 0; start < column.Len(); start += blockRows {
			b := filter.Bounds{NoNulls: true, OnlyNulls: true, NoNaN: true}
			var rows []int
			for row := start; row < start+blockRows; row++ {
				switch {
				case column.IsNull(row) || column.DataType().ID() == arrow.NULL:
					b.NoNulls = false
				case isNaN(column, row):
					b.OnlyNulls, b.NoNaN = false, false
				default:
					b.OnlyNulls = false
					rows = append(rows, row)
				}
			}
			if other := random.IntN(4 * column.Len()); other < column.Len() && column.IsValid(other) && !isNaN(column, other) {
				rows = append(rows, other)
			}
			if len(rows) > 0 && column.DataType().ID() != arrow.NULL {
				compare := func(a, b int) int { return compareCells(column, a, b) }
				b.Min = must(scalar.GetScalar(column, slices.MinFunc(rows, compare)))
				b.Max = must(scalar.GetScalar(column, slices.MaxFunc(rows, compare)))
			}
			forget(&b, random.IntN(12))
			all[o.table.ColumnName(i)] = append(all[o.table.ColumnName(i)], b)
		}
	}
	return all
}

func forget(b *filter.Bounds, part int) {
	switch part {
	case 0:
		b.Min = nil
	case 1:
		b.Max = nil
	case 2:
		b.NoNulls, b.OnlyNulls = false, false
	case 3:
		b.NoNaN = false
	}
}

func isNaN(column arrow.Array, row int) bool {
	if !arrow.IsFloating(column.DataType().ID()) {
		return false
	}
	return math.IsNaN(must(strconv.ParseFloat(column.ValueStr(row), 64)))
}

// compareCells orders two cells without the package under test.
func compareCells(column arrow.Array, i, j int) int {
	switch a := column.(type) {
	case *array.Decimal128:
		return a.Value(i).Cmp(a.Value(j))
	case *array.Decimal256:
		return a.Value(i).Cmp(a.Value(j))
	case *array.Float16:
		return cmp.Compare(a.Value(i).Float32(), a.Value(j).Float32())
	case *array.Boolean, *array.Dictionary, array.StringLike:
		return strings.Compare(a.ValueStr(i), a.ValueStr(j))
	}
	cell := func(row int) reflect.Value {
		return reflect.ValueOf(column).MethodByName("Value").Call([]reflect.Value{reflect.ValueOf(row)})[0]
	}
	switch a, b := cell(i), cell(j); {
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	default:
		return cmp.Compare(a.Float(), b.Float())
	}
}
