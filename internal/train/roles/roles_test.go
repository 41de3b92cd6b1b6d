package roles

import (
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/job"
)

func drop(names ...string) job.Job        { return job.Job{Drop: names} }
func categorical(names ...string) job.Job { return job.Job{Categorical: names} }

func TestWhichColumnsAreFeatures(t *testing.T) {
	for _, c := range []struct {
		job   job.Job
		files string
		// want has a star after each categorical feature.
		want string
	}{
		{job.Job{}, "a:float y:int n:int city:text day:date flag:bool none:null", "a n city* day flag none"},
		{job.Job{}, "a:intdict b:realdict y:int", "a* b"},
		{categorical("n", "x"), "n:int x:float y:int", "n* x*"},
		{job.Job{Weight: "w", BaseMargin: []string{"m"}, Group: "q"}, "a:float w:float m:float q:int y:int", "a"},
		{job.Job{SplitBy: "user"}, "a:float user:text y:int", "a"},
		{job.Job{}, "id:index __index_level_0__:int a:float y:int", "a"},
		{categorical("id"), "id:index a:float y:int", "id* a"},
		{job.Job{}, "v:list v_0:element v_1:element a:int y:int", "v_0 v_1 a"},
		{drop("v"), "v:list v_0:element v_1:element a:int y:int", "a"},
		{drop("v_0"), "v:list v_0:element v_1:element a:int y:int", "v_1 a"},
		{drop("odd"), "a:float odd:struct y:int", "a"},
		{drop("b"), "a:float y:int | a:float b:float y:int", "a"},
		{drop("b"), "a:float b:float y:int | a:float y:int", "a"},
		{drop("x"), "x:stray a:float y:int", "a"},
		{categorical("x"), "x:stray a:float y:int", "x* a"},
		{drop("qid"), "y:float qid:query features:sparse", "f0 f1"},
		{job.Job{Group: "qid"}, "y:float qid:query features:sparse", "f0 f1"},
		{drop("year"), "y:float features:sparse year:digits", "f0 f1"},
	} {
		var got []string
		for _, feature := range mustAssign(t, c.job, c.files).Features {
			name := feature.Name
			if feature.Categorical {
				name += "*"
			}
			got = append(got, name)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: the features are %q, want %s", c.files, got, c.want)
		}
	}
}

func TestColumnsThatCannotServeAreRefused(t *testing.T) {
	const table = "a:float city:text note:text y:int"
	const unknown = "p0: the --drop column "
	for _, c := range []struct {
		job         job.Job
		files, want string
	}{
		{drop("City"), table, unknown + `"City" is missing; did you mean "city"?`},
		{drop("ntoe"), table, unknown + `"ntoe" is missing; did you mean "note"?`},
		{job.Job{Labels: []string{"target"}}, table, `p0: the label column "target" is missing`},
		{job.Job{}, "a:digits why:digits", `p0: the label column "y" is missing`},
		{job.Job{Weight: "y"}, table, `column "y" is given twice: as the label and as the weight`},
		{job.Job{Group: "y"}, table, `column "y" is given twice: as the label and as the group`},
		{drop("y"), table, `column "y" is the label, so --drop and --categorical do not apply to it`},
		{job.Job{Weight: "city"}, table, `p0: weight "city" has the type utf8, but must hold numbers`},
		{job.Job{Labels: []string{"y", "city"}}, table, `p0: label "city" has the type utf8, but must hold numbers`},
		{job.Job{Group: "day"}, "a:float day:date y:int", `p0: group "day" has the type date32, but must hold integers or text`},
		{
			categorical("day"), "day:date y:int",
			`p0: column "day" holds dates or timestamps, but only text and whole numbers can be categories`,
		},
		{drop("a"), "a:float y:int", "p0: no column is left to be a feature"},
		{job.Job{}, "a:float y:int a:float", `p0: 2 columns are named "a"`},
		{job.Job{}, "a\x01:float y:int", `p0: a model cannot store the column name "a\x01"`},
		{job.Job{}, "odd:words y:int", `p0: column "odd" has the unsupported type list<`},
		{job.Job{}, "odd:struct y:int", `p0: column "odd" has the unsupported type struct<`},
		{job.Job{}, "odd:bytes y:int", `p0: column "odd" has the unsupported type binary; convert it, or leave it out with --drop`},
		{job.Job{}, "y:int | b:float y:int | b:float y:int", `p0: column "b" is missing, though p1 has it`},
		{job.Job{}, "b:float y:int | b:float y:int | y:int", `p2: column "b" is missing, though p0 has it`},
		{job.Job{}, "n:int y:int | n:text y:int", `p1: column "n" holds text (utf8), but integers (int64) in p0`},
		{job.Job{}, "x:stray y:int", `p0: it has a stray cell; or give --categorical "x" if it holds categories`},
		{job.Job{}, "a:float y:stray", `p0: it has a stray cell; or give --categorical "y" if it holds categories`},
		{job.Job{}, "y:float qid:query features:sparse", "p0: the rows have queries"},
		{job.Job{}, "y:float features:sparse year:digits", `p0: "year" cannot be a feature`},
		{categorical("f1"), "y:float features:sparse", `p0: "f1" cannot be a feature`},
	} {
		_, err := assign(c.job, c.files)
		expectVerdict(t, c.files, err, c.want)
	}
}

func TestDeclaredCategoriesAreTextOnlyWhereNumbersWouldLoseZeros(t *testing.T) {
	r := mustAssign(t, categorical("zip", "n"), "zip:zeros n:digits code:zeros city:text y:int")
	expectEqual(t, r.Texts(), map[string]bool{"zip": true, "city": true})
}

func TestLabelsOfTextAndOfBoolsAreToldApart(t *testing.T) {
	for kind, want := range map[string][]bool{"text": {true, false}, "bool": {false, true}, "int": {false, false}} {
		r := mustAssign(t, job.Job{}, "a:float y:"+kind)
		expectEqual(t, []bool{r.TextLabel(), r.BoolLabels()}, want)
	}
}

func TestFieldsFollowTheFeaturesInAFixedOrder(t *testing.T) {
	j := job.Job{Labels: []string{"z", "y"}, Weight: "w", BaseMargin: []string{"m"}}
	r := mustAssign(t, j, "m:float w:float y:float b:float z:float a:float")
	expectEqual(t, r.Columns(), []string{"b", "a", "z", "y", "w", "m"})
	expectEqual(t, r.Places(), map[cgo.Field][]int{cgo.Label: {2, 3}, cgo.Weight: {4}, cgo.BaseMargin: {5}})
}

func TestAnInitialModelKeepsItsFeatures(t *testing.T) {
	inherited := []cgo.Feature{{Name: "zip", Categorical: true, Categories: cgo.Categories{Text: []string{"01"}}}, {Name: "a"}}
	columns := layoutOf("a:float new:float zip:digits y:int")
	j := job.Job{Labels: []string{"y"}}
	r, err := Assign(j, columns, inherited)
	if err != nil {
		t.Fatal(err)
	}
	expectEqual(t, r.Features, inherited)
	expectEqual(t, r.Texts(), map[string]bool{"zip": true})

	j.Drop = []string{"a"}
	_, err = Assign(j, columns, inherited)
	expectVerdict(t, "dropping a", err, `column "a" is a feature of the initial model, and must stay one`)
}
