package storage

import (
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage/cloud"
)

func objectStore() ObjectStore { return For(s3Scheme).(*bucket).store }

func TestAFileIsWrittenReadAndRemoved(t *testing.T) {
	const path = "s3://b/models/a b.ubj"
	for _, content := range []string{"", "trees"} {
		server.reset(nil, nil)
		succeed(t, write(t, path, content))
		expectContent(t, path, content)
		succeed(t, For(path).Remove(t.Context(), path))
		_, err := Read(t.Context(), path)
		if !errors.Is(err, fs.ErrNotExist) || err.Error() != path+": no such bucket or object" {
			t.Errorf("a removed file gave %v", err)
		}
	}
}

func TestAListingHasEveryPageButNoFolderMarkers(t *testing.T) {
	server.reset(map[string]string{"d/": "", "d/a": "1", "d/sub/": "", "d/sub/b": "22", "other": "333"}, nil)
	objects, err := objectStore().List(t.Context(), "s3://b/d/")
	succeed(t, err)
	var got []string
	for _, object := range objects {
		got = append(got, fmt.Sprint(object.Path, " ", object.Size))
	}
	if !slices.Equal(got, []string{"s3://b/d/a 1", "s3://b/d/sub/b 2"}) {
		t.Errorf("got %q", got)
	}
}

func TestARangeIsReadOnlyFromTheVersionThatWasSeen(t *testing.T) {
	server.reset(map[string]string{"x": "0123456789"}, nil)
	described, err := objectStore().Stat(t.Context(), "s3://b/x")
	succeed(t, err)
	listed, err := objectStore().List(t.Context(), "s3://b/x")
	succeed(t, err)
	for _, object := range []Object{described, listed[0]} {
		got := make([]byte, 3)
		succeed(t, write(t, "s3://b/x", "0123456789"))
		succeed(t, objectStore().ReadAt(t.Context(), object, got, 4))
		if string(got) != "456" {
			t.Errorf("got %q", got)
		}
		succeed(t, write(t, "s3://b/x", "9876543210"))
		err = objectStore().ReadAt(t.Context(), object, got, 4)
		if !fault.IsInput(err) || err.Error() != "s3://b/x: the file changed while the job ran" {
			t.Errorf("a replaced file gave %v", err)
		}
	}
}

// breakOff answers so many downloads of content with just their first byte.
func breakOff(content string, times int) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		var first, last int
		_, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last)
		if err != nil || times == 0 {
			return false
		}
		times--
		w.Header().Set("Content-Length", fmt.Sprint(last+1-first))
		w.WriteHeader(http.StatusPartialContent)
		_, _ = io.WriteString(w, content[first:first+1])
		return true
	}
}

func TestADownloadThatBreaksOffGoesOnAFewTimes(t *testing.T) {
	const content = "0123456789"
	server.reset(map[string]string{"x": content}, breakOff(content, cloud.Attempts-1))
	expectContent(t, "s3://b/x", content)

	server.reset(map[string]string{"x": content}, breakOff(content, cloud.Attempts))
	_, err := Read(t.Context(), "s3://b/x")
	if err == nil || fault.IsInput(err) || !strings.Contains(err.Error(), "the server keeps failing") {
		t.Errorf("got %v", err)
	}
}

func TestACheckLeavesNoTraceAndNoticesAMistypedBucket(t *testing.T) {
	server.reset(nil, nil)
	succeed(t, Check(t.Context(), "s3://b/x"))
	server.expectNothingStored(t)

	// Some servers would accept the upload, and make the bucket.
	server.reset(nil, func(_ http.ResponseWriter, r *http.Request) bool { return r.Method != http.MethodHead })
	if err := Check(t.Context(), "s3://typo/x"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestALargeFileGoesInPartsAndAppearsWholeOrNotAtAll(t *testing.T) {
	content := strings.Repeat("0123456789", cloud.PartSize/10+1)
	var parts atomic.Int32
	server.reset(nil, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Has("partNumber") {
			parts.Add(1)
		}
		return false
	})
	succeed(t, write(t, "s3://b/x", content))
	expectContent(t, "s3://b/x", content)
	if parts.Load() != 2 {
		t.Errorf("it went in %d parts", parts.Load())
	}

	server.reset(nil, func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Get("partNumber") != "2" {
			return false
		}
		w.WriteHeader(http.StatusForbidden)
		return true
	})
	if err := write(t, "s3://b/x", content); !fault.IsInput(err) {
		t.Errorf("a refused part gave %v", err)
	}
	server.expectNothingStored(t)
}

func TestEveryUploadHasTheDigestThatObjectLockRequires(t *testing.T) {
	for _, content := range []string{"", "trees", strings.Repeat("x", cloud.PartSize+1)} {
		server.reset(nil, func(w http.ResponseWriter, r *http.Request) bool {
			hash := md5.New()
			_, _ = io.Copy(hash, r.Body)
			if r.Method == http.MethodPut && r.Header.Get("Content-MD5") != base64.StdEncoding.EncodeToString(hash.Sum(nil)) {
				return refuse(w, http.StatusBadRequest, "InvalidRequest")
			}
			return false
		})
		succeed(t, write(t, "s3://b/x", content))
		expectContent(t, "s3://b/x", content)
	}
}

func TestMetadataAndAdjacentRangesAreFetchedOnce(t *testing.T) {
	var fetched []string
	server.reset(map[string]string{"x": "0123456789"}, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet {
			fetched = append(fetched, r.Header.Get("Range"))
		}
		return false
	})
	file := findOne(t, "s3://b/x")
	metadata, err := file.OpenMetadata(t.Context())
	succeed(t, err)
	expectRange(t, metadata, 8, "89")
	metadata.Close()

	reader, err := file.Open(t.Context())
	succeed(t, err)
	defer reader.Close()
	succeed(t, reader.Prefetch([]Range{{2, 4}, {5, 7}, {0, 2}}))
	expectRange(t, reader, 1, "123")
	expectRange(t, reader, 5, "56")
	expectRange(t, reader, 8, "89")
	if err := reader.Prefetch([]Range{{0, 11}}); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a range past the end gave %v", err)
	}

	server.mu.Lock()
	defer server.mu.Unlock()
	if want := []string{"bytes=8-9", "bytes=0-3", "bytes=5-6"}; !slices.Equal(fetched, want) {
		t.Errorf("fetched %q, want %q", fetched, want)
	}
}

func TestAServerThatRefusesConditionsIsToldFromOneThatFails(t *testing.T) {
	for status, unsupported := range map[int]bool{http.StatusNotImplemented: true, http.StatusInternalServerError: false} {
		server.reset(nil, func(w http.ResponseWriter, _ *http.Request) bool { return refuse(w, status, "Code") })
		_, err := objectStore().PutIf(t.Context(), "s3://b/x", []byte("lease"), "")
		if err == nil || errors.Is(err, errors.ErrUnsupported) != unsupported {
			t.Errorf("the status %d gave %v", status, err)
		}
	}
}
