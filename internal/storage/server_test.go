package storage

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/internal/storage/cloud"
)

// fakeS3 serves the one bucket "b" from memory.
type fakeS3 struct {
	mu      sync.Mutex
	objects map[string][]byte
	// parts has the parts so far of each upload that is open, by its key and their number.
	parts map[string]map[string][]byte
	// intercept, if set, may answer a request in place of the server, and says whether it did.
	intercept func(http.ResponseWriter, *http.Request) bool
}

// server is shared by all tests, because the package makes its client only once.
var server fakeS3

func TestMain(m *testing.M) {
	listener := httptest.NewServer(&server)
	defer listener.Close()
	temporary := os.TempDir()
	os.Clearenv()
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": listener.URL, "AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "secret",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_MAX_ATTEMPTS": "1", "TMPDIR": temporary,
	} {
		if err := os.Setenv(name, value); err != nil {
			log.Panic(err)
		}
	}
	m.Run()
}

// newBucket returns a backend with a session of its own, which reads the settings anew and does not pause before a retry.
// The settings are those of all tests, with these changes.
func newBucket(t *testing.T, stallLimit time.Duration, changes map[string]string) *bucket {
	for name, value := range changes {
		t.Setenv(name, value)
	}
	limits := cloud.Limits{Stall: stallLimit, MaxBackoff: time.Millisecond}
	return &bucket{scheme: s3Scheme, store: s3Store{&s3Session{limits: limits}}}
}

// refuse answers with an error of S3's. As from any server, the answer to HEAD has only the status.
func refuse(w http.ResponseWriter, status int, code string) bool {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	return true
}

// requests has a use of each kind of request but that for a part. They need the object "x", and leave it as it is.
var requests = map[string]func(context.Context, *bucket) error{
	"read": func(ctx context.Context, b *bucket) error {
		return b.store.ReadAt(ctx, Object{Path: "s3://b/x"}, make([]byte, 1), 0)
	},
	"stat": func(ctx context.Context, b *bucket) error {
		_, err := b.store.Stat(ctx, "s3://b/x")
		return err
	},
	"list": func(ctx context.Context, b *bucket) error {
		_, err := b.List(ctx, "s3://b")
		return err
	},
	"write":  func(ctx context.Context, b *bucket) error { return b.Write(ctx, "s3://b/y", []byte("trees")) },
	"check":  func(ctx context.Context, b *bucket) error { return b.store.CheckPut(ctx, "s3://b/y") },
	"remove": func(ctx context.Context, b *bucket) error { return b.Remove(ctx, "s3://b/y") },
}

// justX is what requests need the server to have.
var justX = map[string]string{"x": "0123456789"}

// reset leaves the server with just these objects.
func (s *fakeS3) reset(objects map[string]string, intercept func(http.ResponseWriter, *http.Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects = map[string][]byte{}
	for key, content := range objects {
		s.objects[key] = []byte(content)
	}
	s.parts = map[string]map[string][]byte{}
	s.intercept = intercept
}

func (s *fakeS3) expectNothingStored(t *testing.T) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.objects) != 0 || len(s.parts) != 0 {
		t.Errorf("the server has %d objects and %d open uploads", len(s.objects), len(s.parts))
	}
}

func (s *fakeS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // A body that breaks off shows in what is stored.
	r.Body = io.NopCloser(bytes.NewReader(body))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.intercept != nil && s.intercept(w, r) {
		return
	}
	bucket, key, _ := strings.Cut(r.URL.Path[1:], "/")
	content, found := s.objects[key]
	switch {
	case bucket != "b":
		w.WriteHeader(http.StatusNotFound)
	case key == "":
		s.list(w, r)
	case r.URL.Query().Has("uploads"):
		s.parts[key] = map[string][]byte{}
		_, _ = io.WriteString(w, "<Result><UploadId>1</UploadId></Result>")
	case r.URL.Query().Has("uploadId"):
		s.continueUpload(w, r, key, body)
	case r.Method == http.MethodPut && r.Header.Get("If-Match") != "" && !found:
		refuse(w, http.StatusNotFound, "NoSuchKey")
	case r.Method == http.MethodPut && found && !conditionsHold(r, content):
		refuse(w, http.StatusPreconditionFailed, "PreconditionFailed")
	case r.Method == http.MethodPut:
		s.objects[key] = body
		w.Header().Set("ETag", tagOf(body))
	case r.Method == http.MethodDelete:
		delete(s.objects, key)
	case !found:
		w.WriteHeader(http.StatusNotFound)
	default:
		w.Header().Set("ETag", tagOf(content))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}
}

// conditionsHold reports whether a request may replace an object.
func conditionsHold(r *http.Request, content []byte) bool {
	wanted := r.Header.Get("If-Match")
	return r.Header.Get("If-None-Match") == "" && (wanted == "" || wanted == tagOf(content))
}

func tagOf(content []byte) string { return fmt.Sprintf(`"%x"`, crc32.ChecksumIEEE(content)) }

// list gives one object on each page.
func (s *fakeS3) list(w http.ResponseWriter, r *http.Request) {
	const page = "<Result><IsTruncated>true</IsTruncated><NextContinuationToken>%s</NextContinuationToken>" +
		"<Contents><Key>%[1]s</Key><Size>%d</Size><ETag>%s</ETag></Contents></Result>"
	query := r.URL.Query()
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		if strings.HasPrefix(key, query.Get("prefix")) && key > query.Get("continuation-token") {
			_, _ = fmt.Fprintf(w, page, key, len(s.objects[key]), tagOf(s.objects[key]))
			return
		}
	}
	_, _ = io.WriteString(w, "<Result></Result>")
}

// continueUpload takes a request that comes twice, as one does that the client gave up on too soon.
func (s *fakeS3) continueUpload(w http.ResponseWriter, r *http.Request, key string, body []byte) {
	parts, open := s.parts[key]
	switch {
	case r.Method == http.MethodPut && open:
		parts[r.URL.Query().Get("partNumber")] = body
		w.Header().Set("ETag", tagOf(body))
	case r.Method == http.MethodPost && open:
		var whole []byte
		for i := range bytes.Count(body, []byte("<Part>")) {
			whole = append(whole, parts[fmt.Sprint(i+1)]...)
		}
		s.objects[key] = whole
		delete(s.parts, key)
	case r.Method == http.MethodDelete:
		delete(s.parts, key)
	}
	if r.Method == http.MethodPost {
		_, _ = io.WriteString(w, "<Result></Result>")
	}
}
