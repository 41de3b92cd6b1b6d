package modelspec_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/job"
)

type counts = map[float32]int64

func numbered(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint("name ", i)
	}
	return names
}

func TestCategoriesAreTheSortedUnionOfAllWorkers(t *testing.T) {
	for _, c := range []struct {
		shares []share
		want   []cgo.Categories
	}{
		{
			[]share{
				{codes: []int64{7, -5}, cities: []string{"Oslo", "Bern"}},
				{},
				{codes: []int64{3, 7}, cities: []string{"Lima", "Oslo"}},
			},
			[]cgo.Categories{{Ints: []int64{-5, 3, 7}}, {Text: []string{"Bern", "Lima", "Oslo"}}},
		},
		// A column of only nulls still needs a category.
		{[]share{{}, {}}, []cgo.Categories{{Ints: []int64{0}}, {Text: []string{""}}}},
	} {
		r := setup{Job: job.Job{Categorical: []string{"n"}}}.make(t)
		succeed(t, r.agree(10, c.shares...))
		got := []cgo.Categories{r.Roles.Features[2].Categories, r.Roles.Features[3].Categories}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func TestTheClassesSettleTheObjective(t *testing.T) {
	two := []share{{classes: []string{"yes"}}, {classes: []string{"no"}}}
	three := []share{{classes: []string{"mid", "low"}}, {classes: []string{"high", "low"}}}
	for _, c := range []struct {
		label               string
		params              job.Params
		shares              []share
		objective, numClass string
		classes             []string
	}{
		{"word", nil, two, "binary:logistic", "", []string{"no", "yes"}},
		{"word", job.Params{"num_class": 2}, two, "multi:softprob", "2", []string{"no", "yes"}},
		{"word", nil, three, "multi:softprob", "3", []string{"high", "low", "mid"}},
		{"word", job.Params{"eval_metric": "mlogloss"}, three, "multi:softprob", "3", []string{"high", "low", "mid"}},
		{"y", job.Params{"objective": "multi:softmax"}, []share{{labels: counts{4: 1}}, {labels: counts{1: 1}}}, "multi:softmax", "5", nil},
		{"y", job.Params{"objective": "multi:softmax"}, []share{{labels: counts{0: 1}}}, "multi:softmax", "2", nil},
	} {
		r := setup{Job: job.Job{Labels: []string{c.label}, Params: c.params}}.make(t)
		succeed(t, r.agree(10, c.shares...))
		if r.Params.Objective() != c.objective || r.Params.ByName["num_class"] != c.numClass || !slices.Equal(r.Classes, c.classes) {
			t.Errorf("got %v with the classes %q, want %+v", r.Params.ByName, r.Classes, c)
		}
	}
}

func TestRowsThatDoNotSuitTheJobAreRefused(t *testing.T) {
	word := []string{"word"}
	for _, c := range []struct {
		job   job.Job
		found share
		want  string
	}{
		{
			job.Job{Labels: word, Params: job.Params{"objective": "binary:logistic"}}, share{classes: numbered(4)},
			`label "word" has 4 classes, but binary:logistic takes 2`,
		},
		{job.Job{Labels: word, Params: job.Params{"num_class": 3}}, share{classes: numbered(4)}, "has 4 classes, but num_class is 3"},
		{job.Job{Labels: word, Params: job.Params{"eval_metric": "logloss"}}, share{classes: numbered(4)}, "libxgboost refuses"},
		{job.Job{Labels: word}, share{classes: numbered(1)}, `label "word" is "name 0" in every row`},
		{job.Job{Labels: word}, share{classes: numbered(10_001)}, "has more than 10000 distinct values"},
		{job.Job{}, share{cities: numbered(100_001)}, `feature "city" has more than 100000 distinct values`},
		{job.Job{Weight: "w"}, share{weight: 0}, `weight "w" is 0 in every training row`},
	} {
		r := setup{Job: c.job}.make(t)
		expectRefusal(t, r.agree(1e6, c.found), c.want)
	}
}

func TestOneWorkerWithWeightIsEnough(t *testing.T) {
	r := setup{Job: job.Job{Weight: "w"}}.make(t)
	succeed(t, r.agree(10, share{weight: 0.5}, share{weight: 0}))
}

func TestSuspiciousCategoriesAreWarnedOf(t *testing.T) {
	for _, c := range []struct {
		cities []string
		rows   int64
		want   []string
	}{
		{numbered(99), 99, nil},
		{numbered(100), 200, nil},
		{numbered(100), 199, []string{
			`column "city" has 100 distinct values in 199 rows, so it looks like an id; leave it out with --drop`,
		}},
		{[]string{"oslo ", "Oslo", "OSLO"}, 9, []string{`column "city" has both "OSLO" and "Oslo", which count as different values`}},
		{[]string{"\u00e9", "e\u0301"}, 9, []string{`column "city" has both "e\u0301" and "\u00e9", which count as different values`}},
	} {
		r := setup{}.make(t)
		succeed(t, r.agree(c.rows, share{cities: c.cities}))
		if !slices.Equal(r.warnings, c.want) {
			t.Errorf("got %q, want %q", r.warnings, c.want)
		}
	}
}

func TestTheVocabularyNamesWhatDiffersBetweenTables(t *testing.T) {
	vocabulary := func(found share) map[string]string {
		r := setup{Job: job.Job{Labels: []string{"word"}}}.make(t)
		succeed(t, r.agree(10, found))
		return r.Vocabulary()
	}
	before := vocabulary(share{cities: []string{"a", "bc"}, classes: []string{"no", "yes"}})
	for want, found := range map[string]share{
		"": {cities: []string{"bc", "a"}, classes: []string{"yes", "no"}},
		`the list of categories in "city" changed`: {cities: []string{"ab", "c"}, classes: []string{"no", "yes"}},
		"the list of classes changed":              {cities: []string{"a", "bc"}, classes: []string{"no", "si"}},
	} {
		if got := checkpoint.Changes(before, vocabulary(found)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
