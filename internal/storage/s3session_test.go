package storage

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage/cloud"
)

func signedWith(r *http.Request, part string) bool {
	return strings.Contains(r.Header.Get("Authorization"), part)
}

func TestABucketInAnotherRegionIsFoundOnce(t *testing.T) {
	for _, c := range []struct {
		status      int
		code        string
		namesRegion bool
	}{
		{301, "PermanentRedirect", true},
		{307, "TemporaryRedirect", true},
		{400, "AuthorizationHeaderMalformed", false},
	} {
		for name, request := range requests {
			b := newBucket(t, time.Minute, nil)
			server.reset(justX, func(w http.ResponseWriter, r *http.Request) bool {
				if signedWith(r, "/eu-west-1/s3/") {
					return false
				}
				if c.namesRegion || (r.Method == http.MethodHead && r.URL.Path == "/b") {
					w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
				}
				return refuse(w, c.status, c.code)
			})
			if err := request(t.Context(), b); err != nil {
				t.Errorf("%s, answered with %s, gave %v", name, c.code, err)
			}

			server.reset(justX, func(_ http.ResponseWriter, r *http.Request) bool {
				home := map[string]string{"/b/y": "/eu-west-1/s3/", "/other/y": "/us-east-1/s3/"}[r.URL.Path]
				if !signedWith(r, home) {
					t.Errorf("after %s, a request for %s was not signed for %s", name, r.URL.Path, home)
				}
				return true
			})
			succeed(t, b.Remove(t.Context(), "s3://b/y"))
			succeed(t, b.Remove(t.Context(), "s3://other/y"))
		}
	}
}

func TestWithoutCredentialsAPublicBucketIsRead(t *testing.T) {
	b := newBucket(t, time.Minute, map[string]string{"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""})
	server.reset(justX, func(w http.ResponseWriter, r *http.Request) bool {
		reads := r.Method == http.MethodGet || r.Method == http.MethodHead
		return (!reads || r.Header.Get("Authorization") != "") && refuse(w, http.StatusForbidden, "AccessDenied")
	})
	for _, name := range []string{"stat", "list", "read"} {
		succeed(t, requests[name](t.Context(), b))
	}
	if err := requests["check"](t.Context(), b); !fault.IsInput(err) || !strings.Contains(err.Error(), "found no AWS credentials") {
		t.Errorf("a write gave %v", err)
	}
}

// profileIn returns the settings that take credentials from a file, and a function that replaces its profile.
func profileIn(t *testing.T) (settings map[string]string, replace func(lines string)) {
	file := filepath.Join(t.TempDir(), "credentials")
	settings = map[string]string{"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "AWS_SHARED_CREDENTIALS_FILE": file}
	return settings, func(lines string) { succeed(t, os.WriteFile(file, []byte("[default]\n"+lines), 0o600)) }
}

func TestCredentialsThatAreRefusedAreReadAgain(t *testing.T) {
	const keys = "aws_secret_access_key = secret\naws_access_key_id = "
	settings, replace := profileIn(t)
	for _, c := range []struct {
		before string
		status int
		code   string
	}{
		{keys + "old", 400, "ExpiredToken"},
		{keys + "old", 403, "InvalidAccessKeyId"},
		{"", 403, "AccessDenied"},
	} {
		for name, request := range requests {
			replace(c.before)
			b := newBucket(t, time.Minute, settings)
			server.reset(justX, nil)
			succeed(t, request(t.Context(), b))

			replace(keys + "new")
			server.reset(justX, func(w http.ResponseWriter, r *http.Request) bool {
				return !signedWith(r, "Credential=new/") && refuse(w, c.status, c.code)
			})
			if err := request(t.Context(), b); err != nil {
				t.Errorf("%s, answered with %s, gave %v", name, c.code, err)
			}
		}
	}
}

func TestASourceOfCredentialsThatFailsIsBadInputOnlyAtTheStart(t *testing.T) {
	server.reset(justX, nil)
	answer := filepath.Join(t.TempDir(), "answer")
	settings, replace := profileIn(t)
	replace(fmt.Sprintf("credential_process = /bin/cat %[1]s 2>/dev/null && /bin/rm %[1]s", answer))
	settings["PATH"] = "/bin"
	b := newBucket(t, time.Minute, settings)
	if err := requests["list"](t.Context(), b); !fault.IsInput(err) || !strings.Contains(err.Error(), "cannot get the AWS credentials") {
		t.Errorf("at the start it gave %v", err)
	}

	const shortLived = `{"Version": 1, "AccessKeyId": "a", "SecretAccessKey": "s", "Expiration": "2001-01-01T00:00:00Z"}`
	succeed(t, os.WriteFile(answer, []byte(shortLived), 0o600))
	if err := requests["list"](t.Context(), b); err == nil || fault.IsInput(err) || !strings.Contains(err.Error(), "cannot renew") {
		t.Errorf("later it gave %v", err)
	}
}

func TestTheRequesterPaysOnlyIfItSaysSo(t *testing.T) {
	server.reset(justX, func(w http.ResponseWriter, r *http.Request) bool {
		pays := r.Header.Get("X-Amz-Request-Payer") == "requester" && signedWith(r, "x-amz-request-payer")
		return !pays && refuse(w, http.StatusForbidden, "AccessDenied")
	})
	for value, want := range map[string]string{"": "AWS_REQUEST_PAYER=requester", "no": "set it to requester, or not at all"} {
		b := newBucket(t, time.Minute, map[string]string{payerVariable: value})
		for name, request := range requests {
			if err := request(t.Context(), b); !fault.IsInput(err) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s with %q gave %v", name, value, err)
			}
		}
	}
	b := newBucket(t, time.Minute, map[string]string{payerVariable: "requester"})
	for _, request := range requests {
		succeed(t, request(t.Context(), b))
	}
	succeed(t, b.Write(t.Context(), "s3://b/y", make([]byte, cloud.PartSize+1)))
}
