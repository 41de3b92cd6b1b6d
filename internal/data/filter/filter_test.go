package filter_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func fromJSON(t arrow.DataType, cells string) arrow.Array {
	values, _, err := array.FromJSON(memory.DefaultAllocator, t, strings.NewReader(cells))
	return must(values, err)
}

// fromBits makes an array without nulls from its stored values.
func fromBits[T arrow.FixedWidthType](t arrow.DataType, values ...T) arrow.Array {
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(values))}
	return array.MakeFromData(array.NewData(t, len(values), buffers, nil, 0, 0))
}

func dictionaryOf(indices, values arrow.Array) arrow.Array {
	return array.NewDictionaryArray(&arrow.DictionaryType{IndexType: indices.DataType(), ValueType: values.DataType()}, indices, values)
}

type named struct {
	name   string
	values arrow.Array
}

func batchOf(columns ...named) arrow.RecordBatch {
	var fields []arrow.Field
	var arrays []arrow.Array
	for _, c := range columns {
		fields = append(fields, arrow.Field{Name: c.name, Type: c.values.DataType(), Nullable: true})
		arrays = append(arrays, c.values)
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(arrays[0].Len()))
}

// selectRows evaluates a predicate as a worker does, on the columns that it asks for.
func selectRows(p *filter.Predicate, table arrow.RecordBatch) ([]bool, error) {
	condition, err := p.Bind(table.Schema())
	if err != nil {
		return nil, err
	}
	var fields []arrow.Field
	var arrays []arrow.Array
	for _, name := range condition.Columns() {
		at := table.Schema().FieldIndices(name)[0]
		fields = append(fields, table.Schema().Field(at))
		arrays = append(arrays, table.Column(at))
	}
	return condition.Evaluate(array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, table.NumRows()))
}

// resultsOf spells a predicate's result for each row as T, F or N.
func resultsOf(text string, table arrow.RecordBatch) (string, error) {
	results := []byte(strings.Repeat("N", int(table.NumRows())))
	for letter, form := range map[byte]string{'T': "%s", 'F': "NOT (%s\n)"} {
		p, err := filter.Parse(fmt.Sprintf(form, text))
		if err != nil {
			return "", err
		}
		selected, err := selectRows(p, table)
		if err != nil {
			return "", err
		}
		for i := range selected {
			if selected[i] && results[i] != 'N' {
				return "", fmt.Errorf("row %d is both true and false", i)
			}
			if selected[i] {
				results[i] = letter
			}
		}
	}
	return string(results), nil
}

var (
	primitive = arrow.PrimitiveTypes
	fixed     = arrow.FixedWidthTypes
	utf8Type  = arrow.BinaryTypes.String
)

func sampleTable() arrow.RecordBatch {
	runs := array.NewRunEndEncodedArray(fromJSON(primitive.Int32, `[1,3,4]`), fromJSON(utf8Type, `["a",null,"b"]`), 4, 0)
	union := arrow.DenseUnionOf([]arrow.Field{{Name: "a", Type: primitive.Int8, Nullable: true}}, []arrow.UnionTypeCode{0})
	return batchOf(
		named{"n", fromJSON(primitive.Int32, `[1,2,3,null]`)},
		named{"id", fromBits[int64](primitive.Int64, math.MinInt64, 1<<53, 1<<53+1, math.MaxInt64)},
		named{"u", fromBits[uint64](primitive.Uint64, 0, 1<<53, 1<<63, math.MaxUint64)},
		named{"half", fromBits[uint16](fixed.Float16, 0x2e66, 0x0001, 0x7c00, 0xfe00)}, // 0.1, 2^-24, infinity, NaN
		named{"f", fromBits(primitive.Float32, 0.1, 1<<24, math.MaxFloat32, float32(math.Inf(1)))},
		named{"x", fromBits(primitive.Float64, 0.1, math.Copysign(0, -1), math.Inf(-1), -math.NaN())},
		named{"d32", fromBits[int32](&arrow.Decimal32Type{Precision: 5, Scale: 1}, 1, 20, -5, 0)},
		named{"hundreds", fromBits[int64](&arrow.Decimal64Type{Precision: 5, Scale: -2}, 1, 2, -3, 0)},
		named{"d256", fromJSON(&arrow.Decimal256Type{Precision: 70, Scale: 2}, `["0.10","1e60","-1e60",null]`)},
		named{"ok", fromJSON(fixed.Boolean, `[true,false,null,true]`)},
		named{"s", fromJSON(utf8Type, `["it's","é_%","",null]`)},
		named{"view", fromJSON(arrow.BinaryTypes.StringView, `["a text of more than twelve bytes","Z",null,"a\\b"]`)},
		named{"dict", dictionaryOf(fromJSON(primitive.Uint64, `[2,1,null,0]`), fromJSON(utf8Type, `["a",null,"b"]`))},
		named{"empty", dictionaryOf(fromJSON(primitive.Int8, `[null,null,null,null]`), fromJSON(utf8Type, `[]`))},
		named{"date", fromBits[int32](fixed.Date32, 19723, 19724, -1, 2932896)}, // 2024-01-01 and 02, 1969-12-31, 9999-12-31
		named{"date64", fromBits[int64](fixed.Date64, 19723*86400e3, 0, -86400e3, 0)},
		named{"timestamp", fromBits[int64](fixed.Timestamp_ns, 19723*86400e9, 19723*86400e9+1, -1, math.MaxInt64)},
		named{"time", fromJSON(fixed.Time32s, `[0,34200,86399,null]`)},
		named{"wait", fromBits[int64](fixed.Duration_ms, 0, 36*3600e3, -1500, 1)},
		named{"nothing", array.NewNull(4)},
		named{"list", fromJSON(arrow.ListOf(primitive.Int8), `[[],null,[null],[1]]`)},
		named{"runs", runs},
		named{"union", fromJSON(union, `[[0,1],[0,null],[0,2],[0,null]]`)},
		named{"user.age", fromJSON(primitive.Uint8, `[17,18,255,null]`)},
		named{"a \"b` c", fromJSON(primitive.Int8, `[1,0,0,0]`)},
		named{"Größe", fromJSON(primitive.Int8, `[0,1,0,0]`)},
		named{"twin", fromJSON(primitive.Int8, `[1,1,0,0]`)},
		named{"TWIN", fromJSON(primitive.Int8, `[0,0,1,1]`)},
	)
}

var resultCases = [][2]string{
	{"n = 2", "FTFN"}, {"n == 2", "FTFN"}, {"n <> 2", "TFTN"}, {"n != 2", "TFTN"}, {"n<2", "TFFN"}, {"2 <= n", "FTTN"}, {"2 > n", "TFFN"},
	{"(n) >= (+2)", "FTTN"}, {"n>-1", "TTTN"}, {"n = 2.", "FTFN"}, {"n = .2E1", "FTFN"}, {"n = ' 2 '", "FTFN"}, {"n = NULL", "NNNN"},
	{"n > 2.5", "FFTN"}, {"n = 2.5", "FFFN"}, {"n <= '2.5'", "TTFN"}, {"n < 1e30", "TTTN"}, {"n > - 1e30", "TTTN"}, {"n < 'NaN'", "TTTN"},
	{"id = 9007199254740993", "FFTF"}, {"id = 9007199254740993e0", "FFTF"}, {"id <= -9223372036854775808", "TFFF"},
	{"id > -9223372036854775808.5", "TTTT"}, {"id >= 9223372036854775808", "FFFF"}, {"id > '-inf'", "TTTT"},
	{"u = 18446744073709551615", "FFFT"}, {"u > -1", "TTTT"}, {"u > id", "TFTT"}, {"u IN (-1, 9223372036854775808)", "FFTF"},
	{"f = 0.1", "TFFF"}, {"f = 1e-1", "FFFF"}, {"f = '1e-1'", "TFFF"}, {"f = 16777217", "FTFF"}, {"f > '1e39'", "FFFT"}, {"f = x", "FFFF"},
	{"half = 0.1", "TFFF"}, {"half > 0", "TTTT"}, {"half = 0.00000006", "FTFF"}, {"half > 70000", "FFTT"}, {"half = 'nan'", "FFFT"},
	{"x = 0", "FTFF"}, {"x > 'Infinity'", "FFFT"}, {"x = x", "TTTT"}, {"x IS NULL", "FFFF"}, {"x IN (0, 'NaN')", "FTFT"},
	{"d32 = 0.1", "TFFF"}, {"d32 > -0.45", "TTFT"}, {"d32 = n", "FTFN"}, {"d32 = x", "TFFF"}, {"f = d256", "TFFN"}, {"d32 = d256", "TFFN"},
	{"hundreds = 200", "FTFF"}, {"hundreds < 150", "TFTT"}, {"d256 = 1e60", "FTFN"}, {"d256 < 1e99", "TTTN"}, {"d256 > -1e99", "TTTN"},
	{"ok", "TFNT"}, {"not ok", "FTNF"}, {"ok = 'false'", "FTNF"}, {"ok = 1", "TFNT"}, {"ok IS TRUE", "TFFT"}, {"ok IS NOT FALSE", "TFTT"},
	{"TRUE", "TTTT"}, {"NULL", "NNNN"}, {"1 = 1.0", "TTTT"}, {"'10' < 9", "FFFF"}, {"'10' < '9'", "TTTT"}, {"NULL IS NULL", "TTTT"},
	{"ok OR n = 3", "TFTT"}, {"ok AND n = 2", "FFFN"}, {"n = 1 OR n = 2 AND FALSE", "TFFN"}, {"NOT n = 1 AND ok", "FFNN"},
	{"n > 1 IS NULL", "FFFT"}, {"NOT n IS NULL", "TTTF"}, {"n = 1 -- one\n OR /* two */ n = 2", "TTFN"},
	{"n IN (1, 3)", "TFTN"}, {"n IN (1, NULL)", "TNNN"}, {"n NOT IN (1, NULL)", "FNNN"}, {"n IN (NULL)", "NNNN"}, {"n IN (1.5)", "FFFN"},
	{"2 IN (n, twin)", "FTFN"}, {"n IN (d32, 3)", "FTTN"},
	{"n BETWEEN 2 AND 3 AND TRUE", "FTTN"}, {"n NOT BETWEEN 2 AND NULL", "TNNN"}, {"n BETWEEN 3 AND 1", "FFFN"},
	{"s = 'it''s'", "TFFN"}, {"s > 'z'", "FTFN"}, {"s LIKE '___'", "FTFN"}, {"s LIKE '%'", "TTTN"}, {"s NOT LIKE ''", "TTFN"},
	{"s LIKE '_!_!%' ESCAPE '!'", "FTFN"}, {"s LIKE 'IT%'", "FFFN"}, {"s LIKE NULL", "NNNN"}, {"'ab' LIKE 'a_'", "TTTT"},
	{`view LIKE 'a\b'`, "FFNT"}, {"view LIKE '%of%t_elve%'", "TFNF"}, {"view < s", "TTNN"},
	{"dict = 'b'", "TNNF"}, {"dict IS NULL", "FTTF"}, {"dict IN ('a')", "FNNT"}, {"empty = ''", "NNNN"},
	{"date = '2024-01-01'", "TFFF"}, {"date >= DATE '2024-1-2'", "FTFT"}, {"date < '2024-01-01 00:00:01'", "TFTF"},
	{"date = date64", "TFTF"},
	{"date = timestamp", "TFFF"}, {"date > timestamp", "FTFT"}, {"timestamp > date '2024-01-01'", "FTFT"},
	{"timestamp = TIMESTAMP '2024-01-01T01:30:00.000000001+01:30'", "FTFF"}, {"timestamp = '2023-12-31 19:00 -05'", "TFFF"},
	{"timestamp = timestamptz '2024-01-01 01:00+0100'", "TFFF"},
	{"timestamp < '9999-12-31 23:59:59Z'", "TTTT"}, {"timestamp >= '1969-12-31 23:59:59.999999999 UTC'", "TTTT"},
	{"time = TIME '09:30'", "FTFN"}, {"time > '23:59:58.5'", "FFTN"}, {"wait = '36:00:00'", "FTFF"}, {"wait = '-0:00:01.5'", "FFTF"},
	{"nothing = 1", "NNNN"}, {"nothing", "NNNN"}, {"nothing IS NULL", "TTTT"}, {"nothing < s", "NNNN"}, {"nothing LIKE 'a'", "NNNN"},
	{"list IS NULL", "FTFF"}, {"runs IS NULL", "FTTF"}, {"union IS NOT NULL", "TFTF"},
	{"user.age >= 18", "FTTN"}, {`"user"."age" >= 18`, "FTTN"}, {`"user.age" >= 18`, "FTTN"}, {"USER.`Age` >= 18", "FTTN"},
	{"\"a \"\"b` c\" = 1", "TFFF"}, {"`a \"b`` c` = 1", "TFFF"}, {"GRÖßE = 1", "FTFF"}, {"twin = 1", "TTFF"}, {"TWIN = 1", "FFTT"},
}

func TestResults(t *testing.T) {
	table := sampleTable()
	for _, c := range resultCases {
		for _, first := range []int64{0, 1, 4} { // A slice has an offset into its buffers.
			got, err := resultsOf(c[0], table.NewSlice(first, 4))
			if want := c[1][first:]; err != nil || got != want {
				t.Errorf("%s, from row %d: got %s, %v; want %s", c[0], first, got, err, want)
			}
		}
	}
}

func TestAndAndNotTrue(t *testing.T) {
	small, ok := must(filter.Parse("n < 3")), must(filter.Parse("ok"))
	for i, c := range []struct {
		p    *filter.Predicate
		want []bool
	}{
		{filter.And(small, ok), []bool{true, false, false, false}},
		{filter.And(nil, filter.NotTrue(ok)), []bool{false, true, true, false}},
		{filter.And(filter.NotTrue(small), nil), []bool{false, false, true, true}},
		{filter.And(nil, nil), []bool{true, true, true, true}},
		{filter.NotTrue(nil), []bool{false, false, false, false}},
	} {
		if got := must(selectRows(c.p, sampleTable())); !slices.Equal(got, c.want) {
			t.Errorf("case %d: got %v, want %v", i, got, c.want)
		}
	}
	_, err := filter.And(small, must(filter.Parse("ok OR gone"))).Bind(sampleTable().Schema())
	if !errors.Is(err, filter.ErrNoColumn) || !strings.HasPrefix(err.Error(), "at character 7, near `gone`") {
		t.Errorf("got %v", err)
	}
}

func TestColumnsAreListedOnceByTheirOwnNames(t *testing.T) {
	got := must(must(filter.Parse("S = 'a' OR N > 1 AND s IS NULL OR nothing = n")).Bind(sampleTable().Schema())).Columns()
	if want := []string{"s", "n", "nothing"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEvaluateGoesByTheTypesOfEachBatch(t *testing.T) {
	inNanos := batchOf(named{"t", fromBits[int64](fixed.Timestamp_ns, 1e6, 1e9)})
	inMicros := batchOf(named{"t", fromBits[int64](fixed.Timestamp_us, 1e6, 1e9)})
	condition := must(must(filter.Parse("T IN ('1970-01-01 00:00:01') AND t < '9999-01-01'")).Bind(inNanos.Schema()))
	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() {
			got := must(condition.Evaluate([]arrow.RecordBatch{inNanos, inMicros}[i%2]))
			if want := []bool{i%2 == 1, i%2 == 0}; !slices.Equal(got, want) {
				t.Errorf("batch %d: got %v, want %v", i%2, got, want)
			}
		})
	}
	all.Wait()
}

func TestADoubtfulColumnIsOnlyText(t *testing.T) {
	doubt := fault.File("a.csv", "zip", "the type is in doubt")
	schema := arrow.NewSchema([]arrow.Field{layout.Traits{Doubt: doubt}.Field("zip", utf8Type), {Name: "s", Type: utf8Type}}, nil)
	for _, text := range []string{"zip = '1'", "'1' <> zip", "zip NOT IN ('1', NULL)", "zip LIKE '1%'", "zip IS NOT NULL"} {
		if _, err := must(filter.Parse(text)).Bind(schema); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
	for _, text := range []string{"zip = 1", "zip > '1'", "zip IN ('1', 2)", "zip BETWEEN '1' AND '2'", "zip", "s = zip"} {
		if _, err := must(filter.Parse(text)).Bind(schema); err == nil || err.Error() != doubt.Error() || !fault.IsInput(err) {
			t.Errorf("%s: got %v, want the doubt", text, err)
		}
	}
}
