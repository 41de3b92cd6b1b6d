package job_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/job"
)

// Hosts of the plugin write this form, so it must not change.
func TestAJobInJSON(t *testing.T) {
	const text = `{"data":{"paths":["a"]},"labels":["y"],"cluster":{"workers":2,"max_restarts":0,"heartbeat_timeout":"1m30s"}}`
	want := job.Job{
		Data: job.Data{Paths: []string{"a"}}, Labels: []string{"y"},
		Cluster: job.Cluster{Workers: 2, MaxRestarts: new(0), HeartbeatTimeout: 90 * time.Second},
	}
	var got job.Job
	if err := json.Unmarshal([]byte(text), &got); err != nil || !cmp.Equal(got, want) {
		t.Error(cmp.Diff(want, got), err)
	}
	if encoded, err := json.Marshal(want); err != nil || string(encoded) != text {
		t.Errorf("got %s and %v", encoded, err)
	}
}
