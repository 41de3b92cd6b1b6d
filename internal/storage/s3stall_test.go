package storage

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage/cloud"
)

// stallingBucket returns a backend whose server passes each request to stalls. If that says so, the request is held
// until the test ends. Otherwise the usual server answers.
func stallingBucket(t *testing.T, limit time.Duration, attempts string, stalls func(http.ResponseWriter, *http.Request) bool) *bucket {
	server.reset(justX, nil)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if stalls(w, r) {
			<-t.Context().Done()
			return
		}
		server.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	return newBucket(t, limit, map[string]string{"AWS_ENDPOINT_URL": front.URL, "AWS_MAX_ATTEMPTS": attempts})
}

func expectStall(t *testing.T, what string, err error) {
	t.Helper()
	if err == nil || fault.IsInput(err) || !strings.Contains(err.Error(), "no data has moved") {
		t.Errorf("%s gave %v", what, err)
	}
}

func TestNoRequestWaitsForEverOnASilentServer(t *testing.T) {
	b := stallingBucket(t, 10*time.Millisecond, "1", func(http.ResponseWriter, *http.Request) bool { return true })
	for name, request := range requests {
		expectStall(t, name, request(t.Context(), b))
	}
	expectStall(t, "an upload that fills the sockets' buffers", b.Write(t.Context(), "s3://b/y", make([]byte, cloud.PartSize)))
}

func TestNoRequestWaitsForEverOnTheRestOfAnAnswer(t *testing.T) {
	b := stallingBucket(t, 10*time.Millisecond, "1", func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Content-Length", "100")
		_ = http.NewResponseController(w).Flush()
		return true
	})
	for _, name := range []string{"read", "list"} {
		expectStall(t, name, requests[name](t.Context(), b))
	}
}

func TestAPartThatStallsIsSentAgain(t *testing.T) {
	var stalled atomic.Bool
	b := stallingBucket(t, 500*time.Millisecond, "20", func(_ http.ResponseWriter, r *http.Request) bool {
		return r.URL.Query().Get("partNumber") == "1" && !stalled.Swap(true)
	})
	content := strings.Repeat("0123456789", cloud.PartSize/10+1)
	succeed(t, b.Write(t.Context(), "s3://b/y", []byte(content)))
	expectContent(t, "s3://b/y", content)
}
