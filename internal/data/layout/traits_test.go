package layout

import (
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
)

func TestTheIndexOfAPandasFrameIsPassive(t *testing.T) {
	var fields []arrow.Field
	for _, name := range []string{"a", "id", "__index_level_0__", "__null_dask_index__", "Unnamed: 0", "Unnamed: 1"} {
		fields = append(fields, arrow.Field{Name: name, Type: types["i64"]})
	}
	about := arrow.NewMetadata([]string{"pandas"}, []string{`{"index_columns": ["id", {"kind": "range", "name": "a"}]}`})
	var active []string
	for _, column := range OfSchema("p", arrow.NewSchema(fields, &about)).Columns {
		if !column.Passive {
			active = append(active, column.Name)
		}
	}
	if !slices.Equal(active, []string{"a", "Unnamed: 1"}) {
		t.Errorf("the columns that are not passive are %q", active)
	}
}

func layoutOfField(name string, field arrow.Field) Layout {
	return OfSchema(name, arrow.NewSchema([]arrow.Field{field}, nil))
}

func TestATypeGuessedFromTextYieldsToText(t *testing.T) {
	guessed := layoutOfField("p0", Traits{Loose: true}.Field("x", types["i64"]))
	text := Of(frame("x:text"))
	for _, l := range []Layout{guessed.Merge(text), text.Merge(guessed)} {
		if got := describe(l, "x"); got != "text, mixed true, dictionary false" {
			t.Errorf("got %s", got)
		}
	}
}

func TestSparseRowsHaveEveryNumberedFeature(t *testing.T) {
	narrow := layoutOfField("p0", Traits{Width: 2}.Field(SparseColumn, SparseType))
	wide := layoutOfField("p1", Traits{Width: 3}.Field(SparseColumn, SparseType))
	for name, want := range map[string]string{
		"f2":  "numbers, mixed false, dictionary false",
		"f30": "only nulls, mixed false, dictionary false",
		"f03": `p0: the feature column "f03" is missing; did you mean "f0"?`,
	} {
		if got := describe(narrow.Merge(wide), name); got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
	const want = "p0: only one of this file and p1 is LIBSVM; a set must be all one or the other"
	if got := describe(wide.Merge(Of(frame("f0:f64"))), "f0"); got != want {
		t.Errorf("got %s", got)
	}
}
