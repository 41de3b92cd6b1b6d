package roles

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

var (
	floats = arrow.PrimitiveTypes.Float64
	ints   = arrow.PrimitiveTypes.Int64
	texts  = arrow.BinaryTypes.String
)

// fields has the kinds of column that readers give.
var fields = map[string]arrow.Field{
	"null":     {Type: arrow.Null},
	"bool":     {Type: arrow.FixedWidthTypes.Boolean},
	"int":      {Type: ints},
	"float":    {Type: floats},
	"text":     {Type: texts},
	"date":     {Type: arrow.FixedWidthTypes.Date32},
	"words":    {Type: arrow.ListOf(texts)},
	"struct":   {Type: arrow.StructOf(arrow.Field{Name: "x", Type: ints})},
	"bytes":    {Type: arrow.BinaryTypes.Binary},
	"intdict":  {Type: &arrow.DictionaryType{IndexType: ints, ValueType: ints}},
	"realdict": {Type: &arrow.DictionaryType{IndexType: ints, ValueType: floats}},
	"index":    layout.Traits{Passive: true}.Field("", ints),
	// A list v, and one of its elements.
	"list":    layout.Traits{Passive: true}.Field("", arrow.ListOf(floats)),
	"element": layout.Traits{Parent: "v"}.Field("", floats),
	// A struct u and one of its fields, and a struct u.h inside it with one of its own.
	"whole": layout.Traits{Passive: true}.Field("", arrow.StructOf()),
	"field": layout.Traits{Structs: []string{"u"}}.Field("", floats),
	"inner": layout.Traits{Structs: []string{"u"}, Passive: true}.Field("", arrow.StructOf()),
	"deep":  layout.Traits{Structs: []string{"u", "u.h"}}.Field("", floats),
	// From CSV: digits, digits with zeros in front, and numbers with a stray word.
	"digits": layout.Traits{Loose: true}.Field("", ints),
	"zeros":  layout.Traits{Loose: true, Verbatim: true}.Field("", ints),
	"stray":  layout.Traits{Loose: true, Doubt: fault.File("p0", "", "it has a stray cell")}.Field("", texts),
	// From LIBSVM: two features, and queries.
	"sparse": layout.Traits{Width: 2}.Field("", layout.SparseType),
	"query":  layout.Traits{Doubt: fault.File("p0", "", "the rows have queries")}.Field("", ints),
}

// layoutOf takes the files p0, p1 and so on, with bars between them: "x:int y:text | x:float y:text".
func layoutOf(files string) layout.Layout {
	var whole layout.Layout
	for i, file := range strings.Split(files, "|") {
		var schema []arrow.Field
		for _, column := range strings.Fields(file) {
			name, kind, _ := strings.Cut(column, ":")
			field := fields[kind]
			field.Name = name
			schema = append(schema, field)
		}
		whole = whole.Merge(layout.OfSchema(fmt.Sprint("p", i), arrow.NewSchema(schema, nil)))
	}
	return whole
}

// assign takes y for the label, unless the job names others.
func assign(j job.Job, files string) (Roles, error) {
	if j.Labels == nil {
		j.Labels = []string{"y"}
	}
	return Assign(j, layoutOf(files), nil)
}

func mustAssign(t *testing.T, j job.Job, files string) Roles {
	t.Helper()
	r, err := assign(j, files)
	if err != nil {
		t.Fatalf("%s: %v", files, err)
	}
	return r
}

// expectVerdict checks that err is an input error that starts with want, or nil if want is empty.
func expectVerdict(t *testing.T, files string, err error, want string) {
	t.Helper()
	if want == "" && err == nil {
		return
	}
	if want == "" || !fault.IsInput(err) || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("%s:\n got %v\nwant %s", files, err, want)
	}
}

func expectEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
