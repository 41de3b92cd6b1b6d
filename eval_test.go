package xgbrun_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/xgbrun/xgbrun"
)

func TestEvaluateGivesTheMetricsOfTrainingFromAnyFrames(t *testing.T) {
	training := sampleJob(frame(t, 0, 1000), 1)
	training.Valid = []xgbrun.Data{frame(t, 1000, 2000)}
	training.Params["eval_metric"] = []string{"auc", "logloss"}
	trained := train(t, training)

	evaluate := func(data xgbrun.Data, workers int) *xgbrun.EvalResult {
		result, err := xgbrun.Evaluate(t.Context(), xgbrun.EvalJob{
			ModelBytes: trained.Model, AgainstBytes: trained.Model, AgainstRounds: "1", Data: data,
			Metrics: []string{"auc", "logloss", "recall"}, Threshold: new(0.0), By: []string{"query"}, Details: true,
			Cluster: xgbrun.Cluster{Workers: workers},
		})
		if err != nil {
			t.Fatal(err)
		}
		result.Summary = xgbrun.Summary{}
		return result
	}
	result := evaluate(frame(t, 1000, 2000), 1)
	for name, want := range trained.Summary.Metrics["valid"] {
		if result.Metrics[name] != want || result.Against.Metrics[name] != trained.History[0]["valid"][name] {
			t.Errorf("%s is %v against %v, but training gave %v", name, result.Metrics[name], result.Against.Metrics[name], trained.History)
		}
	}
	if result.Metrics["recall"] != 1 {
		t.Errorf("a threshold of 0 gives a recall of %v", result.Metrics["recall"])
	}
	one, _ := json.Marshal(result)
	if other, err := json.Marshal(evaluate(frame(t, 1000, 1003, 1003, 1700, 2000), 3)); err != nil || !bytes.Equal(one, other) {
		t.Errorf("three workers give %s (%v), and one gives %s", other, err, one)
	}
}
