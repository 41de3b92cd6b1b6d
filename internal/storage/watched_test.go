package storage

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage/stall"
)

// watched returns a context that ends with the first loss, as its cause.
func watched(t *testing.T, timeout time.Duration) context.Context {
	ctx, cancel := context.WithCancelCause(t.Context())
	return stall.With(ctx, &stall.Alarm{Timeout: timeout, Warn: func(string) {}, Lose: cancel})
}

func expectLoss(ctx context.Context, t *testing.T, want string) {
	t.Helper()
	if loss := context.Cause(ctx); !fault.IsLost(loss) || !strings.HasPrefix(loss.Error(), want) {
		t.Errorf("got %v, want the loss %s", loss, want)
	}
}

// slowDisk is a File that takes some time for each MiB.
type slowDisk struct {
	File
	*bytes.Reader
	perMiB time.Duration
}

func (d slowDisk) Open(context.Context) (Reader, error) { return newReader(d, d.Size(), ""), nil }
func (slowDisk) CostlyReads() bool                      { return false }
func (slowDisk) Close() error                           { return nil }
func (slowDisk) prefetch([]Range) error                 { return nil }

func (d slowDisk) ReadAt(p []byte, offset int64) (int, error) {
	time.Sleep(d.perMiB * time.Duration(len(p)>>20))
	return d.Reader.ReadAt(p, offset)
}

func TestALargeReadFromASlowDiskIsNoStall(t *testing.T) {
	content := bytes.Repeat([]byte("0123456"), 2<<20)
	read := func(t *testing.T, perMiB time.Duration) context.Context {
		ctx := watched(t, time.Minute)
		reader, err := watchedFile{File: slowDisk{Reader: bytes.NewReader(content), perMiB: perMiB}, path: "x"}.Open(ctx)
		succeed(t, err)
		defer reader.Close()
		got := make([]byte, len(content))
		if n, err := reader.ReadAt(got, 3); err != io.EOF || !bytes.Equal(got[:n], content[3:]) { //nolint:errorlint // It comes as it is.
			t.Errorf("read %d bytes, with %v", n, err)
		}
		return ctx
	}
	synctest.Test(t, func(t *testing.T) {
		succeed(t, context.Cause(read(t, 10*time.Second)))
		expectLoss(read(t, time.Minute), t, "x: reading it has made no progress for 1m0s")
	})
}

func TestABucketThatFallsSilentIsALoss(t *testing.T) {
	server.reset(map[string]string{"d/x": "rows"}, nil)
	match := findOne(t, "s3://b/d")
	front := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
	}))
	defer front.Close()
	usual := buckets[0]
	buckets[0] = newBucket(t, time.Hour, map[string]string{"AWS_ENDPOINT_URL": front.URL})
	defer func() { buckets[0] = usual }()

	const timeout = 20 * time.Millisecond
	ctx := watched(t, timeout)
	_, _ = Find(ctx, "s3://b/d", Search{})
	expectLoss(ctx, t, "s3://b/d: listing it has made no progress")

	ctx = watched(t, timeout)
	_, _ = Refind(ctx, []Match{match}, Search{})
	expectLoss(ctx, t, "s3://b/d: finding it has made no progress")

	ctx = watched(t, timeout)
	file := objectMatch(buckets[0].store, Object{Path: match.Path, Size: match.Size}, "", false).File
	reader, err := watchedFile{File: file, path: match.Path}.Open(ctx)
	succeed(t, err)
	defer reader.Close()
	_ = reader.Prefetch([]Range{{To: match.Size}})
	expectLoss(ctx, t, "s3://b/d/x: reading it has made no progress")
}
