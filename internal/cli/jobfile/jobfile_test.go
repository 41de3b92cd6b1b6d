package jobfile

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

func expectJob[J any](t *testing.T, text string, want J) {
	t.Helper()
	var got J
	if err := Read("job.yaml", []byte(text), &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s\n(-want +got):\n%s", text, diff)
	}
}

func TestTheFileOfTheFirstReleaseOpens(t *testing.T) {
	text, err := os.ReadFile("../../../testdata/job-v1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	expectJob(t, string(text), job.Job{
		Data:          job.Data{Paths: []string{"testdata/flights/train"}},
		Valid:         []job.Data{{Name: "test", Paths: []string{"testdata/flights/valid"}}},
		Labels:        []string{"late"},
		Drop:          []string{"distance"},
		Params:        job.Params{"objective": "binary:logistic", "max_depth": 3.0, "eval_metric": []any{"logloss", "auc"}},
		Rounds:        5,
		EarlyStopping: 3,
		Model:         "model.ubj",
		Cluster:       job.Cluster{Workers: 2, Memory: 2 << 30, HeartbeatTimeout: 30 * time.Second},
	})
}

func TestShortForms(t *testing.T) {
	oneSlotEach := job.Cluster{Hosts: []job.Host{{Address: "a", Slots: 1}, {Address: "b", Slots: 1}}}
	for text, want := range map[string]job.Job{
		"data: [a, b]":                        {Data: job.Data{Paths: []string{"a", "b"}}},
		"valid: a":                            {Valid: []job.Data{{Paths: []string{"a"}}}},
		"valid: [a, b]":                       {Valid: []job.Data{{Paths: []string{"a"}}, {Paths: []string{"b"}}}},
		"labels: [2024, no, null, 1.50]":      {Labels: []string{"2024", "no", "null", "1.50"}},
		"drop: &ids [a]\ncategorical: *ids":   {Drop: []string{"a"}, Categorical: []string{"a"}},
		"rounds:\nweight: ~":                  {},
		"cluster: {hosts: 'a,b'}":             {Cluster: oneSlotEach},
		"cluster: {hosts: [a, {address: b}]}": {Cluster: job.Cluster{Hosts: []job.Host{{Address: "a"}, {Address: "b"}}}},
		"eta_schedule: [1, 0.5, 1e-3]":        {EtaSchedule: "1,0.5,1e-3"},
		"eta_schedule: linear:rounds=5,to=0":  {EtaSchedule: "linear:rounds=5,to=0"},
		"feature_weights: {2024: 3}":          {FeatureWeights: map[string]float64{"2024": 3}},
		"cluster: {memory: 3 MB}":             {Cluster: job.Cluster{Memory: 3_000_000}},
		"cluster: {max_restarts: 0}":          {Cluster: job.Cluster{MaxRestarts: new(0)}},
	} {
		expectJob(t, text, want)
	}
}

func TestVersionsAndTimesKeepTheirText(t *testing.T) {
	for _, text := range []string{
		"3", "0", "9223372036854775807", "1234567890123456789", "-42", "2024-06-01", "2024-06-01T08:30:00.5+02:00", "2024-06-01 08:30:00",
	} {
		versions := map[string]string{"s3://shop/sales": text, "2024": text}
		file := fmt.Sprintf("as_of: %[1]s\ntable_versions:\n  s3://shop/sales: %[1]s\n  2024: %[1]s\n", text)
		expectJob(t, file, job.Job{AsOf: text, TableVersions: versions})
		expectJob(t, file, job.PredictJob{AsOf: text, TableVersions: versions})
	}
}

func TestChoosingColumnsAndRows(t *testing.T) {
	expectJob(t, `
features: [user.*, "*_id", "@names.txt"]
drop: f[0-9]
where: day >= DATE '2024-01-01' AND "a b" IN ('x', 'y')
valid_where: >-
  "a b" = 'x'
  AND n < 3
allow_missing_columns: true
`, job.Job{
		Features: []string{"user.*", "*_id", "@names.txt"}, Drop: []string{"f[0-9]"}, AllowMissingColumns: true,
		Where: `day >= DATE '2024-01-01' AND "a b" IN ('x', 'y')`, ValidWhere: `"a b" = 'x' AND n < 3`,
	})
}

func TestJSONAsOtherProgramsWriteIt(t *testing.T) {
	text := "{\n\t\"labels\": [\"\\ud83d\\ude00\", \"a\\/b\", \"\u007f\u0085\", \"\\\\\\\"\"],\n\t\"valid_fraction\":1e-07\n}"
	expectJob(t, text, job.Job{Labels: []string{"😀", "a/b", "\u007f\u0085", `\"`}, ValidFraction: 1e-7})
}

func TestOtherKindsOfJob(t *testing.T) {
	expectJob(t, "label: y\nfolds: 3\nsearch: {eta: [0.1, 0.2]}", job.CVJob{
		Job: job.Job{Labels: []string{"y"}}, Folds: 3, Search: map[string][]any{"eta": {0.1, 0.2}},
	})
	expectJob(t, "seed: -9007199254740993\ntrials: 9\ngap: 7\nsearch: {eta: 0.01..0.3:log, max_depth: 3..10}", job.TuneJob{
		Seed: -9007199254740993, Trials: 9, Gap: "7",
		Search: map[string][]any{"eta": job.LogRange(0.01, 0.3), "max_depth": job.Range(3, 10)},
	})
	expectJob(t, "keep: id\noutput: margin", job.PredictJob{Keep: []string{"id"}, Output: job.OutputMargin})
}

func TestMistakesAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"label: y\nround: 5\n":               `line 2: unknown key "round"; did you mean "rounds"?`,
		"early-stopping: 5\n":                `did you mean "early_stopping"?`,
		"label: y\ntrials: 5\n":              `line 2: the key "trials" belongs to a search`,
		"workers: 2\n":                       `it belongs under "cluster"`,
		"cluster: {wrokers: 2}\n":            `did you mean "workers"?`,
		"rounds: many\n":                     `line 1: "many" does not fit`,
		"rounds: 2.5\n":                      `line 1: "2.5" does not fit`,
		"cluster: {heartbeat_timeout: 30}\n": "a time such as 30s",
		"cluster: {memory: lots}\n":          `"lots" is not a size such as 4GiB`,
		"cluster: 2\n":                       "line 1: keys with values are expected here",
		"rounds: 1\nrounds: 2\n":             "already defined",
		"rounds: 1\n---\nrounds: 2\n":        "more follows the job",
		"drop: &all [*all]\n":                "contains itself",
		"features: [a, *_id]\n":              "a value that starts with * needs quotes",
		"drop: @names.txt\n":                 "a value that starts with @ needs quotes",
		"where: \"a b\" > 3\n":               "put the whole filter in quotes",
		"":                                   "holds no job",
	} {
		err := Read("job.yaml", []byte(text), &job.Job{})
		if !fault.IsInput(err) {
			t.Fatalf("%q gave %v, want an input error", text, err)
		}
		got := err.Error()
		if !strings.HasPrefix(got, "job.yaml: ") || !strings.Contains(got, want) || strings.Contains(got, "\n") {
			t.Errorf("%q gave %q, want one line with %q", text, got, want)
		}
	}
}
