package job_test

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/xgbrun/xgbrun/job"
)

func TestAMetricThatIsNotFiniteIsNull(t *testing.T) {
	text, err := json.Marshal(job.Metrics{"valid": {"auc": math.NaN(), "mape": math.Inf(1), "rmse": 0.5}})
	if err != nil || string(text) != `{"valid":{"auc":null,"mape":null,"rmse":0.5}}` {
		t.Fatalf("got %s, %v", text, err)
	}
	var read job.Metrics
	if err := json.Unmarshal(text, &read); err != nil {
		t.Fatal(err)
	}
	if !math.IsNaN(read["valid"]["auc"]) || read["valid"]["rmse"] != 0.5 {
		t.Errorf("read %v", read)
	}
}
