package storagetest

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/storage/cloud"
)

// Secret is in the credentials of a store under test, and in whatever else no message may show.
const Secret = "c2VjcmV0"

// Open returns a new store with some limits, whose requests go to a handler.
type Open func(*testing.T, cloud.Limits, http.HandlerFunc) storage.ObjectStore

// QuickLimits make no pause before a retry, and take nothing in a test for a stall.
func QuickLimits() cloud.Limits {
	return cloud.Limits{Stall: time.Minute, MaxBackoff: time.Microsecond}
}

// ExpectError checks that an error has some words but not the Secret, and whether it is bad input.
func ExpectError(t *testing.T, what string, err error, want string, input bool) {
	t.Helper()
	message := fmt.Sprint(err)
	if err == nil || !strings.Contains(message, want) || strings.Contains(message, Secret) || fault.IsInput(err) != input {
		t.Errorf("%s gave %v (bad input: %t); want %q (%t)", what, err, fault.IsInput(err), want, input)
	}
}

// ExpectEachCallFails is ExpectError for every method of a store.
func ExpectEachCallFails(t *testing.T, store storage.ObjectStore, path, want string, input bool) {
	t.Helper()
	ctx := t.Context()
	_, statErr := store.Stat(ctx, path)
	_, listErr := store.List(ctx, path)
	_, putIfErr := store.PutIf(ctx, path, []byte("lease"), "")
	for name, err := range map[string]error{
		"Stat": statErr, "List": listErr, "PutIf": putIfErr,
		"ReadAt":   store.ReadAt(ctx, storage.Object{Path: path}, make([]byte, 1), 0),
		"Put":      store.Put(ctx, path, io.NewSectionReader(strings.NewReader("trees"), 0, 5)),
		"CheckPut": store.CheckPut(ctx, path),
		"Remove":   store.Remove(ctx, path),
	} {
		ExpectError(t, name, err, want, input)
	}
}

// CheckFaults tests what storage.ObjectStore promises about a server that fails, whatever its protocol.
func CheckFaults(t *testing.T, open Open, path string) {
	const failing = "the server keeps failing, or cannot be reached"
	impatient := cloud.Limits{Stall: 5 * time.Millisecond, MaxBackoff: time.Microsecond}

	t.Run("busy", func(t *testing.T) {
		for _, status := range []int{408, 429, 500, 503} {
			var tries atomic.Int32
			store := open(t, QuickLimits(), func(w http.ResponseWriter, _ *http.Request) {
				tries.Add(1)
				w.WriteHeader(status)
			})
			ExpectEachCallFails(t, store, path, path+": "+failing, false)
			if tries.Load() != 7*cloud.Attempts {
				t.Errorf("seven calls made %d requests", tries.Load())
			}
		}
	})
	t.Run("hangs up", func(t *testing.T) {
		store := open(t, QuickLimits(), func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		ExpectEachCallFails(t, store, path, failing, false)
	})
	t.Run("silent", func(t *testing.T) {
		store := open(t, impatient, func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
		ExpectEachCallFails(t, store, path, "no data has moved", false)
		large := io.NewSectionReader(strings.NewReader(strings.Repeat("x", cloud.PartSize)), 0, cloud.PartSize)
		ExpectError(t, "an upload that fills the sockets' buffers", store.Put(t.Context(), path, large), "no data has moved", false)
	})
	t.Run("falls silent", func(t *testing.T) {
		store := open(t, impatient, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			_ = http.NewResponseController(w).Flush()
			<-t.Context().Done()
		})
		_, err := store.List(t.Context(), path)
		ExpectError(t, "List", err, "no data has moved", false)
		ExpectError(t, "ReadAt", store.ReadAt(t.Context(), storage.Object{Path: path}, make([]byte, 1), 0), "no data has moved", false)
	})
	t.Run("breaks off", func(t *testing.T) {
		const content = "0123456789"
		store := open(t, QuickLimits(), func(w http.ResponseWriter, r *http.Request) {
			var first, last int
			_, _ = fmt.Sscanf(r.Header.Get("Range")+r.Header.Get("X-Ms-Range"), "bytes=%d-%d", &first, &last)
			w.Header().Set("Content-Length", fmt.Sprint(last+1-first))
			w.WriteHeader(http.StatusPartialContent)
			_, _ = io.WriteString(w, content[first:first+1])
		})
		got := make([]byte, cloud.Attempts)
		if err := store.ReadAt(t.Context(), storage.Object{Path: path}, got, 2); err != nil || string(got) != "234567" {
			t.Errorf("got %q, %v", got, err)
		}
		ExpectError(t, "one break more", store.ReadAt(t.Context(), storage.Object{Path: path}, make([]byte, len(got)+1), 2), failing, false)
	})
}
