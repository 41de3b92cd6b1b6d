package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/job"
)

// testCatalog serves one table under any name, and records the requests.
type testCatalog struct {
	url      string
	mu       sync.Mutex
	requests []string
}

// newTestCatalog starts a catalog. spoil may answer a request in its place, and then returns true. It is told the request's number.
func newTestCatalog(t *testing.T, config string, spoil func(n int, w http.ResponseWriter, r *http.Request) bool) *testCatalog {
	for _, name := range []string{tokenVariable, credentialVariable, oauthURLVariable, scopeVariable} {
		t.Setenv(name, "")
	}
	x := newTable(t)
	x.add(0, 1, x.dataFile("a", nil))
	x.commit(1)
	loaded := fmt.Sprintf(`{"metadata": %s}`, x.metadataText())
	c := &testCatalog{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		c.mu.Lock()
		c.requests = append(c.requests, strings.TrimSpace(r.RequestURI+" "+r.Header.Get("Authorization")+string(body)))
		n := len(c.requests)
		c.mu.Unlock()
		switch {
		case spoil != nil && spoil(n, w, r):
		case r.Method == http.MethodPost:
			_, _ = io.WriteString(w, `{"access_token": "issued"}`)
		case strings.HasSuffix(r.URL.Path, "/config"):
			_, _ = io.WriteString(w, config)
		default:
			_, _ = io.WriteString(w, loaded)
		}
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *testCatalog) seen() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests
}

// load loads a table without long pauses.
func load(ctx context.Context, serverURL string, timeout time.Duration) error {
	source, err := newCatalog("iceberg+"+serverURL+"/db.t", storage.Search{})
	if err != nil {
		return err
	}
	source.firstPause = time.Microsecond
	source.timeout = timeout
	_, err = source.loadTable(ctx)
	return err
}

func answerWith(status int, body string) func(int, http.ResponseWriter, *http.Request) bool {
	return func(_ int, w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
		return true
	}
}

func TestCatalogRequests(t *testing.T) {
	for _, c := range []struct {
		path, config      string
		token, credential string
		want              []string
	}{
		{path: "/db.t", config: `{}`, want: []string{"/v1/config", "/v1/namespaces/db/tables/t"}},
		{
			path: "/api/v1/a.b%2Ec.t+ü?warehouse=s3://w", config: `{"defaults": {"prefix": "no"}, "overrides": {"prefix": "main%7Cw/x"}}`,
			token: "given\n", credential: "not:used",
			want: []string{
				"/api/v1/config?warehouse=s3%3A%2F%2Fw Bearer given",
				"/api/v1/main%7Cw/x/namespaces/a%1Fb.c/tables/t%2B%C3%BC Bearer given",
			},
		},
		{
			path: "/api/a.b.t", config: `{"defaults": {"prefix": "p", "namespace-separator": "%2E"}}`, credential: "me:pass:word",
			want: []string{
				"/api/v1/oauth/tokens client_id=me&client_secret=pass%3Aword&grant_type=client_credentials&scope=catalog",
				"/api/v1/config Bearer issued", "/api/v1/p/namespaces/a%2Eb/tables/t Bearer issued",
			},
		},
	} {
		server := newTestCatalog(t, c.config, nil)
		t.Setenv(tokenVariable, c.token)
		t.Setenv(credentialVariable, c.credential)
		snapshot, err := Read(t.Context(), table.Request{Path: "iceberg+" + server.url + c.path})
		must(t, err)
		expect(t, fileNames(snapshot), []string{"a"})
		expect(t, server.seen(), c.want)
	}
}

func TestTokensMayComeFromAnotherServer(t *testing.T) {
	server, tokens := newTestCatalog(t, `{}`, nil), newTestCatalog(t, "", nil)
	t.Setenv(credentialVariable, "secret")
	t.Setenv(oauthURLVariable, tokens.url+"/token")
	t.Setenv(scopeVariable, "all")
	must(t, load(t.Context(), server.url, time.Minute))
	expect(t, tokens.seen(), []string{"/token client_secret=secret&grant_type=client_credentials&scope=all"})
	expect(t, server.seen()[0], "/v1/config Bearer issued")
}

func TestSomeCatalogsAreRefusedBeforeAnyRequest(t *testing.T) {
	server := newTestCatalog(t, `{}`, nil)
	base := "iceberg+" + server.url
	for path, words := range map[string]string{
		base:                      "NAMESPACE.TABLE",
		base + "/table":           "NAMESPACE.TABLE",
		base + "/db..t":           "NAMESPACE.TABLE",
		base + "/db.t?token=hush": "takes no credentials",
		strings.Replace(base, "//", "//me:hush@", 1) + "/db.t": "takes no credentials",
	} {
		_, err := Read(t.Context(), table.Request{Path: path})
		expectRefusal(t, err, words)
		expect(t, strings.Contains(err.Error(), "hush"), false)
	}
	confined := table.Files{Search: storage.Search{Confined: true, Roots: []string{"/"}}}
	_, err := Read(t.Context(), table.Request{Path: base + "/db.t", Files: confined})
	expectRefusal(t, err, "data roots")
	expect(t, server.seen(), nil)
}

func TestACatalogsRefusalIsNotRetriedAndShowsNoSecret(t *testing.T) {
	for _, c := range []struct {
		status                        int
		body, token, credential, want string
	}{
		{status: 401, want: "(status 401); set XGBRUN_ICEBERG_TOKEN"},
		{status: 403, token: "hush", body: `{"error": {"message": "hush may not"}}`, want: `"*** may not"); check the credentials`},
		{status: 400, credential: "me:hush", body: `{"error": "x", "error_description": "not hush"}`, want: `400: "not ***")`},
		{status: 404, credential: "me:hush", want: "set XGBRUN_ICEBERG_OAUTH_URL"},
		{status: 307, credential: "me:hush", want: "give the URL that it redirects to"},
		{status: 404, want: "check the URL and the warehouse"},
		{status: 200, body: "<html>", want: "does not answer as an Iceberg REST catalog"},
	} {
		server := newTestCatalog(t, "", answerWith(c.status, c.body))
		t.Setenv(tokenVariable, c.token)
		t.Setenv(credentialVariable, c.credential)
		expectRefusal(t, load(t.Context(), server.url, time.Minute), c.want)
		expect(t, len(server.seen()), 1)
	}
}

func TestACatalogsFaultsAreRetried(t *testing.T) {
	server := newTestCatalog(t, `{}`, func(n int, w http.ResponseWriter, _ *http.Request) bool {
		switch n {
		case 1, 4:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			w.WriteHeader(http.StatusTooManyRequests)
		case 5:
			w.Header().Set("Content-Length", "100") // The answer breaks off.
		default:
			return false
		}
		return true
	})
	must(t, load(t.Context(), server.url, time.Minute))
	expect(t, len(server.seen()), 6)

	failing := newTestCatalog(t, "", answerWith(500, ""))
	expect(t, fault.From(load(t.Context(), failing.url, time.Minute)).Kind, job.ErrorFailed)
	expect(t, len(failing.seen()), 6)
}

func TestASilentCatalogIsGivenUpOn(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	silent := newTestCatalog(t, "", func(_ int, _ http.ResponseWriter, r *http.Request) bool {
		<-r.Context().Done()
		return true
	})
	expect(t, fault.From(load(ctx, silent.url, time.Millisecond)).Kind, job.ErrorFailed)
	time.AfterFunc(time.Millisecond, cancel)
	if err := load(ctx, silent.url, time.Hour); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func TestMistakesInTLSAreTheInputs(t *testing.T) {
	plain := newTestCatalog(t, `{}`, nil)
	expectRefusal(t, load(t.Context(), strings.Replace(plain.url, "http", "https", 1), time.Minute), "write iceberg+http://")

	unknown := httptest.NewUnstartedServer(http.NotFoundHandler())
	unknown.Config.ErrorLog = log.New(io.Discard, "", 0)
	unknown.StartTLS()
	defer unknown.Close()
	expectRefusal(t, load(t.Context(), unknown.URL, time.Minute), "cannot trust the catalog")
}
