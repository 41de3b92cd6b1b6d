package cgo

import (
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestPredictionsByArithmetic(t *testing.T) {
	m := must(newThread(t).NewMatrix([]Column{{Values: []float32{7, 7, 7, 7}}, {Values: []float32{0, 0, nan, nan}}}))
	b := fit(m, []float32{1, 3, 9, 11}, 1, Param{"eval_metric", "mae"}, Param{"eval_metric", "error@0.5"}, Param{"eval_metric", "rmse"})
	rows := Dense{[]float32{7, 7, nan, 0}, 2}
	expectScores(t, b, Value, rows, 10, 2)
	expectScores(t, b, Contribs, rows, 0, 4, 6, 0, -4, 6)
	expectScores(t, b, Value, Dense{Columns: 2})
	if got, err := b.Predict(rows, Dense{[]float32{100, 200}, 1}, Margin); err != nil || !slices.Equal(got, []float32{110, 202}) {
		t.Errorf("with a base margin, got %v, %v", got, err)
	}
	if got, err := b.Eval(m); err != nil || len(got) != 3 || got[0] != (Metric{"mae", 1}) || got[2] != (Metric{"rmse", 1}) {
		t.Errorf("the metrics are %v, %v", got, err)
	}
}

func TestAnUndefinedMetricIsNaN(t *testing.T) {
	m := matrixOf(newThread(t), 1, 2)
	if got, err := fit(m, []float32{1, 1}, 1, Param{"eval_metric", "auc"}).Eval(m); err != nil || !math.IsNaN(got[0].Value) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestTheHeadOfAModelKeepsItsFeaturesInEitherFormat(t *testing.T) {
	thread := newThread(t)
	features := []Feature{
		{Name: `a <"b"> \ größe`},
		{Name: "city", Categorical: true, Categories: Categories{Text: []string{"", "Lima", "Oslo"}}},
		{Name: "zip", Categorical: true, Categories: Categories{Ints: []int64{-5, 0, 1 << 40}}},
	}
	var columns []Column
	for _, f := range features {
		columns = append(columns, Column{[]float32{0, 1, 2}, f.Categorical, f.Categories})
	}
	b := fit(must(thread.NewMatrix(columns)), []float32{0, 8, 16}, 3, Param{"eta", "0.5"})
	succeed(b.SetFeatures(features))
	for _, format := range []Format{UBJSON, JSON} {
		head, config, err := thread.LoadBooster(must(must(b.Head(2)).Save(format)))
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(features, must(head.Features())); diff != "" || config.Objective != "reg:squarederror" {
			t.Errorf("%s: %+v (-want +got):\n%s", format, config, diff)
		}
		expectScores(t, head, Value, Dense{[]float32{1, 2, 1, 2, 1, 2}, 3}, 6, 12)
	}
	for _, rounds := range []int{0, 4} {
		_, err := b.Head(rounds)
		expectError(t, err, "of 3 rounds")
	}
}

func TestATruncatedModelIsRefused(t *testing.T) {
	thread := newThread(t)
	b, target := fit(matrixOf(thread, 1, 2), []float32{1, 2}, 1), must(thread.NewBooster())
	succeed(b.SetAttr("note", `}}}"}}} {\`))
	for _, format := range []Format{UBJSON, JSON} {
		model := must(b.Save(format))
		if err := target.Load(model); err != nil {
			t.Fatal(err)
		}
		for n := range model {
			// The rest of the model follows in memory, so a reader that overruns would succeed.
			if err := target.Load(model[:n]); err == nil {
				t.Fatalf("%d of %d bytes of %s were loaded", n, len(model), format)
			}
		}
	}
	expectError(t, target.Load([]byte("PAR1 and so on")), "not an XGBoost model")
	if err := target.Load([]byte(`{"other": "JSON"}`)); err == nil {
		t.Error("JSON that is no model was loaded")
	}
}
