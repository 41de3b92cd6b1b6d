package evaluation

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/job"
)

func asJSON(t *testing.T, v any) string {
	t.Helper()
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAResultHasTheSameBitsOnAnyWorkers(t *testing.T) {
	const rows = 3000
	random := rand.New(rand.NewPCG(1, 1))
	tied := drawBinary(random, rows, -1)
	for i, p := range tied.predictions[0] {
		tied.predictions[0][i] = float32(math.Round(float64(p)*20) / 20)
	}
	sweeps := []string{"auc", "aucpr", "ams@0.2", "average-precision", "threshold-for-recall@0.8", "logloss", "ece", "f1"}
	for objective, c := range map[string]struct {
		rows table
		job  job.EvalJob
	}{
		"binary:logistic":  {tied, job.EvalJob{Weight: "w", Metrics: sweeps}},
		"reg:squarederror": {drawRegression(random, rows), job.EvalJob{Weight: "w"}},
		"rank:ndcg":        {drawRanking(random, rows), job.EvalJob{Group: "n"}},
	} {
		c.job.By, c.job.Details = []string{"n"}, true
		s := mustSpec(t, c.job, own(objective, 1, "y"), own(objective, 1, "y"))
		if one, many := asJSON(t, c.rows.judge(t, s)), asJSON(t, c.rows.judge(t, s, 10, 1000, 2990)); one != many {
			t.Errorf("%s: one worker gives\n%s\nand four\n%s", objective, one, many)
		}
	}
}

// The set is larger than a batch of the sweep, and each segment than a chunk of sums.
func TestASegmentHasTheMetricsOfItsRowsAlone(t *testing.T) {
	all := drawBinary(rand.New(rand.NewPCG(1, 1)), 280_000, -1)
	j := job.EvalJob{Weight: "w", Metrics: []string{"auc", "precision-at-recall@0.5", "logloss", "r2"}}
	alone := mustSpec(t, j, own("binary:logistic", 1, "y"))
	j.By = []string{"n"}
	segments := all.judge(t, mustSpec(t, j, own("binary:logistic", 1, "y")), 1000).By["n"]

	for i, segment := range segments {
		var part table
		for row, value := range all.segments {
			if value == int64(i-2) {
				part.labels = append(part.labels, all.labels[row])
				part.weights = append(part.weights, all.weights[row])
				part.predictions[0] = append(part.predictions[0], all.predictions[0][row])
			}
		}
		want := part.judge(t, alone)
		for name, value := range want.Metrics {
			if segment.Value != int64(i-2) || segment.Rows != want.Rows || math.Abs(segment.Metrics[name]-value) > 1e-14 {
				t.Errorf("segment %d is %+v, but its rows alone give %v", i, segment, want.Metrics)
			}
		}
	}
	if len(segments) != 12 {
		t.Errorf("there are %d segments", len(segments))
	}
}

func TestMetricsOfAFewRows(t *testing.T) {
	all := table{
		labels: []float32{1, 0, 1, 1, 0, 1}, weights: []float32{1, 1, 2, 1, 3, 0},
		predictions: [2][]float32{{0.875, 0.75, 0.75, 0.5, 0.25, 0.125}},
	}
	want := job.MetricValues{
		"precision": 3.0 / 4, "precision@0.5": 4.0 / 5, "recall": 3.0 / 4, "accuracy": 6.0 / 8, "f1@0.8": 2.0 / 5,
		"precision@0.9": math.NaN(), "f1@0.9": 0,
		"threshold-for-precision@0.8": 0.5, "threshold-for-precision@0.81": 0.875, "recall-at-precision@0.81": 0.25,
		"threshold-for-recall@0.75": 0.75, "threshold-for-recall@1": 0.5, "precision-at-recall@1": 0.8,
	}
	j := job.EvalJob{Weight: "w"}
	for name := range want {
		j.Metrics = append(j.Metrics, name)
	}
	result := all.judge(t, mustSpec(t, j, own("binary:logistic", 1, "y")), 2)
	if got := asJSON(t, result.Metrics); got != asJSON(t, want) {
		t.Errorf("got  %s\nwant %s", got, asJSON(t, want))
	}
	if got := fmt.Sprint(result.Confusion); got != "[[3 1] [1 3]]" {
		t.Errorf("the confusion matrix is %s", got)
	}
}

func TestRowsThatDefineNothingStillGiveJSON(t *testing.T) {
	for _, weight := range []float32{0, 1} {
		all := table{labels: make([]float32, 20), weights: slices.Repeat([]float32{weight}, 20)}
		all.predictions = [2][]float32{make([]float32, 20), make([]float32, 20)}
		m := own("binary:logistic", 1, "y")
		j := job.EvalJob{Weight: "w", Details: true, Metrics: []string{"auc", "r2", "recall", "threshold-for-recall@0.5"}}
		const want = `"metrics":{"auc":null,"r2":null,"recall":null,"threshold-for-recall@0.5":null}`
		if got := asJSON(t, all.judge(t, mustSpec(t, j, m, m))); !strings.Contains(got, want) {
			t.Errorf("with weights of %v: %s", weight, got)
		}
	}
}

func TestCurvesAreFewPointsThatKeepTheArea(t *testing.T) {
	all := drawBinary(rand.New(rand.NewPCG(1, 1)), 50_000, -4)
	result := all.judge(t, mustSpec(t, job.EvalJob{Details: true}, own("binary:logistic", 1, "y")))
	curve := result.Details.Curves[0]
	var area, weight, predicted float64
	var last job.CurvePoint
	for _, p := range curve.Points {
		area += (p.FalsePositiveRate - last.FalsePositiveRate) * (p.Recall + last.Recall) / 2
		last = p
	}
	if math.Abs(area-result.Metrics["auc"]) > 1e-3 || len(curve.Points) > 600 || last.Recall != 1 || last.FalsePositiveRate != 1 {
		t.Errorf("%d points end at %+v, and have the area %v instead of %v", len(curve.Points), last, area, result.Metrics["auc"])
	}
	for _, bin := range curve.Calibration {
		weight += bin.Weight
		predicted += bin.Weight * bin.Predicted
		if math.Abs(bin.Weight-2500) > 2 || bin.Predicted < bin.Low || bin.Predicted > bin.High {
			t.Errorf("a bin is %+v", bin)
		}
	}
	for _, p := range all.predictions[0] {
		predicted -= float64(p)
	}
	if weight != 50_000 || math.Abs(predicted) > 1e-6 {
		t.Errorf("the bins weigh %v, and miss the sum of the predictions by %v", weight, predicted)
	}
}

func TestSegmentsComeInTheOrderOfTheirValues(t *testing.T) {
	for _, c := range []struct {
		kind         arrow.DataType
		values, want string
	}{
		{arrow.PrimitiveTypes.Float32, `[10, "NaN", 0.1, null, -0.0, 0, "Inf", -2]`, `[-2,0,0.1,10,"+Inf",null]`},
		{arrow.PrimitiveTypes.Int64, `[10, 9, -1]`, `[-1,9,10]`},
		{arrow.BinaryTypes.String, `["b", "NA", "", "a"]`, `["","a","b",null]`},
		{arrow.FixedWidthTypes.Date32, `["2024-02-01", "2023-12-31"]`, `["2023-12-31","2024-02-01"]`},
		{arrow.Null, `[null]`, `[null]`},
	} {
		values, _, err := array.FromJSON(memory.DefaultAllocator, c.kind, strings.NewReader(c.values))
		if err != nil {
			t.Fatal(err)
		}
		keys, _ := Spec{}.uniteKeys(0, []Contents{{Segments: [][]string{segmentsOf(t, values).keys}}})
		var got []any
		for _, key := range keys {
			got = append(got, valueOfKey(key))
		}
		if asJSON(t, got) != c.want {
			t.Errorf("%s gives %s", c.values, asJSON(t, got))
		}
	}
}

func TestTheLimitOfSegmentsIsForAllWorkersTogether(t *testing.T) {
	var keys []string
	for i := range job.MaxSegments + 1 {
		keys = append(keys, fmt.Sprint(integerKey, i))
	}
	s := Spec{By: []string{"n"}}
	if _, err := s.uniteKeys(0, []Contents{{Segments: [][]string{keys[1:600]}}, {Segments: [][]string{keys[500:]}}}); err != nil {
		t.Error(err)
	}
	if _, err := s.uniteKeys(0, []Contents{{Segments: [][]string{keys[:600]}}, {Segments: [][]string{keys[500:]}}}); err == nil {
		t.Error("one more is not refused")
	}
}
