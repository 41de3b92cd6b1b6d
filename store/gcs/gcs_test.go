package gcs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/storage/cloud"
	"github.com/xgbrun/xgbrun/internal/storage/storagetest"
)

const path = "gs://b/x"

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// open returns a store that takes a handler for an emulator.
func open(t *testing.T, limits cloud.Limits, handler http.HandlerFunc) storage.ObjectStore {
	t.Setenv(emulatorVariable, strings.TrimPrefix(serve(t, handler), "http://"))
	return newStore(limits)
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"error": {"code": %d, "message": %q}}`, status, message)
}

func TestGCSOutlastsOrNamesTheFaultsOfItsServer(t *testing.T) { storagetest.CheckFaults(t, open, path) }

func TestOnlyWhatGCSWouldRefuseAgainIsBadInput(t *testing.T) {
	for _, c := range []struct {
		status        int
		message, want string
		input         bool
	}{
		{401, "Invalid Credentials", "(401: Invalid Credentials); check the credentials", true},
		{403, "a@b does not have\nstorage.objects.get access.", "(403: a@b does not have storage.objects.get access); check", true},
		{400, "Bucket is a requester pays bucket but no user project provided.", "GOOGLE_CLOUD_QUOTA_PROJECT", true},
		{412, "At least one of the pre-conditions you specified did not hold.", "the file changed", true},
		{400, `Provided MD5 hash "a" doesn't match calculated MD5 hash "b".`, "the server keeps failing", false},
	} {
		m := newMachine(t, func(w http.ResponseWriter, _ *http.Request) { refuse(w, c.status, c.message) })
		m.useServiceAccount(t, "first")
		storagetest.ExpectEachCallFails(t, newStore(storagetest.QuickLimits()), path, c.want, c.input)
	}
}

func TestAMissingObjectOfGCSCountsAsRemoved(t *testing.T) {
	s := open(t, storagetest.QuickLimits(), func(w http.ResponseWriter, r *http.Request) {
		if r.URL.EscapedPath() != "/storage/v1/b/b/o/d%2Fa%20b%3F%23%2541" {
			t.Errorf("it asked for %s", r.URL)
		}
		refuse(w, http.StatusNotFound, "No such object")
	})
	const missing = "gs://b/d/a b?#%41"
	if _, err := s.Stat(t.Context(), missing); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Stat gave %v", err)
	}
	if err := s.Remove(t.Context(), missing); err != nil {
		t.Error(err)
	}
	storagetest.ExpectError(t, "a bucket", s.Remove(t.Context(), "gs://b/"), "it must name a file", true)
}

func TestAListingOfGCSHasEveryPageButNoFolderMarkers(t *testing.T) {
	pages := map[string]string{
		"":  `{"items": [{"name": "d/", "size": "0"}, {"name": "d/a", "size": "5000000000", "generation": "7"}], "nextPageToken": "1"}`,
		"1": `{"nextPageToken": "2"}`,
		"2": `{"items": [{"name": "d/sub/b", "size": "2", "generation": "8"}]}`,
	}
	s := open(t, storagetest.QuickLimits(), func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, pages[r.URL.Query().Get("pageToken")])
	})
	got, err := s.List(t.Context(), "gs://b/d/")
	want := []storage.Object{{Path: "gs://b/d/a", Size: 5e9, Version: "7"}, {Path: "gs://b/d/sub/b", Size: 2, Version: "8"}}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestADownloadFromGCSNeverGivesOtherBytes(t *testing.T) {
	s := open(t, storagetest.QuickLimits(), func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("ifGenerationMatch") == "6" {
			w.WriteHeader(http.StatusPreconditionFailed)
			return
		}
		w.Header().Set("X-Goog-Generation", "8")
		_, _ = io.WriteString(w, "the whole object")
	})
	for _, version := range []string{"6", "7"} {
		err := s.ReadAt(t.Context(), storage.Object{Path: path, Version: version}, make([]byte, 1), 0)
		if !errors.Is(err, storage.ErrChanged) {
			t.Errorf("the version %s gave %v", version, err)
		}
	}
	err := s.ReadAt(t.Context(), storage.Object{Path: path, Version: "8"}, make([]byte, 1), 4)
	storagetest.ExpectError(t, "a range that is ignored", err, "does not send parts", true)
}

// uploads answers the start of an upload, and passes its parts on.
func uploads(part http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			w.Header().Set("Location", "/upload?upload_id="+storagetest.Secret)
			return
		}
		part(w, r)
	}
}

func TestAnUploadToGCSGoesOnFromWhatTheServerHasKept(t *testing.T) {
	content := bytes.Repeat([]byte("0123456789"), cloud.PartSize/10+1)
	var kept []byte
	var starts []int
	s := open(t, storagetest.QuickLimits(), uploads(func(w http.ResponseWriter, r *http.Request) {
		var first int
		_, _ = fmt.Sscanf(r.Header.Get("Content-Range"), "bytes %d-", &first)
		starts = append(starts, first)
		body, _ := io.ReadAll(r.Body)
		switch len(starts) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			kept = body[:1<<20]
			w.Header().Set("Range", fmt.Sprint("bytes=0-", len(kept)-1))
			w.WriteHeader(statusResumeIncomplete)
		default:
			kept = append(kept, body...)
		}
	}))
	err := s.Put(t.Context(), path, section(content))
	if err != nil || !bytes.Equal(kept, content) || !slices.Equal(starts, []int{0, 0, 1 << 20}) {
		t.Errorf("the parts started at %v, and the server has %d bytes: %v", starts, len(kept), err)
	}
}

func TestAnUploadThatGCSLosesIsNoBadInput(t *testing.T) {
	content := section(make([]byte, cloud.PartSize+1))
	for status, want := range map[int]string{404: "dropped the upload", 410: "dropped the upload", 308: "no progress", 0: "keeps failing"} {
		s := open(t, storagetest.QuickLimits(), uploads(func(w http.ResponseWriter, r *http.Request) {
			if status == 0 {
				panic(http.ErrAbortHandler)
			}
			_, _ = io.Copy(io.Discard, r.Body)
			w.WriteHeader(status)
		}))
		storagetest.ExpectError(t, fmt.Sprint("the status ", status), s.Put(t.Context(), path, content), want, false)
	}
}
