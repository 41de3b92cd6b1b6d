package model_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/annotation"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/model"
)

func must[T any](value T, err error) T {
	succeed(err)
	return value
}

// succeed is for calls that are not what a test is about.
func succeed(err error) {
	if err != nil {
		panic(err)
	}
}

// fit trains one round on four rows, in which x is 0, 0, 1, 1 and city is Lima, Oslo, Lima, Oslo.
// Each further four labels are another target. With squared error, the model predicts exactly these labels.
func fit(t *testing.T, about annotation.Annotation, labels []float32, params ...string) *model.Model {
	thread := must(cgo.NewThread(cgo.ThreadOptions{Threads: 1}))
	defer thread.Close()
	names := cgo.Categories{Text: []string{"Lima", "Oslo"}}
	matrix := must(thread.NewMatrix([]cgo.Column{
		{Values: []float32{0, 0, 1, 1}},
		{Values: []float32{0, 1, 0, 1}, Categorical: true, Categories: names},
	}))
	succeed(matrix.Set(map[cgo.Field]cgo.Dense{cgo.Label: {Values: labels, Columns: len(labels) / 4}}))
	booster := must(thread.NewBooster(matrix))
	var settings []cgo.Param
	for pair := range slices.Chunk(append([]string{"eta", "1", "lambda", "0", "min_child_weight", "0"}, params...), 2) {
		settings = append(settings, cgo.Param{Name: pair[0], Value: pair[1]})
	}
	must(booster.Configure(settings...))
	succeed(booster.Update(0, matrix))
	succeed(booster.SetFeatures([]cgo.Feature{{Name: "x"}, {Name: "city", Categorical: true, Categories: names}}))
	for name, value := range must(about.Attributes()) {
		succeed(booster.SetAttr(name, value))
	}
	m := must(model.Parse(must(booster.Save(cgo.UBJSON)), model.Options{Threads: 1}))
	t.Cleanup(m.Close)
	return m
}

// batchOf takes columns such as `x: 0, 1`, with values in JSON. One that starts with a quote is text.
func batchOf(columns ...string) arrow.RecordBatch {
	var fields []arrow.Field
	var arrays []arrow.Array
	for _, column := range columns {
		name, values, _ := strings.Cut(column, ": ")
		field := arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Float64, Nullable: true}
		if strings.HasPrefix(values, `"`) {
			field.Type = arrow.BinaryTypes.String
		}
		parsed, _, err := array.FromJSON(memory.DefaultAllocator, field.Type, strings.NewReader("["+values+"]"))
		succeed(err)
		fields = append(fields, field)
		arrays = append(arrays, parsed)
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, -1)
}

const xs, cities = "x: 0, 0, 1, 1", `city: "Lima", "Oslo", "Lima", "Oslo"`

var amounts = []float32{0, 2, 12, 18}

// lastColumn scores a batch, and returns the prediction or the class as text.
func lastColumn(scorer *model.Scorer, columns ...string) string {
	scores := must(scorer.Score(batchOf(columns...)))
	return scores.Column(int(scores.NumCols()) - 1).String()
}

func expect(t *testing.T, what string, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("%s:\n got %s\nwant %s", what, text, want)
	}
}

func expectRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if !fault.IsInput(err) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an input error that says %s", err, want)
	}
}

func TestOutputsAreNamedForClassesTargetsAndQuantiles(t *testing.T) {
	two := fit(t, annotation.Annotation{Classes: []string{"no", "yes"}}, []float32{0, 0, 1, 1}, "objective", "binary:logistic")
	three := fit(t, annotation.Annotation{Classes: []string{"lo", "mid", "up"}}, []float32{2, 2, 0, 1},
		"objective", "multi:softprob", "num_class", "3")
	targets := fit(t, annotation.Annotation{Labels: []string{"y", "size"}}, slices.Concat(amounts, amounts))
	unnamed := fit(t, annotation.Annotation{}, slices.Concat(amounts, amounts))
	quantiles := fit(t, annotation.Annotation{Labels: []string{"y"}}, amounts,
		"objective", "reg:quantileerror", "quantile_alpha", "[0.05,0.95]")
	for _, c := range []struct {
		model  *model.Model
		output job.Output
		want   string
	}{
		{two, job.OutputValue, "prediction class"},
		{two, job.OutputMargin, "prediction"},
		{two, job.OutputContribs, "contrib_x contrib_city contrib_bias"},
		{three, job.OutputValue, "prediction_lo prediction_mid prediction_up class"},
		{three, job.OutputLeaf, "leaf_0 leaf_1 leaf_2"},
		{targets, job.OutputValue, "prediction_y prediction_size"},
		{targets, job.OutputContribs, "contrib_y_x contrib_y_city contrib_y_bias contrib_size_x contrib_size_city contrib_size_bias"},
		{unnamed, job.OutputValue, "prediction_0 prediction_1"},
		{quantiles, job.OutputValue, "prediction_0.05 prediction_0.95"},
	} {
		scores := must(must(c.model.Scorer(model.ScoreOptions{Output: c.output})).Score(batchOf(xs, cities)))
		var names []string
		for _, field := range scores.Schema().Fields() {
			names = append(names, field.Name)
		}
		expect(t, string(c.output), strings.Join(names, " "), c.want)
	}
	expect(t, "two classes", lastColumn(must(two.Scorer(model.ScoreOptions{})), xs, cities), `["no" "no" "yes" "yes"]`)
	expect(t, "three classes", lastColumn(must(three.Scorer(model.ScoreOptions{})), xs, cities), `["up" "up" "lo" "mid"]`)
}

func TestInputsAreFoundByName(t *testing.T) {
	scorer := must(fit(t, annotation.Annotation{}, amounts).Scorer(model.ScoreOptions{}))
	expect(t, "scores", lastColumn(scorer, "other: 9, 9, 9, 9", cities, xs), "[0 2 12 18]")
	_, err := scorer.Score(batchOf("x: 0", `City: "Oslo"`))
	expectRefusal(t, err, `the feature column "city" is missing; did you mean "City"?`)
	_, err = scorer.Score(batchOf("x: 0, 1e39", `city: "Oslo", "Oslo"`))
	expectRefusal(t, err, `feature "x" is 1e+39, which is infinite`)
}

func TestAnUnseenCategoryScoresAsANullAndIsCounted(t *testing.T) {
	scorer := must(fit(t, annotation.Annotation{}, amounts).Scorer(model.ScoreOptions{}))
	nulls := lastColumn(scorer, xs, `city: "Lima", null, null, "Oslo"`)
	expect(t, "scores", lastColumn(scorer, xs, `city: "Lima", "Rome", "Bern", "Oslo"`), nulls)
	expect(t, "unseen", scorer.Unseen(), "map[city:2]")
}

func TestTheBaseMarginOfTrainingIsNeededUnlessAnotherIsNamed(t *testing.T) {
	m := fit(t, annotation.Annotation{BaseMargin: []string{"offset"}}, amounts, "base_score", "0")
	const offset, start = "offset: 100, 100, 100, 200", "start: 1, 1, 1, 1"
	stored := must(m.Scorer(model.ScoreOptions{}))
	expect(t, "stored", lastColumn(stored, xs, cities, start, offset), "[100 102 112 218]")
	named := must(m.Scorer(model.ScoreOptions{BaseMargin: []string{"start"}}))
	expect(t, "named", lastColumn(named, xs, cities, start, offset), "[1 3 13 19]")

	_, err := stored.Score(batchOf(xs, cities, start))
	expectRefusal(t, err, `column "offset" is missing`)
	_, err = m.Scorer(model.ScoreOptions{BaseMargin: []string{"start", "offset"}})
	expectRefusal(t, err, "it needs as many base margin columns, not 2")
}

func TestAnUnknownOutputAndATruncatedModelAreRefused(t *testing.T) {
	_, err := fit(t, annotation.Annotation{}, amounts).Scorer(model.ScoreOptions{Output: "shap"})
	expectRefusal(t, err, `unknown output "shap"`)

	path := filepath.Join(t.TempDir(), "cut.ubj")
	succeed(os.WriteFile(path, trained[:len(trained)-500], 0o600))
	_, err = model.Load(path, model.Options{})
	expectRefusal(t, err, path+": cannot load the model")
}

func TestClassesWithTooMuchTextForOneBatchAreRefused(t *testing.T) {
	classes := []string{"no", strings.Repeat("y", 1<<20)}
	m := fit(t, annotation.Annotation{Classes: classes}, []float32{0, 0, 1, 1}, "objective", "binary:logistic")
	scorer := must(m.Scorer(model.ScoreOptions{}))
	const rows = 1 << 11
	all := func(name, value string) string {
		return name + ": " + strings.Join(slices.Repeat([]string{value}, rows), ", ")
	}

	_, err := scorer.Score(batchOf(all("x", "1"), all("city", `"Lima"`)))
	expectRefusal(t, err, "the classes of 2048 rows have 2147483648 bytes of text")
	short := must(scorer.Score(batchOf(all("x", "0"), all("city", `"Lima"`))))
	expect(t, "the last of as many rows of the short class", short.Column(1).ValueStr(rows-1), "no")
}
