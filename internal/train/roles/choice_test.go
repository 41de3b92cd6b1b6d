package roles

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// choose takes the entries of --features and of --drop, with spaces between them.
func choose(features, drop string) job.Job {
	return job.Job{Labels: []string{"y"}, Features: strings.Fields(features), Drop: strings.Fields(drop)}
}

const (
	plain  = "f1:float f2:float f3:float km/h:float id:index y:int"
	odd    = "a[1]:float a1:float a*:float @type:float b[:float y:int"
	nested = "u:whole u.a:field u.b:field u.h:inner u.h.a:deep u.h.z:deep u.x:float v:list v_0:element v_1:element y:int"
)

func TestFeaturesAndDropChooseColumns(t *testing.T) {
	for _, c := range []struct{ features, drop, files, want string }{
		{"f3 f1 f3", "", plain, "f1 f3"},
		{"*", "", plain, "f1 f2 f3 km/h"},
		{"", "f?", plain, "km/h"},
		{"", "*[1-2] y*", plain, "f3 km/h"},
		{"f[!2] km?h", "", plain, "f1 f3 km/h"},
		{"f*", "f3", plain, "f1 f2"},
		{"f3", "f*", plain, "f3"},
		{"f*", "*2", plain, "f1 f3"},
		{"id f1", "", plain, "f1 id"},
		{"a[1] a* @type b[", "", odd, "a[1] a* @type b["},
		{`a\[?] a[0-9]`, "", odd, "a[1] a1"},
		{"u", "", nested, "u.a u.b u.h.a u.h.z"},
		{"", "u", nested, "u.x v_0 v_1"},
		{"u.h v", "", nested, "u.h.a u.h.z v_0 v_1"},
		{"u.*", "u.h", nested, "u.a u.b u.x"},
		{"*.a v_1", "", nested, "u.a u.h.a v_1"},
		{"?", "", nested, "u.a u.b u.h.a u.h.z v_0 v_1"},
		{"u v", "u.h.z v_0", nested, "u.a u.b u.h.a v_1"},
		{"u.h.z", "u", nested, "u.h.z"},
		{"u", "*.a", nested, "u.b u.h.z"},
		{"u", "*", nested, "u.a u.b u.h.a u.h.z"},
		{"*.a v", "u", nested, "v_0 v_1"},
		{"u", "", "u.a:field u.b:field x:float y:int", "u.a u.b"},
		{"a", "", "a:float b:bytes c:int y:int | a:float c:text d:stray y:int", "a"},
		{"f1", "", "y:float qid:query features:sparse", "f1"},
	} {
		got := strings.Join(mustAssign(t, choose(c.features, c.drop), c.files).FeatureNames(), " ")
		if got != c.want {
			t.Errorf("--features %s --drop %s: got %s, want %s", c.features, c.drop, got, c.want)
		}
	}
}

func TestEntriesThatCannotBeMeantAreRefused(t *testing.T) {
	for _, c := range []struct{ features, drop, want string }{
		{"f1 g*", "", `p0: --features "g*" matches no column`},
		{"", "F*", `p0: --drop "F*" matches no column`},
		{"f1 km/hr", "", `p0: the --features column "km/hr" is missing; did you mean "km/h"?`},
		{"f[1", "", `p0: --features "f[1" is neither a column nor a well-formed glob`},
		{"", "@names.txt", `p0: --drop "@names.txt" is neither a column nor a file of names: there is no file "names.txt"`},
		{"f1 y", "", `column "y" is the label, so it cannot be among the --features`},
		{"f1 y*", "", `p0: --features "y*" matches only columns such as "y"`},
		{"f1 i*", "", `p0: --features "i*" matches only columns such as "id"`},
		{"f1 f2", "f2", `column "f2" is given to both --features and --drop`},
		{"f*", "*", "p0: no column is left to be a feature"},
	} {
		_, err := assign(choose(c.features, c.drop), plain)
		expectVerdict(t, c.features+" - "+c.drop, err, c.want)
		if err != nil && strings.Contains(err.Error(), "\n") {
			t.Errorf("one mistake gave several problems: %v", err)
		}
	}
}

func TestCategoricalAppliesToAllPartsThatAreChosen(t *testing.T) {
	j := choose("u.a u.h.z v_0", "")
	j.Categorical = []string{"u.h", "u.b"}
	expectEqual(t, mustAssign(t, j, nested).Features, []cgo.Feature{{Name: "u.a"}, {Name: "u.h.z", Categorical: true}, {Name: "v_0"}})
}

func TestTheChoiceMustFitAnInitialModel(t *testing.T) {
	for _, c := range []struct{ features, drop, want string }{
		{"f1 id", "", ""},
		{"f* i*", "f[23]", ""},
		{"f1", "", `column "id" is a feature of the initial model, and must stay one`},
		{"", "f*", `column "f1" is a feature of the initial model, and must stay one`},
		{"f1 f2 id", "", `column "f2" is among the --features, but the initial model lacks it`},
	} {
		_, err := Assign(choose(c.features, c.drop), layoutOf(plain), []cgo.Feature{{Name: "id"}, {Name: "f1"}})
		expectVerdict(t, c.features+" - "+c.drop, err, c.want)
	}
}

// A search of all entries for each column would take hours here.
func TestOnlyFeaturesCountTowardsTheLimitHoweverTheyAreChosen(t *testing.T) {
	l := layoutOf("y:int")
	var names, globs []string
	for i := range layout.MaxColumns + 2 {
		l.Columns = append(l.Columns, layout.Column{Name: fmt.Sprintf("c%d.%d", i, i), Kind: layout.Real})
		names = append(names, fmt.Sprintf("c%d.%d", i, i))
		globs = append(globs, fmt.Sprintf([]string{"c%d.*", "*.%d"}[i%2], i))
	}
	_, err := Assign(choose("", ""), l, nil)
	expectVerdict(t, "a wide set", err, "p0: it has 100002 features; the limit is 100000")
	r, err := Assign(job.Job{Labels: []string{"y"}, Features: names[2:], Drop: globs}, l, nil)
	if err != nil || len(r.Features) != layout.MaxColumns {
		t.Errorf("got %d features and %v", len(r.Features), err)
	}
}

func TestListsAreUnusedUnlessAnEntryMayMeanTheirElements(t *testing.T) {
	list := arrow.ListOf(floats)
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "a", Type: floats}, {Name: "v", Type: list}, {Name: "u", Type: arrow.StructOf(arrow.Field{Name: "w", Type: list})},
	}, nil)
	frame := partition.FrameOf(array.NewRecordBuilder(memory.DefaultAllocator, schema).NewRecordBatch())
	for _, c := range []struct{ features, drop, label, want string }{
		{"", "", "y", ""},
		{"a", "", "y", "v u.w"},
		{"a* *_id", "", "y", "v u.w"},
		{"", "u", "y", "u.w"},
		{"", "v*", "y", "v"},
		{"v", "", "y", "u.w"},
		{"a", "", "u.w_1", "v"},
		{"a", "v_0", "y", "u.w"},
		{"v_1?", "", "y", "u.w"},
		{"*_0", "", "y", ""},
	} {
		j := choose(c.features, c.drop)
		j.Labels = []string{c.label}
		if got := strings.Join(ChoiceOf(j).UnusedLists(frame), " "); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
