package report

import (
	"math"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/job"
)

func TestThePageOfARegression(t *testing.T) {
	values := job.MetricValues{"rmse": 2, "r2": math.NaN()}
	page, err := Evaluation{
		Job: job.EvalJob{Model: "<m>.ubj", By: []string{"<by>"}},
		EvalResult: &job.EvalResult{
			Rows: 12_345, MetricNames: []string{"rmse", "r2"}, Metrics: values,
			By: map[string][]job.Segment{"<by>": {{Value: "<v>", Metrics: job.MetricValues{"rmse": 0.5}}, {Metrics: values}}},
			Details: &job.EvalDetails{
				Residuals:  []job.Residual{{Prediction: 1, Residual: 3}, {Prediction: 1, Residual: 3}},
				Importance: []job.Importance{{Feature: "<f>", SHAP: 4}, {Feature: "g", SHAP: 3}}, ImportanceRows: 2001,
			},
		},
	}.Page()
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(string(page), "NaN") || strings.Contains(string(page), "ZgotmplZ") {
		t.Errorf("the page has a value that is no number:\n%s", page)
	}
	rest := string(page)
	for _, want := range []string{
		"<h1>&lt;m&gt;.ubj</h1>", "12,345", ">2.0000<", ">–<", "Residuals", "<circle", "<circle", "<polyline",
		"&lt;by&gt;", "&lt;v&gt;", "width: 25.0%", "(missing)", "width: 100.0%",
		"&lt;f&gt;", "width: 75.0%", "a sample of 2,001 rows",
	} {
		_, after, found := strings.Cut(rest, want)
		if !found {
			t.Fatalf("%q does not follow in:\n%s", want, rest)
		}
		rest = after
	}
}
