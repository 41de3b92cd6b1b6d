package keep

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/internal/data/layout"
)

var (
	int16s   = arrow.PrimitiveTypes.Int16
	int64s   = arrow.PrimitiveTypes.Int64
	float64s = arrow.PrimitiveTypes.Float64
	texts    = arrow.BinaryTypes.String
	seconds  = &arrow.TimestampType{Unit: arrow.Second}
	micros   = &arrow.TimestampType{Unit: arrow.Microsecond}
	nanos    = &arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "Asia/Tokyo"}
	pairs    = arrow.FixedSizeListOf(2, int16s)
)

func dictionaryOf(values arrow.DataType) arrow.DataType {
	return &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: values}
}

// columnOf returns a column that has each of the types in one file.
func columnOf(types ...arrow.DataType) layout.Column {
	var whole layout.Layout
	for i, kind := range types {
		schema := arrow.NewSchema([]arrow.Field{{Name: "x", Type: kind}}, nil)
		whole = whole.Merge(layout.OfSchema(fmt.Sprint("p", i), schema))
	}
	return whole.Columns[0]
}

func parse(t *testing.T, kind arrow.DataType, values string) arrow.Array {
	t.Helper()
	parsed, _, err := array.FromJSON(memory.DefaultAllocator, kind, strings.NewReader(values))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestAKeptColumnGetsOneType(t *testing.T) {
	zeros := columnOf(int64s)
	zeros.Traits = layout.Traits{Loose: true, Verbatim: true}
	for i, c := range []struct {
		column layout.Column
		want   arrow.DataType
	}{
		{columnOf(int16s, int16s), int16s},
		{columnOf(arrow.Null, dictionaryOf(int16s)), int16s},
		{columnOf(int16s, int64s, dictionaryOf(int64s)), int64s},
		{columnOf(int16s, arrow.PrimitiveTypes.Float32), float64s},
		{columnOf(dictionaryOf(texts), arrow.BinaryTypes.StringView), texts},
		{columnOf(seconds, micros), micros},
		{columnOf(arrow.FixedWidthTypes.Date32, seconds), micros},
		{columnOf(nanos, seconds), nanos},
		{columnOf(arrow.ListOf(texts)), arrow.ListOf(texts)},
		{columnOf(pairs), arrow.ListOf(int16s)},
		{zeros, texts},
	} {
		got, err := Type(c.column)
		if err != nil || !arrow.TypeEqual(got, c.want) {
			t.Errorf("case %d: got %v, %v; want %v", i, got, err, c.want)
		}
	}
	_, err := Type(columnOf(arrow.ListOf(texts), arrow.ListOf(int64s)))
	if err == nil || !strings.Contains(err.Error(), "and another in other files, so it cannot be kept") {
		t.Errorf("lists of two types gave %v", err)
	}
}

func TestConvertingKeepsValuesAndNulls(t *testing.T) {
	const words, times = `["a", null, "too long to be held inline"]`, `["2020-01-02T03:04:05", null, "1969-12-31T00:00:00"]`
	for _, c := range []struct {
		from, to arrow.DataType
		values   string
	}{
		{int16s, int64s, "[1, null, -3]"},
		{dictionaryOf(int64s), int64s, "[7, null, 7]"},
		{int16s, float64s, "[1, null, -3]"},
		{arrow.Null, texts, "[null, null, null]"},
		{arrow.BinaryTypes.StringView, texts, words},
		{arrow.BinaryTypes.LargeString, texts, words},
		{dictionaryOf(texts), texts, words},
		{seconds, micros, times},
		{arrow.ListOf(texts), arrow.ListOf(texts), `[["x", null], null, []]`},
		{pairs, arrow.ListOf(int16s), "[[1, 2], null, [3, null]]"},
	} {
		for start := range int64(3) {
			want := array.NewSlice(parse(t, c.to, c.values), start, 3)
			got, err := Convert(t.Context(), array.NewSlice(parse(t, c.from, c.values), start, 3), c.to)
			if err != nil || !array.Equal(got, want) {
				t.Errorf("%v from row %d: got %v, %v; want %v", c.from, start, got, err, want)
			}
		}
	}
}

func TestANullListTakesNoRoom(t *testing.T) {
	got, err := Convert(t.Context(), parse(t, pairs, "[null, [1, 2]]"), arrow.ListOf(int16s))
	if err != nil {
		t.Fatal(err)
	}
	if values := got.(*array.List).ListValues().String(); values != "[1 2]" {
		t.Errorf("the lists hold %s", values)
	}
}

func TestAValueThatWouldChangeIsAnError(t *testing.T) {
	got, err := Convert(t.Context(), parse(t, arrow.PrimitiveTypes.Uint64, "[9223372036854775808]"), int64s)
	if err == nil {
		t.Errorf("2 to the 63rd became %v", got)
	}
}

func TestConvertRefusesListsBeyondItsOffsets(t *testing.T) {
	const size = 1 << 30 // Elements of the null type take no memory.
	listsOf := func(rows int) arrow.Array {
		elements := []arrow.ArrayData{array.NewNull(rows * size).Data()}
		return array.MakeFromData(array.NewData(arrow.FixedSizeListOf(size, arrow.Null), rows, []*memory.Buffer{nil}, elements, 0, 0))
	}
	kept, err := Convert(t.Context(), listsOf(1), arrow.ListOf(arrow.Null))
	if err != nil {
		t.Fatal(err)
	}
	if from, end := kept.(*array.List).ValueOffsets(0); from != 0 || end != size {
		t.Errorf("one list runs from %d to %d", from, end)
	}
	_, err = Convert(t.Context(), listsOf(2), arrow.ListOf(arrow.Null))
	if err == nil || !strings.Contains(err.Error(), "more than 2147483647 elements") {
		t.Errorf("two lists: got %v", err)
	}
}

func TestConvertRefusesTextBeyondItsOffsets(t *testing.T) {
	entries := array.NewStringBuilder(memory.DefaultAllocator)
	entries.Append(strings.Repeat("x", 1<<20))
	indices := array.NewInt8Builder(memory.DefaultAllocator)
	indices.AppendValues(make([]int8, 1<<11), nil)
	encoding := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}
	_, err := Convert(t.Context(), array.NewDictionaryArray(encoding, indices.NewArray(), entries.NewArray()), arrow.BinaryTypes.String)
	if err == nil || !strings.Contains(err.Error(), "more than 2147483647 bytes") {
		t.Errorf("got %v", err)
	}
}
