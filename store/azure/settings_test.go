package azure

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/storage/storagetest"
)

func TestASecretGoesOnlyToItsOwnAccount(t *testing.T) {
	const (
		mine       = "abfss://box@mine.dfs.core.windows.net/a@b"
		other      = "abfss://box@other.dfs.core.windows.net/a"
		connection = connectionVariable + "="
	)
	for _, c := range []struct{ variables, path, want string }{
		{"AZURE_STORAGE_ACCOUNT=mine AZURE_STORAGE_KEY=k", "az://box/a@b", "https://mine.blob.core.windows.net/box k"},
		{"AZURE_STORAGE_ACCOUNT=mine AZURE_STORAGE_SAS_TOKEN=s", mine, "https://mine.blob.core.windows.net/box s"},
		{"AZURE_STORAGE_ACCOUNT=mine AZURE_STORAGE_SAS_TOKEN=s", other, "https://other.blob.core.windows.net/box "},
		{"AZURE_STORAGE_ACCOUNT=mine AZURE_STORAGE_KEY=k", "abfss://box@mine.dfs.core.chinacloudapi.cn",
			"https://mine.blob.core.chinacloudapi.cn/box k"},
		{"AZURE_STORAGE_ACCOUNT_KEY=k", other, "https://other.blob.core.windows.net/box k"},
		{"", "abfs://box@onelake.dfs.fabric.microsoft.com/a", "https://onelake.blob.fabric.microsoft.com/box "},
		{connection + "AccountName=mine;AccountKey=k==;EndpointSuffix=stack.example;", "abfss://box@mine.dfs.stack.example/a",
			"https://mine.blob.stack.example/box k=="},
		{connection + "AccountName=mine;AccountKey=k;EndpointSuffix=stack.example", mine, "https://mine.blob.core.windows.net/box "},
		{connection + "BlobEndpoint=https://mine.blob.core.windows.net/;SharedAccessSignature=s", mine,
			"https://mine.blob.core.windows.net/box s"},
		{connection + "BlobEndpoint=https://lake.example;SharedAccessSignature=s", "az://box", "https://lake.example/box s"},
		{connection + "BlobEndpoint=https://lake.example;SharedAccessSignature=s", other, "https://other.blob.core.windows.net/box "},
	} {
		setOnly(t, strings.Fields(c.variables)...)
		at, s, err := locate(c.path)
		if err != nil {
			t.Errorf("%+v gave %v", c, err)
			continue
		}
		address, err := containerURL(at, s)
		if got := address + " " + s.key + s.sas; err != nil || got != c.want {
			t.Errorf("%+v gave %q, %v", c, got, err)
		}
	}
}

func TestAllSpellingsOfABlobAreOneFile(t *testing.T) {
	setOnly(t, "AZURE_STORAGE_ACCOUNT=mine")
	const full = "abfss://box@mine.dfs.core.windows.net/d/a@b"
	spellings := []string{full, "az://box/d/a@b", "abfs://box/d/a@b", "abfs://box@mine.blob.core.windows.net/d/a@b"}
	for _, spelling := range spellings {
		if got := storage.Resolve(t.Context(), spelling); got != full {
			t.Errorf("%s resolves to %s", spelling, got)
		}
		for root, want := range map[string]bool{
			"az://box": true, "abfss://box@mine.dfs.core.windows.net/d/": true, "az://bo": false, "az://box/d/a": false,
			"abfss://box@other.dfs.core.windows.net": false, "s3://box": false,
		} {
			if (storage.Search{Confined: true, Roots: []string{root}}).Permits(spelling) != want {
				t.Errorf("under the root %s, %s is permitted: %t", root, spelling, !want)
			}
		}
	}
}

func stat(t *testing.T, s store) error {
	_, err := s.Stat(t.Context(), path)
	return err
}

func TestBadAzurePathsAndSettingsAreNamedWithoutTheirSecrets(t *testing.T) {
	setOnly(t)
	for bad, want := range map[string]string{
		"az://box/x":           "it names no storage account",
		"abfss://box@mine/x":   "it must have the form",
		"abfss://@a.dfs.b.c/x": "it must have the form",
		"abfss://box@mine.dfs.core.windows.net.example/x": "not in one of Azure's clouds",
	} {
		_, _, err := locate(bad)
		storagetest.ExpectError(t, bad, err, want, true)
	}

	endpoint := "BlobEndpoint=" + serve(t, refusing(http.StatusUnauthorized, "NoAuthenticationInformation"))
	for connection, want := range map[string]string{
		storagetest.Secret:                                            "neither AccountName nor BlobEndpoint",
		endpoint + "?sig=" + storagetest.Secret:                       "no valid account or endpoint",
		endpoint + ";AccountKey=" + storagetest.Secret:                "not the name of its account",
		endpoint + ";AccountName=a;AccountKey=!" + storagetest.Secret: "not base64",
		endpoint + ";SharedAccessSignature=" + storagetest.Secret:     "does not have the form",
		endpoint: "found no Azure credentials",
	} {
		setOnly(t, connectionVariable+"="+connection)
		storagetest.ExpectError(t, connection, stat(t, newStore(storagetest.QuickLimits())), want, true)
	}
}

// The identity is that of an App Service, whose address comes from the environment.
func TestAnAzureIdentityThatFailsIsBadInputOnlyAtTheStart(t *testing.T) {
	var refusal atomic.Int32
	tokens := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if status := refusal.Load(); status != 0 {
			http.Error(w, `{"message": "no such identity"}`, int(status))
			return
		}
		const token = `{"access_token": %q, "expires_on": "%d", "resource": "https://storage.azure.com", "token_type": "Bearer"}`
		_, _ = fmt.Fprintf(w, token, storagetest.Secret, time.Now().Unix()) // It has to be renewed for each request.
	})
	blobs := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+storagetest.Secret {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer blobs.Close()
	// Go reads the file once, at the first use of TLS. No other test here has one.
	trusted := filepath.Join(t.TempDir(), "trusted.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: blobs.Certificate().Raw})
	if err := os.WriteFile(trusted, certificate, 0o600); err != nil {
		t.Fatal(err)
	}
	setOnly(t, "AZURE_TOKEN_CREDENTIALS=ManagedIdentityCredential", "IDENTITY_ENDPOINT="+tokens, "IDENTITY_HEADER=tests",
		"AZURE_STORAGE_SERVICE_ENDPOINT="+blobs.URL, "SSL_CERT_FILE="+trusted)

	s := newStore(storagetest.QuickLimits())
	refusal.Store(http.StatusServiceUnavailable)
	storagetest.ExpectError(t, "a busy source", stat(t, s), "cannot get Azure credentials for now", false)
	refusal.Store(http.StatusBadRequest)
	storagetest.ExpectError(t, "a refusal", stat(t, s), "no such identity", true)
	refusal.Store(0)
	if err := stat(t, s); err != nil {
		t.Error(err)
	}
	refusal.Store(http.StatusBadRequest)
	storagetest.ExpectError(t, "a later refusal", stat(t, s), "cannot renew the Azure credentials", false)

	refusal.Store(0)
	t.Setenv("AZURE_STORAGE_SERVICE_ENDPOINT", tokens)
	storagetest.ExpectError(t, "a plain endpoint", stat(t, newStore(storagetest.QuickLimits())), "not sent without TLS", true)
}
