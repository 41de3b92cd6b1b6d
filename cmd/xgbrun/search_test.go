package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/job"
)

func TestRangesAndListsAreSearchedAndTheRestIsFixed(t *testing.T) {
	values := paramValues{}
	for _, flag := range []string{
		"eta=0.1..0.3:log", "max_depth=3, 4", "max_depth=5", "gamma=1", "quantile_alpha=0.1,0.9",
		`monotone_constraints={"a..b": 1, "c": 0}`,
	} {
		key, text, _ := strings.Cut(flag, "=")
		values.add(key, text)
	}
	j := job.TuneJob{Job: job.Job{Params: job.Params{"lambda": "1..9", "alpha": 2.0}}} // as from a job file
	succeed(t, values.divide(j.Params, &j.Search))
	want := job.TuneJob{Search: map[string][]any{"eta": {"0.1..0.3:log"}, "max_depth": {"3", "4", "5"}, "lambda": {"1..9"}}}
	want.Params = job.Params{"alpha": 2.0, "gamma": "1", "quantile_alpha": "0.1,0.9", "monotone_constraints": `{"a..b": 1, "c": 0}`}
	if diff := cmp.Diff(want, j); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestARangeInTheWrongPlaceOrFormIsExplained(t *testing.T) {
	enterFolderWithData(t)
	writeFile(t, "twice.yaml", "params: {eta: 0.1..0.2}\nsearch: {eta: [0.3, 0.4]}\n")
	writeFile(t, "list.yaml", "params: {max_depth: [3, 6]}\n")
	const tune = "tune --model m.ubj "
	for _, c := range [][2]string{
		{"cv -p eta=0.1..0.3", "eta=0.1..0.3 is a range, and cv tries only lists of values; xgbrun tune"},
		{"train -p eta=0.1..0.3:log", "eta=0.1..0.3:log is a range, and train takes one value; xgbrun tune"},
		{"tune --folds 2", "--model must name"},
		{tune + "-p max_depth=3-10", "write -p max_depth=3..10"},
		{tune + "-p eta=(0.1,0.3)", "write -p eta=0.1..0.3"},
		{tune + "--config list.yaml", "a list under the key search"},
		{tune + "--config twice.yaml", "under both params and search"},
		{tune + "-p eta=1e-3 -p quantile_alpha=0.1,0.9", "trials need rows to be compared on"}, // Neither is a misspelt range.
	} {
		if out := runCommand(t, exitBadInput, c[0]+" --data data.csv --label y"); !strings.Contains(out.stderr, c[1]) {
			t.Errorf("%s printed %q, want %q", c[0], out.stderr, c[1])
		}
	}
}
