package console

import (
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/model"
)

func TestAPreview(t *testing.T) {
	standby := *worker(2, 0, "")
	standby.Standby = true
	expectText(t, Preview(&job.Preview{
		Objective: "reg:gamma",
		Rows:      101,
		ValidRows: map[string]int64{"test": 7},
		Columns: []job.PreviewColumn{
			{Name: "city", Holds: "text", Role: "categorical feature"},
			{Name: "a\tb", Holds: "bools", Role: "label"},
		},
		Workers: []job.PreviewWorker{
			{Worker: *worker(0, 51, job.StorageDisk), Memory: 100 << 20, Allowance: 1 << 30},
			{Worker: *worker(1, 50, ""), Memory: 100 << 20, Allowance: 10 << 20},
			{Worker: standby},
		},
	}), `
column  holds  role
city    text   categorical feature
"a\tb"  bools  label

objective     reg:gamma
rows          101
rows of test  7

rank  host    node  local  threads  rows  needs    may use  storage
0     node-a  0     0      4        51    100 MiB  1.0 GiB  disk
1     node-a  0     1      4        50    100 MiB  10 MiB   does not fit
2     node-a  0     2      4        stands by
`)
}

func TestALongListIsCut(t *testing.T) {
	text := Preview(&job.Preview{Columns: make([]job.PreviewColumn, 250)})
	if !strings.Contains(text, "and 51 more columns; --json has all\n") { // The heading is one of the 200 lines.
		t.Error(text)
	}
}

func TestASearch(t *testing.T) {
	round := func(mean, std float64) job.Metrics { return job.Metrics{"mean": {"auc": mean}, "std": {"auc": std}} }
	result := &job.CVResult{Metric: "auc", Folds: 3, Candidates: []job.Candidate{
		{Params: map[string]string{"eta": "0.1"}, BestRound: 2, History: []job.Metrics{round(0.7, 0.02), round(0.8, 0.0123)}},
		{Params: map[string]string{"eta": "0.9"}, BestRound: 1, History: []job.Metrics{round(0.6, 0.03), round(0.5, 0.04)}},
	}}
	const want = `
round  auc
1      0.700000 ± 0.02
2      0.800000 ± 0.012

place  auc               rounds  eta
1      0.800000 ± 0.012  2       0.1
2      0.600000 ± 0.03   1       0.9

best: auc 0.800000 ± 0.012 over 3 folds, with --rounds 2 -p eta=0.1
`
	expectText(t, CV(result, 5), want)
	expectText(t, CV(result, 2), want+"The last round was the best, so more --rounds may do better.\n")
}

func TestAModelShowsItsMostImportantFeaturesFirst(t *testing.T) {
	expectText(t, Model(model.Description{
		Objective: "binary:logistic", Rounds: 10, Trees: 20,
		Labels:  []string{"y"},
		Classes: []string{"no", "yes"},
		Params:  map[string]string{"max_depth": "3", "eta": "0.2"},
		Xgbrun:  "0.1.0", XGBoost: "3.4.2",
		Features: []model.Feature{
			{Name: "code", Categorical: true},
			{Name: "city", Categorical: true, Categories: []any{"a", "b", "c", "d", "e", "f", "g"}, Splits: 9, Gain: 1, Importance: 0.25},
			{
				Name: "n", Categorical: true, Kind: "category of int64", Categories: []any{int64(-5), int64(3)},
				Splits: 4, Gain: 3, Importance: 0.75,
			},
		},
	}), `
objective   binary:logistic
rounds      10
trees       20
labels      y
classes     no, yes
positive    yes
parameters  eta=0.2, max_depth=3
made by     XGBoost 3.4.2, xgbrun 0.1.0

feature  importance  splits  kind               categories
n        75.0%       4       category of int64  2: -5, 3
city     25.0%       9                          7: a, b, c, d, e, f, ...
code     0.0%        0                          unnamed
`)
}

func TestTheHistoryOfFoldsShowsTheTrainingRowsToo(t *testing.T) {
	round := job.Metrics{"mean": {"rmse": 2}, "std": {"rmse": 0.5}, "train-mean": {"rmse": 1}, "train-std": {"rmse": 0.25}}
	want := "round  rmse           train-rmse\n1      2.00000 ± 0.5  1.00000 ± 0.25\n"
	if got := historyTable([]job.Metrics{round}); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}
