package job

import (
	"encoding/json"
	"math"
	"testing"
)

func TestWhatIsUndefinedInAComparisonIsNull(t *testing.T) {
	text, err := json.Marshal(Comparison{
		Metrics:    MetricValues{"auc": math.NaN(), "mape": math.Inf(1), "rmse": 0},
		Difference: map[string]Difference{"rmse": {Value: 1, Low: math.NaN(), High: 2}},
	})
	const want = `{"metrics":{"auc":null,"mape":null,"rmse":0},"difference":{"rmse":{"high":2,"low":null,"value":1}},"resamples":0}`
	if err != nil || string(text) != want {
		t.Fatalf("got %s, %v", text, err)
	}
	var back Comparison
	if err := json.Unmarshal(text, &back); err != nil {
		t.Fatal(err)
	}
	if d := back.Difference["rmse"]; !math.IsNaN(back.Metrics["auc"]) || d.Value != 1 || !math.IsNaN(d.Low) || d.High != 2 {
		t.Errorf("read back %+v", back)
	}
}
