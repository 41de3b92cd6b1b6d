package gcs

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/xgbrun/xgbrun/internal/storage/storagetest"
)

// machine has settings in which every service of Google's is a server of the test.
type machine struct {
	// tokens gives the rest of a URL's path as a token, or for /computeMetadata, "machine".
	tokens string
	// refusal, unless 0, is the status that tokens answers with. lifetime is in seconds.
	refusal, lifetime atomic.Int32
}

func newMachine(t *testing.T, storage http.HandlerFunc) *machine {
	m := &machine{}
	m.lifetime.Store(3600)
	m.tokens = serve(t, func(w http.ResponseWriter, r *http.Request) {
		if status := m.refusal.Load(); status != 0 {
			http.Error(w, `{"error": "invalid_grant"}`, int(status))
			return
		}
		token := r.URL.Path[1:]
		if strings.HasPrefix(token, "computeMetadata") {
			token = "machine"
		}
		_, _ = fmt.Fprintf(w, `{"access_token": "%s-%s", "expires_in": %d}`, token, storagetest.Secret, m.lifetime.Load())
	})
	t.Setenv("GCE_METADATA_HOST", strings.TrimPrefix(m.tokens, "http://"))
	t.Setenv(endpointVariable, serve(t, storage)+"/storage/v1/")
	t.Setenv("HOME", t.TempDir())
	for _, name := range []string{emulatorVariable, "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_QUOTA_PROJECT", "CLOUDSDK_CONFIG"} {
		t.Setenv(name, "")
	}
	return m
}

func useCredentials(t *testing.T, content []byte) {
	file := filepath.Join(t.TempDir(), "credentials.json")
	if err := os.WriteFile(file, content, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
}

func (m *machine) useServiceAccount(t *testing.T, token string) {
	key, keyErr := rsa.GenerateKey(rand.Reader, 1024)
	content, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "tester@example.com", "token_uri": m.tokens + "/" + token,
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	if err := errors.Join(keyErr, err); err != nil {
		t.Fatal(err)
	}
	useCredentials(t, content)
}

// accepting describes an object to a request with some header, and refuses all others.
func accepting(header, value string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(header) != value {
			refuse(w, http.StatusUnauthorized, "Invalid Credentials")
			return
		}
		_, _ = io.WriteString(w, `{"size": "1"}`)
	}
}

func bearer(token string) http.HandlerFunc {
	return accepting("Authorization", "Bearer "+token+"-"+storagetest.Secret)
}

func stat(t *testing.T, s store) error {
	_, err := s.Stat(t.Context(), path)
	return err
}

func expectAccess(t *testing.T, s store) {
	t.Helper()
	if err := stat(t, s); err != nil {
		t.Error(err)
	}
}

func TestGoogleCredentialsComeFromAFileOrTheMachine(t *testing.T) {
	newMachine(t, bearer("machine"))
	expectAccess(t, newStore(storagetest.QuickLimits()))

	newMachine(t, bearer("account")).useServiceAccount(t, "account")
	expectAccess(t, newStore(storagetest.QuickLimits()))

	newMachine(t, accepting("X-Goog-User-Project", "payer"))
	t.Setenv("GOOGLE_CLOUD_QUOTA_PROJECT", "payer")
	expectAccess(t, newStore(storagetest.QuickLimits()))
}

func TestWithoutGoogleCredentialsOnlyAPublicBucketIsRead(t *testing.T) {
	newMachine(t, accepting("Authorization", "")).refusal.Store(http.StatusNotFound)
	expectAccess(t, newStore(storagetest.QuickLimits()))

	m := newMachine(t, bearer("machine"))
	m.refusal.Store(http.StatusNotFound)
	s := newStore(storagetest.QuickLimits())
	storagetest.ExpectError(t, "a private bucket", stat(t, s), "found no Google credentials", true)
	m.refusal.Store(0)
	expectAccess(t, s)
}

func TestGoogleCredentialsThatAreRefusedAreReadAgain(t *testing.T) {
	m := newMachine(t, bearer("new"))
	m.useServiceAccount(t, "old")
	s := newStore(storagetest.QuickLimits())
	storagetest.ExpectError(t, "the old key", stat(t, s), "check the credentials", true)
	m.useServiceAccount(t, "new")
	expectAccess(t, s)
}

func TestASourceOfGoogleCredentialsThatFailsIsBadInputOnlyAtTheStart(t *testing.T) {
	m := newMachine(t, bearer("account"))
	m.useServiceAccount(t, "account")
	s := newStore(storagetest.QuickLimits())
	m.refusal.Store(http.StatusServiceUnavailable)
	storagetest.ExpectError(t, "a busy source", stat(t, s), "cannot get Google credentials for now", false)
	m.refusal.Store(http.StatusBadRequest)
	storagetest.ExpectError(t, "a refusal", stat(t, s), "invalid_grant", true)

	m = newMachine(t, bearer("machine"))
	m.lifetime.Store(-1) // The token has to be renewed for each request.
	expectAccess(t, s)
	m.refusal.Store(http.StatusBadRequest)
	storagetest.ExpectError(t, "a later refusal", stat(t, s), "cannot renew the Google credentials", false)
}

func TestBadGoogleSettingsAreNamedWithoutTheirSecrets(t *testing.T) {
	m := newMachine(t, bearer("account"))
	for _, content := range []string{
		storagetest.Secret,
		`{"type": "service_account", "client_email": "a", "token_uri": "` + m.tokens + `", "private_key": "` + storagetest.Secret + `"}`,
	} {
		useCredentials(t, []byte(content))
		storagetest.ExpectError(t, content, stat(t, newStore(storagetest.QuickLimits())), "that the settings name", true)
	}
	t.Setenv(emulatorVariable, "ftp://")
	storagetest.ExpectError(t, "a bad emulator", stat(t, newStore(storagetest.QuickLimits())), "must name a server", true)
}
