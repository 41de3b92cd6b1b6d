package cloud

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/xgbrun/xgbrun/internal/storage/stall"
)

type clientFunc func(*http.Request) (*http.Response, error)

func (f clientFunc) Do(r *http.Request) (*http.Response, error) { return f(r) }

// slowReader gives a byte every 59 seconds.
type slowReader struct{ io.Reader }

func (r slowReader) Read(p []byte) (int, error) {
	time.Sleep(59 * time.Second)
	return iotest.OneByteReader(r.Reader).Read(p)
}

func TestASlowTransferIsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent *http.Request
		echo := clientFunc(func(r *http.Request) (*http.Response, error) {
			sent = r
			body := make([]byte, r.ContentLength)
			_, err := io.ReadFull(slowReader{r.Body}, body)
			return &http.Response{Body: io.NopCloser(slowReader{strings.NewReader(string(body))})}, err
		})
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPut, "/", strings.NewReader("trees"))
		response, err := StallGuard{Next: echo, Limit: time.Minute}.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		got, err := io.ReadAll(response.Body)
		if err := errors.Join(err, sent.Context().Err()); err != nil || string(got) != "trees" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestBytesThatTrickleFromABucketAreProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := clientFunc(func(*http.Request) (*http.Response, error) {
			return &http.Response{Body: io.NopCloser(slowReader{strings.NewReader("trees")})}, nil
		})
		alarm := &stall.Alarm{Timeout: 2 * time.Minute, Warn: func(string) {}, Lose: func(loss error) { t.Error(loss) }}
		err := stall.During(stall.With(t.Context(), alarm), "reading", "x", func(ctx context.Context) error {
			response, err := StallGuard{Next: slow, Limit: time.Minute}.Do(httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
			if err != nil {
				return err
			}
			defer response.Body.Close()
			_, err = io.ReadAll(response.Body)
			return err
		})
		if err != nil {
			t.Error(err)
		}
	})
}
