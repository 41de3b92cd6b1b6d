package gcs

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/compute/metadata"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/storage/cloud"
)

const (
	// emulatorVariable names a server that takes no credentials, as it does for all of Google's libraries.
	emulatorVariable = "STORAGE_EMULATOR_HOST"
	// endpointVariable names another way to Google, such as Private Service Connect, as it does for gcloud.
	endpointVariable = "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE"

	// scope is wide since a source of credentials may need it to act as a service account. Roles decide what is allowed.
	scope = "https://www.googleapis.com/auth/cloud-platform"
)

// connect makes a client of the settings that Google's own tools use.
func connect(ctx context.Context, limits cloud.Limits) (_ *client, err error) {
	c := &client{http: cloud.NewClient(limits), server: "https://storage.googleapis.com"}
	if os.Getenv(emulatorVariable) != "" {
		c.server, err = serverIn(emulatorVariable, "http")
		return c, err
	}
	if os.Getenv(endpointVariable) != "" {
		c.server, err = serverIn(endpointVariable, "https")
		if err != nil {
			return nil, err
		}
	}

	found, err := storage.Await(ctx, func() (*auth.Credentials, error) { // Looking for a metadata server takes no context.
		return credentials.DetectDefault(&credentials.DetectOptions{Scopes: []string{scope}, Client: &http.Client{Timeout: limits.Stall}})
	})
	if err == nil {
		_, err = found.Token(ctx)
	}
	if err == nil {
		c.tokens = found
		c.quotaProject, err = found.QuotaProjectID(ctx)
	}
	switch {
	case err == nil, hasNoCredentials(err):
		return c, nil
	case isTemporary(err):
		return nil, cloud.Temporary(fault.Failed("cannot get Google credentials for now: %s", describe(err)))
	}
	return nil, fault.Input("cannot get the Google credentials that the settings name: %s; check the credentials", describe(err))
}

// serverIn returns the start of the API's URLs from a variable, which may lack the scheme, and may end in the API's path.
func serverIn(variable, scheme string) (string, error) {
	server := os.Getenv(variable)
	if !strings.Contains(server, "://") {
		server = scheme + "://" + server
	}
	parsed, err := url.Parse(server)
	if err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return "", fault.Input("%s must name a server, as in %s://host:4443", variable, scheme)
	}
	return strings.TrimSuffix(strings.TrimSuffix(server, "/"), apiRoot), nil
}

// hasNoCredentials reports whether an error says that the machine has none: it is outside Google, or has no service account.
func hasNoCredentials(err error) bool {
	_, noAccount := errors.AsType[metadata.NotDefinedError](err)
	return noAccount || strings.Contains(err.Error(), "could not find default credentials")
}

// temporaryStatus matches a fault of the moment where the library gives the status only in words.
var temporaryStatus = regexp.MustCompile(`(status code|cannot fetch token:) (5\d\d|408|429)\b`)

// isTemporary reports whether a source of credentials has failed for a reason that may pass.
func isTemporary(err error) bool {
	if refusal, ok := errors.AsType[*auth.Error](err); ok && refusal.Response != nil {
		return cloud.IsTemporaryStatus(refusal.Response.StatusCode)
	}
	if refusal, ok := errors.AsType[*metadata.Error](err); ok {
		return cloud.IsTemporaryStatus(refusal.Code)
	}
	_, unreachable := errors.AsType[*url.Error](err)
	return unreachable || temporaryStatus.MatchString(err.Error())
}

// describe words an error of a source of credentials. What follows its first line may be a program's output, with a token in it.
func describe(err error) string {
	text := err.Error()
	if _, isRefusal := errors.AsType[*auth.Error](err); !isRefusal {
		text, _, _ = strings.Cut(text, "\n")
	}
	return cloud.OneLine(text)
}

// renewalError is the error for credentials that worked before. That is no mistake in the job.
func renewalError(path string, err error) error {
	failure := fault.Failed("%s: cannot renew the Google credentials: %s", path, describe(err))
	if isTemporary(err) {
		return cloud.Temporary(failure)
	}
	return cloud.BadCredentials(failure)
}
