package main

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/job"
)

func TestADryRunShowsTheJobAndWritesNothing(t *testing.T) {
	enterFolderWithData(t)
	out := runCommand(t, 0, "train --data data.csv --label y --drop id --weight w --workers 2 --threads 1 --memory 1GiB"+
		" --model m.ubj --checkpoint kept --dry-run --json")
	preview := decode[job.Preview](t, out.stdout)
	roles := map[string]string{}
	for _, column := range preview.Columns {
		roles[column.Name] = column.Role
	}
	want := map[string]string{"id": "unused", "a": "feature", "city": "categorical feature", "w": "weight", "y": "label"}
	if diff := cmp.Diff(want, roles); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if len(preview.Workers) != 2 {
		t.Fatalf("got the workers %+v", preview.Workers)
	}
	for rank, rows := range []int64{51, 50} {
		w := preview.Workers[rank]
		if w.Rows != rows || w.Threads != 1 || w.Allowance != 1<<30 || w.Storage != job.StorageMemory {
			t.Errorf("rank %d is %+v", rank, w)
		}
	}
	if entries, err := os.ReadDir("."); err != nil || len(entries) != 1 {
		t.Errorf("the folder holds %v, %v", entries, err)
	}
}

func TestADryRunFailsWhereTheJobWould(t *testing.T) {
	enterFolderWithData(t)
	out := runCommand(t, exitBadInput, "train --data data.csv --label y --dry-run --memory 10MB")
	expectMatch(t, out.stdout, `(?s)city +text +categorical feature.*does not fit`)
	out = runCommand(t, exitBadInput, "train --data data.csv --label y --dry-run -p max_dept=1")
	expectMatch(t, out.stderr, `did you mean "max_depth"`)
}

func TestQuietLeavesOnlyWarnings(t *testing.T) {
	enterFolderWithData(t)
	const train = "train --data data.csv --valid data.csv --label y --drop id --rounds 2 --model m.ubj --quiet"
	for _, c := range [][2]string{
		{train, ""},
		{"predict --model m.ubj --data data.csv --out scores.csv --quiet", ""},
		{train + " -p huber_slope=2 --workers 2", "warning: parameter huber_slope has no effect with the objective reg:squarederror\n"},
	} {
		if out := runCommand(t, 0, c[0]); out != (printed{stderr: c[1]}) {
			t.Errorf("%s printed %+q", c[0], out)
		}
	}
}

func TestTheLastLineDescribesTheModel(t *testing.T) {
	seconds := map[string]float64{"total": 1.26}
	for want, summary := range map[string]job.Summary{
		"saved m.ubj: 5 rounds on 9 rows in 1.3 s": {Rounds: 5, BestRound: 5, Rows: 9, Seconds: seconds},
		"saved m.ubj: the best 2 of 5 rounds on 9 rows in 1.3 s  valid-auc 0.750000": {
			Rounds: 5, BestRound: 2, Rows: 9, Seconds: seconds, Metrics: job.Metrics{"valid": {"auc": 0.75}},
		},
	} {
		if got := describeTraining("m.ubj", summary); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEachWayToSetTheThreads(t *testing.T) {
	enterFolderWithData(t)
	for _, c := range []struct {
		arguments []string
		want      int
	}{
		{[]string{"--workers", "2", "--threads", "3"}, 3},
		{[]string{"-p", "nthread=3"}, 3},
		{[]string{"--hosts", "localhost cores=1"}, 1},
	} {
		arguments := append(strings.Fields("train --data data.csv --label y --rounds 1 --model m.ubj --json"), c.arguments...)
		summary := decode[job.Summary](t, runArguments(t, 0, arguments...).stdout)
		if got := summary.Workers[0].Threads; got != c.want {
			t.Errorf("%q gave %d threads, want %d", c.arguments, got, c.want)
		}
	}
}
