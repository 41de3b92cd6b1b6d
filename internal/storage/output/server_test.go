package output

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

// objects has the content of each key in the one bucket, "b", that serveS3 has.
var objects sync.Map

func TestMain(m *testing.M) {
	server := httptest.NewServer(http.HandlerFunc(serveS3))
	defer server.Close()
	temporary := os.TempDir()
	os.Clearenv()
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "secret",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true",
		"TMPDIR": temporary,
	} {
		if err := os.Setenv(name, value); err != nil {
			log.Panic(err)
		}
	}
	m.Run()
}

func emptyBucketFolder(t *testing.T) string {
	t.Cleanup(objects.Clear)
	return "s3://b/folder"
}

// serveS3 is enough of S3 for small files. It lets an upload in parts begin and be given up, which is how a path is checked.
func serveS3(w http.ResponseWriter, r *http.Request) {
	bucket, key, _ := strings.Cut(r.URL.Path[1:], "/")
	content, found := objects.Load(key)
	switch {
	case bucket != "b":
		w.WriteHeader(http.StatusNotFound)
	case key == "":
		listing := ""
		for name := range objects.Range {
			listing += fmt.Sprintf("<Contents><Key>%s</Key></Contents>", name)
		}
		_, _ = fmt.Fprintf(w, "<Result>%s</Result>", listing)
	case r.URL.Query().Has("uploads"):
		_, _ = io.WriteString(w, "<Result><UploadId>1</UploadId></Result>")
	case r.URL.Query().Has("uploadId"):
		w.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodPut:
		body, _ := io.ReadAll(r.Body) // A body that breaks off shows in what is stored.
		objects.Store(key, body)
	case r.Method == http.MethodDelete:
		objects.Delete(key)
	case !found:
		w.WriteHeader(http.StatusNotFound)
	default:
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content.([]byte)))
	}
}
