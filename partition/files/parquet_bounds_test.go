package files

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/fault"
)

// The statistics of other libraries' files are checked against DuckDB in package filter.

func spellBounds(all []filter.Bounds) string {
	var groups []string
	for _, b := range all {
		var words []string
		if b.Min != nil || b.Max != nil {
			words = append(words, fmt.Sprintf("%s..%s", b.Min, b.Max))
		}
		for i, isSet := range []bool{b.NoNulls, b.OnlyNulls, b.NoNaN} {
			if isSet {
				words = append(words, []string{"no nulls", "only nulls", "no NaN"}[i])
			}
		}
		groups = append(groups, strings.Join(words, ", "))
	}
	return strings.Join(groups, "; ")
}

func TestBoundsOfRowGroups(t *testing.T) {
	file := open(t, asParquet()(sample(2, 1, 3)))
	bounds := must(file.(filter.Summarizer).Bounds(t.Context(), []string{"id", "city", "tags", "tags.list.element", "gone"}))
	if got := spellBounds(bounds["id"]); got != "0..1, no nulls; 2..2, no nulls; 3..5, no nulls" {
		t.Errorf("id has %s", got)
	}
	if got := spellBounds(bounds["city"]); got != "Lima..Oslo, no nulls; only nulls; Lima..Oslo" {
		t.Errorf("city has %s", got)
	}
	if len(bounds) != 2 {
		t.Errorf("a list or an unknown column has bounds: %v", bounds)
	}

	check(os.WriteFile(file.Info().Name, asParquet()(sample(6)), 0o666))
	_, err := file.(filter.Summarizer).Bounds(t.Context(), []string{"id"})
	if !fault.IsInput(err) || !strings.Contains(err.Error(), "changed") {
		t.Errorf("a changed file gave %v", err)
	}
}

func TestFilesWithoutStatisticsHaveNoBounds(t *testing.T) {
	for _, name := range []string{"parquet", "file", "stream"} {
		bounds := must(open(t, encodings[name](sample(3))).(filter.Summarizer).Bounds(t.Context(), []string{"city"}))
		if got := spellBounds(bounds["city"]); got != "" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

// boundsSample has one row group, whose statistics would differ in another sort order.
func boundsSample(createdBy string) *parquetDecoder {
	field := func(name string, t arrow.DataType) arrow.Field {
		return arrow.Field{Name: name, Type: t, Nullable: true}
	}
	integer, text := arrow.PrimitiveTypes.Int32, arrow.BinaryTypes.String
	schema := arrow.NewSchema([]arrow.Field{
		field("n", integer),
		field("unsigned", arrow.PrimitiveTypes.Uint32),
		field("x", arrow.PrimitiveTypes.Float64),
		field("price", &arrow.Decimal128Type{Precision: 20}),
		field("text", text),
		field("same", text),
		field("coded", &arrow.DictionaryType{IndexType: integer, ValueType: text}),
		field("a", arrow.StructOf(field("b", integer), field("c.d", integer))),
		field("a.b", integer),
	}, nil)
	batch := fromJSON(schema, `[-1,5]`, `[1,4000000000]`, `[1.5,2]`, `["-2","200"]`, `["a","é"]`, `["s","s"]`, `["p","q"]`,
		`[{"b":1,"c.d":2},null]`, `[7,8]`)
	data := asParquet(parquet.WithCreatedBy(createdBy))([]arrow.RecordBatch{batch})
	return must(openParquet(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))).(*parquetDecoder)
}

func TestStatisticsInDoubtGiveNoBounds(t *testing.T) {
	const recent, left = "parquet-mr version 1.13.1 (build x)", "left out"
	type edit func(meta *metadata.FileMetaData, leaf int)
	unordered := func(meta *metadata.FileMetaData, _ int) { meta.ColumnOrders = nil }
	unknownOrder := func(meta *metadata.FileMetaData, leaf int) { allocate(&meta.ColumnOrders[leaf]) }
	deprecated := func(meta *metadata.FileMetaData, leaf int) {
		s := meta.RowGroups[0].Columns[leaf].MetaData.Statistics
		s.Min, s.Max, s.MinValue, s.MaxValue = s.MinValue, s.MaxValue, nil, nil
	}
	cut := func(meta *metadata.FileMetaData, leaf int) {
		meta.RowGroups[0].Columns[leaf].MetaData.Statistics.IsMaxValueExact = new(false)
	}
	withMax := func(value string) edit {
		return func(meta *metadata.FileMetaData, leaf int) {
			meta.RowGroups[0].Columns[leaf].MetaData.Statistics.MaxValue = []byte(value)
		}
	}
	withCounts := func(nulls, nans *int64) edit {
		return func(meta *metadata.FileMetaData, leaf int) {
			s := meta.RowGroups[0].Columns[leaf].MetaData.Statistics
			s.NullCount, s.NanCount = nulls, nans
		}
	}

	for i, c := range []struct {
		writer, column string
		edit           edit
		want           string
	}{
		{recent, "unsigned", nil, "1..4000000000, no nulls"},
		{recent, "price", nil, "-2..200, no nulls"},
		{recent, "text", nil, "a..é, no nulls"},
		{recent, "a.c.d", nil, "2..2"},
		{recent, "a.b", nil, left},
		{recent, "a", nil, left},

		{recent, "n", deprecated, "-1..5, no nulls"},
		{recent, "same", deprecated, "s..s, no nulls"},
		{recent, "unsigned", deprecated, "no nulls"},
		{recent, "text", deprecated, "no nulls"},
		{recent, "price", deprecated, "no nulls"},
		{recent, "x", deprecated, "no nulls"},
		{recent, "text", unordered, "no nulls"},
		{recent, "text", unknownOrder, "no nulls"},

		{recent, "text", cut, "a..é\xff, no nulls"},
		{recent, "price", cut, "no nulls"},
		{recent, "text", withMax(""), "no nulls"},
		{recent, "n", withMax("\x01"), "no nulls"},
		{recent, "price", withMax("\x01"), "no nulls"},

		{recent, "x", withCounts(nil, nil), "1.5..2"},
		{recent, "x", withCounts(new(int64(-1)), new(int64(0))), "1.5..2, no NaN"},
		{recent, "x", withCounts(new(int64(2)), new(int64(1))), "1.5..2"}, // Polars has counted nulls more than once.

		{recent, "n", func(meta *metadata.FileMetaData, _ int) { meta.RowGroups[0].Columns = nil }, ""},
		{recent, "n", func(meta *metadata.FileMetaData, leaf int) { meta.RowGroups[0].Columns[leaf].MetaData = nil }, ""},
		{recent, "n", func(meta *metadata.FileMetaData, leaf int) { meta.RowGroups[0].Columns[leaf].MetaData.NumValues = 1 }, ""},

		{"Polars", "x", nil, left},
		{"Polars", "unsigned", nil, left},
		{"Polars", "price", nil, left},
		{"Polars", "n", nil, "-1..5, no nulls"},
		{"", "same", nil, left},
		{"parquet-mr", "same", nil, left},
		{"parquet-mr version 1.6.0 (build x)", "same", nil, left},
		{"parquet-cpp version 1.3.2", "x", nil, left},
		{"parquet-cpp version 1.5.1-SNAPSHOT", "price", nil, left},
		{"parquet-cpp-arrow version 10.0.1", "coded", nil, left},
		{"parquet-cpp-arrow version 10.0.1", "text", nil, "a..é, no nulls"},
		{"parquet-cpp-arrow version 11.0.0", "coded", nil, "p..q, no nulls"},
	} {
		d := boundsSample(c.writer)
		got := left
		if leaf, ok := d.summarizedLeaf(c.column); ok {
			if c.edit != nil {
				c.edit(d.meta, leaf)
			}
			got = spellBounds(d.leafBounds(leaf))
		}
		if got != c.want {
			t.Errorf("case %d, column %s: got %q, want %q", i, c.column, got, c.want)
		}
	}
}
