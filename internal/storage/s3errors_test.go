package storage

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage/cloud"
)

func TestOnlyWhatWouldBeRefusedAgainIsBadInput(t *testing.T) {
	const failing = "the server keeps failing, or cannot be reached"
	b := newBucket(t, time.Minute, nil)
	for _, c := range []struct {
		status     int
		code, want string
		input      bool
	}{
		{403, "AccessDenied", "the server refuses (AccessDenied); check the credentials", true},
		{403, "InvalidAccessKeyId", "the server refuses (InvalidAccessKeyId); check the credentials", true},
		{403, "SignatureDoesNotMatch", "the server refuses (SignatureDoesNotMatch); check the credentials", true},
		{400, "InvalidToken", "the server refuses (InvalidToken); check the credentials", true},
		{403, "InvalidObjectState", "restore it first", true},
		{404, "NoSuchBucket", "no such bucket or object", true},
		{400, "ExpiredToken", "the AWS credentials have expired", false},
		{400, "TokenRefreshRequired", "the AWS credentials have expired", false},
		{403, "RequestTimeTooSkewed", "this machine's clock", false},
		{400, "RequestTimeout", failing, false},
		{400, "IncompleteBody", failing, false},
		{400, "BadDigest", failing, false},
		{400, "KMS.ThrottlingException", failing, false},
		{408, "Timeout", failing, false},
		{429, "SlowDown", failing, false},
		{500, "InternalError", failing, false},
	} {
		server.reset(nil, func(w http.ResponseWriter, _ *http.Request) bool { return refuse(w, c.status, c.code) })
		for name, request := range requests {
			err := request(t.Context(), b)
			message := fmt.Sprint(err)
			if !strings.HasPrefix(message, "s3://b/") || !strings.Contains(message, c.want) || fault.IsInput(err) != c.input {
				t.Errorf("%s, answered with %s, gave %v (bad input: %t)", name, c.code, err, fault.IsInput(err))
			}
		}
	}
}

func TestAFaultOfTheMomentIsRetried(t *testing.T) {
	b := newBucket(t, time.Minute, map[string]string{"AWS_MAX_ATTEMPTS": "2"})
	for code, status := range map[string]int{"RequestTimeout": 400, "BadDigest": 400, "OperationAborted": 409, "Timeout": 408} {
		failed := false
		server.reset(nil, func(w http.ResponseWriter, _ *http.Request) bool {
			if failed {
				return false
			}
			failed = true
			return refuse(w, status, code)
		})
		succeed(t, b.Write(t.Context(), "s3://b/x", []byte(code)))
		expectContent(t, "s3://b/x", code)
	}
}

func TestAListingThatBreaksOffIsRetried(t *testing.T) {
	failed := false
	server.reset(justX, func(w http.ResponseWriter, _ *http.Request) bool {
		if failed {
			return false
		}
		failed = true
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "<Result>")
		return true
	})
	names, err := newBucket(t, time.Minute, map[string]string{"AWS_MAX_ATTEMPTS": "2"}).List(t.Context(), "s3://b")
	if err != nil || len(names) != 1 {
		t.Errorf("got %q, %v", names, err)
	}
}

func TestADroppedUploadIsNoMissingFile(t *testing.T) {
	server.reset(nil, func(w http.ResponseWriter, r *http.Request) bool {
		return r.Method == http.MethodPut && refuse(w, http.StatusNotFound, "NoSuchUpload")
	})
	err := write(t, "s3://b/x", strings.Repeat("x", cloud.PartSize+1))
	if err == nil || fault.IsInput(err) || !strings.Contains(err.Error(), "dropped the upload") {
		t.Errorf("got %v", err)
	}
}
