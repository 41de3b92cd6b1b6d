package console

import (
	"math"
	"testing"

	"github.com/xgbrun/xgbrun/job"
)

func TestAComparisonBySegment(t *testing.T) {
	const threshold = "threshold-for-recall@1"
	values := job.MetricValues{"auc": 0.75, threshold: float64(float32(0.12345678))}
	others := job.MetricValues{"auc": 0.5, threshold: math.NaN()}
	got := Evaluation(&job.EvalResult{
		MetricNames: []string{"auc", threshold}, Metrics: values, Labels: []string{"y"},
		Classes: []string{"no", "yes"}, Confusion: [][]float64{{3, 1}, {0, 1.5}},
		By: map[string][]job.Segment{"city": {{Value: "a\x1b", Rows: 5, Metrics: values, Against: others}}},
		Against: &job.Comparison{Metrics: others, Difference: map[string]job.Difference{
			"auc": {Value: 0.25, Low: 0.2, High: 0.3}, threshold: {Value: math.NaN(), Low: math.NaN(), High: math.NaN()},
		}},
	}, []string{"city"})
	const want = `metric                  model       against  difference  95% interval
auc                     0.75000     0.50000  +0.25       +0.2 to +0.3  better
threshold-for-recall@1  0.12345678  –        –           –

y    predicted no  predicted yes  precision  recall
no   3             1              1.0000     0.75000
yes  0             1.5            0.60000    1.0000

city       rows  auc      threshold-for-recall@1
"a\x1b"    5     0.75000  0.12345678
  against        0.50000  –
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestSegmentsCannotPassForOthers(t *testing.T) {
	segments := []job.Segment{{Value: "(missing)", Rows: 1}, {Value: "\u202ea", Rows: 12}, {Value: nil, Rows: 3}}
	const want = `city         rows
"(missing)"  1
"\u202ea"    12
(missing)    3
`
	if got := segmentsTable(&job.EvalResult{By: map[string][]job.Segment{"city": segments}}, "city"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
