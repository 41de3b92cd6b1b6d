package azure

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/storage/cloud"
	"github.com/xgbrun/xgbrun/internal/storage/storagetest"
)

const (
	path = "az://box/x"
	sas  = "SharedAccessSignature=sv=2024-11-04&se=2100-01-01&sig=" + storagetest.Secret
)

// setOnly leaves just these of Azure's variables, given as name=value. No test looks for a machine's identity.
func setOnly(t *testing.T, variables ...string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AZURE_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential")
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// open returns a store with a SAS token, which is in the URL of each request.
func open(t *testing.T, limits cloud.Limits, handler http.HandlerFunc) storage.ObjectStore {
	setOnly(t, connectionVariable+"=BlobEndpoint="+serve(t, handler)+";"+sas)
	return newStore(limits)
}

func refusing(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("X-Ms-Error-Code", code)
		w.WriteHeader(status)
	}
}

func TestAzureOutlastsOrNamesTheFaultsOfItsServer(t *testing.T) {
	storagetest.CheckFaults(t, open, path)
}

func TestOnlyWhatAzureWouldRefuseAgainIsBadInput(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		status     int
		code, want string
		serverTime time.Time
		input      bool
	}{
		{403, "AuthenticationFailed", "(AuthenticationFailed); check the credentials", now, true},
		{403, "AuthorizationPermissionMismatch", "Storage Blob Data Contributor", now, true},
		{403, "AuthorizationFailure", "firewall", now, true},
		{409, "BlobArchived", "restore it first", now, true},
		{412, "ConditionNotMet", "the file changed", now, true},
		{400, "Md5Mismatch", "the server keeps failing", now, false},
		{403, "AuthenticationFailed", "this machine's clock", now.Add(time.Hour), false},
		{403, "AuthenticationFailed", "the Azure credentials have expired", now.AddDate(200, 0, 0), false},
	} {
		s := open(t, storagetest.QuickLimits(), func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Date", c.serverTime.UTC().Format(http.TimeFormat))
			refusing(c.status, c.code)(w, r)
		})
		storagetest.ExpectEachCallFails(t, s, path, c.want, c.input)
	}
}

func TestAMissingBlobCountsAsRemovedAndAsChanged(t *testing.T) {
	s := open(t, storagetest.QuickLimits(), refusing(http.StatusNotFound, "BlobNotFound"))
	if _, err := s.Stat(t.Context(), path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Stat gave %v", err)
	}
	if _, err := s.PutIf(t.Context(), path, nil, "0x1"); !errors.Is(err, storage.ErrChanged) {
		t.Errorf("PutIf gave %v", err)
	}
	if err := s.Remove(t.Context(), path); err != nil {
		t.Error(err)
	}
	for _, notABlob := range []string{"az://box", "az://box/", "az://box/.."} {
		storagetest.ExpectError(t, notABlob, s.Remove(t.Context(), notABlob), "it must name a file", true)
	}
}

func TestAListingOfAzureHasNoDirectoriesAndTheVersionsOfStat(t *testing.T) {
	const listing = `<EnumerationResults><Blobs>
		<Blob><Name>d/sub</Name><Properties><ResourceType>directory</ResourceType></Properties></Blob>
		<Blob><Name>d/old</Name><Properties/><Metadata><hdi_isfolder>true</hdi_isfolder></Metadata></Blob>
		<Blob><Name>d/marker/</Name><Properties/></Blob>
		<Blob><Name>d/a@b?</Name><Properties><Etag>0x8D</Etag><Content-Length>3</Content-Length></Properties></Blob>
	</Blobs><NextMarker/></EnumerationResults>`
	s := open(t, storagetest.QuickLimits(), func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead && r.URL.Path == "/box/d/a@b?" {
			w.Header().Set("ETag", `"0x8D"`)
			w.Header().Set("Content-Length", "3")
			return
		}
		_, _ = io.WriteString(w, listing)
	})
	want := storage.Object{Path: "abfs://box/d/a@b?", Size: 3, Version: "0x8D"}
	listed, listErr := s.List(t.Context(), "abfs://box/d/")
	described, statErr := s.Stat(t.Context(), want.Path)
	if err := errors.Join(listErr, statErr); err != nil || !slices.Equal(listed, []storage.Object{want}) || described != want {
		t.Errorf("got %v and %v, %v", listed, described, err)
	}
}

func TestAnUploadThatAzureLosesIsNoBadInput(t *testing.T) {
	s := open(t, storagetest.QuickLimits(), func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("blockid") {
			refusing(http.StatusCreated, "")(w, r)
		} else {
			refusing(http.StatusBadRequest, "InvalidBlockList")(w, r)
		}
	})
	content := io.NewSectionReader(strings.NewReader(strings.Repeat("x", cloud.PartSize+1)), 0, cloud.PartSize+1)
	storagetest.ExpectError(t, "Put", s.Put(t.Context(), path, content), "dropped the upload", false)
}
