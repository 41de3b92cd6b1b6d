package xgbrun_test

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/job"
)

func expectRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if e := failure(t, err, job.ErrorInput); !strings.Contains(e.Error(), want) {
		t.Errorf("got %q, want %q", e, want)
	}
}

// noEvents fails the test if the job gets as far as a worker.
func noEvents(t *testing.T) xgbrun.Option {
	return xgbrun.WithEvents(func(e xgbrun.Event) { t.Errorf("the job started: %+v", e) })
}

func TestABadTrainingJobIsRefusedAtOnce(t *testing.T) {
	data := frame(t, 0, 10)
	for _, c := range []struct {
		spoil func(j *xgbrun.Job)
		want  string
	}{
		{func(j *xgbrun.Job) { j.Labels = nil }, "--label must name"},
		{func(j *xgbrun.Job) { j.Labels = []string{"y", ""} }, "--label must name"},
		{func(j *xgbrun.Job) { j.Labels, j.LabelLower = nil, "a" }, "give both --label-lower and --label-upper"},
		{func(j *xgbrun.Job) { j.LabelLower, j.LabelUpper = "a", "b" }, "and then no --label"},
		{func(j *xgbrun.Job) { j.Rounds = -1 }, "must not be negative"},
		{func(j *xgbrun.Job) { j.ValidFraction = 20 }, "between 0 and 1"},
		{func(j *xgbrun.Job) { j.ValidFraction = 1 }, "between 0 and 1"},
		{func(j *xgbrun.Job) { j.ValidFraction = 1e-20 }, "between 0 and 1"},
		{func(j *xgbrun.Job) { j.ValidFraction = math.NaN() }, "between 0 and 1"},
		{func(j *xgbrun.Job) { j.ValidFraction, j.Valid = 0.2, []xgbrun.Data{data} }, "--valid or --valid-fraction, not both"},
		{func(j *xgbrun.Job) { j.SplitBy, j.ValidWhere = "id", "x > 1" }, "--split-by needs"},
		{func(j *xgbrun.Job) { j.SplitBy, j.ValidFraction, j.Group = "id", 0.2, "query" }, "and no --group"},
		{func(j *xgbrun.Job) { j.EarlyStopping = 5 }, "needs a --valid set"},
		{func(j *xgbrun.Job) { j.Valid = []xgbrun.Data{{Name: "valid2"}, data} }, `two validation sets are named "valid2"`},
		{func(j *xgbrun.Job) { j.Valid = []xgbrun.Data{{}} }, "--valid needs a file"},
		{func(j *xgbrun.Job) { j.Sketch = "exact" }, `unknown sketch "exact"`},
		{func(j *xgbrun.Job) { j.Model = "m.bin" }, "m.bin: the name must end in .ubj or .json"},
		{func(j *xgbrun.Job) { j.Params["n_estimators"] = 5 }, "use --rounds"},
		{func(j *xgbrun.Job) { j.Params["n_jobs"], j.Cluster.Threads = 2, 1 }, "--threads and nthread disagree"},
		{func(j *xgbrun.Job) { j.InitModel, j.InitModelBytes = "m.ubj", []byte("model") }, "by its path or by its bytes, not both"},
		{func(j *xgbrun.Job) { j.Cluster.LocalData = true }, "LocalData is about paths"},
	} {
		j := sampleJob(data, 1)
		c.spoil(&j)
		_, err := xgbrun.Train(t.Context(), j, noEvents(t))
		expectRefusal(t, err, c.want)
	}
}

func TestABadCrossValidationIsRefusedAtOnce(t *testing.T) {
	good := sampleJob(frame(t, 0, 10), 1)
	withModel := good
	withModel.Model = "m.ubj"
	many := make([]any, 101)
	for i := range many {
		many[i] = i
	}
	type search = map[string][]any
	for _, c := range []struct {
		job  xgbrun.CVJob
		want string
	}{
		{xgbrun.CVJob{Job: good, Folds: 1}, "between 2 and 1000"},
		{xgbrun.CVJob{Job: good, Folds: 1001}, "between 2 and 1000"},
		{xgbrun.CVJob{Job: withModel}, "keeps no model"},
		{xgbrun.CVJob{Job: good, Search: search{"objective": {"reg:squarederror", "count:poisson"}}}, "objective cannot be searched"},
		{xgbrun.CVJob{Job: good, Search: search{"max_bin": {16, 1}}}, "max_bin must be between"},
		{xgbrun.CVJob{Job: good, Search: search{"eta": {}}}, "from 1 to 10000 combinations"},
		{xgbrun.CVJob{Job: good, Search: search{"alpha": many, "lambda": many}}, "from 1 to 10000 combinations"},
	} {
		_, err := xgbrun.CV(t.Context(), c.job, noEvents(t))
		expectRefusal(t, err, c.want)
	}
}

func TestABadPredictionIsRefusedAtOnce(t *testing.T) {
	input := filepath.Join(t.TempDir(), "rows.csv")
	if err := os.WriteFile(input, []byte("a\n1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	data := xgbrun.Data{Paths: []string{input}}
	for want, j := range map[string]xgbrun.PredictJob{
		"--model must name a file":           {Data: data},
		"cannot read the model: it is empty": {Data: data, ModelBytes: []byte{}},
		"the output would replace the input": {Data: data, Model: "m.ubj", Out: input},
		"rows.csv: the output would replace": {Data: xgbrun.Data{Paths: []string{filepath.Dir(input)}}, Model: "m.ubj", Out: input},
		`the scheme "gs" is not supported`:   {Data: data, Model: "m.ubj", Out: "gs://bucket/scores.csv"},
		"must end in .parquet or .arrow":     {Data: data, Model: "m.ubj", Out: "scores.txt"},
	} {
		_, err := xgbrun.Predict(t.Context(), j, noEvents(t))
		expectRefusal(t, err, want)
	}
}
