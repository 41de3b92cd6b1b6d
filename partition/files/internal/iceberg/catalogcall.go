package iceberg

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
)

const (
	catalogAttempts = 6
	longestPause    = 20 * time.Second
)

// catalogClient follows no redirect, which could take a secret to another server.
var catalogClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// call is a request to a catalog. It changes nothing there, so it can be repeated.
type call struct {
	method, url string
	form        url.Values
	// action says what it is for, and ifMissing what to do about a status of 404.
	action, ifMissing string
}

type reply struct {
	status     int
	body       []byte
	retryAfter time.Duration
}

// do makes a call, again after faults that may pass, and decodes its answer. As with a bucket, a server that keeps failing
// is a failure, and what it would refuse again is the input's fault.
func (c *catalog) do(ctx context.Context, request call, answer any) error {
	pause := c.firstPause
	for attempt := 1; ; attempt++ {
		got, err := c.send(ctx, request)
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case fault.IsInput(err):
			return err
		case untrusted:
			return fault.File(c.path, "", "cannot trust the catalog (%v); set SSL_CERT_FILE to the certificate of its authority", err)
		case errors.Is(err, http.ErrSchemeMismatch):
			return fault.File(c.path, "", "the server does not speak TLS; write iceberg+http:// if it is not meant to")
		case err != nil:
		case got.status >= 500 || got.status == http.StatusTooManyRequests || got.status == http.StatusRequestTimeout:
			err = errors.New(c.describe(got))
		case got.status != http.StatusOK:
			return c.refusal(request, got)
		case json.Unmarshal(got.body, answer) != nil:
			return c.notACatalog(request)
		default:
			return nil
		}
		if attempt == catalogAttempts {
			return fault.Failed("%s: the catalog keeps failing, or cannot be reached: %v", c.path, err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(max(pause/2+rand.N(pause), got.retryAfter), longestPause)): // Workers should not all return at once.
		}
		pause *= 2
	}
}

// send makes one attempt. Its errors do not have the URL, since that of the tokens may hold a secret.
func (c *catalog) send(ctx context.Context, request call) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	message, err := http.NewRequestWithContext(ctx, request.method, request.url, strings.NewReader(request.form.Encode()))
	if err != nil || message.URL.Host == "" {
		return reply{}, fault.File(c.path, "", "the URL to %s is not valid; %s", request.action, request.ifMissing)
	}
	message.Header.Set("Accept", "application/json")
	message.Header.Set("User-Agent", "xgbrun")
	if request.form != nil {
		message.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	if c.token != "" {
		message.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := catalogClient.Do(message)
	if err != nil {
		return reply{}, errors.Unwrap(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return reply{status: response.StatusCode, body: body, retryAfter: time.Duration(seconds) * time.Second}, err
}

func (c *catalog) refusal(request call, got reply) error {
	const statusTokenExpired = 419
	denied := got.status == http.StatusUnauthorized || got.status == http.StatusForbidden || got.status == statusTokenExpired
	remedy := request.ifMissing
	switch {
	case got.status < http.StatusBadRequest:
		remedy = "give the URL that it redirects to"
	case request.form != nil && got.status != http.StatusNotFound:
		remedy = fmt.Sprintf("check %s and %s", credentialVariable, scopeVariable)
	case denied && c.token == "":
		remedy = fmt.Sprintf("set %s, or %s to CLIENT_ID:SECRET", tokenVariable, credentialVariable)
	case denied:
		remedy = "check the credentials and the permissions"
	}
	return fault.File(c.path, "", "the catalog refuses to %s (%s); %s", request.action, c.describe(got), remedy)
}

func (c *catalog) notACatalog(request call) error {
	return fault.File(c.path, "", "asked to %s, the server does not answer as an Iceberg REST catalog does; check the URL", request.action)
}

// describe returns the status of a reply, with the server's own words if it has any. Those may repeat a secret, which is hidden.
func (c *catalog) describe(got reply) string {
	var ofCatalog struct {
		Error struct{ Message string }
	}
	var ofOAuth struct {
		Error       string
		Description string `json:"error_description"`
	}
	// The body has either shape, or neither.
	_ = json.Unmarshal(got.body, &ofCatalog)
	_ = json.Unmarshal(got.body, &ofOAuth)
	words := cmp.Or(ofCatalog.Error.Message, ofOAuth.Description, ofOAuth.Error)
	for _, secret := range []string{c.token, c.secret(), url.QueryEscape(c.secret())} {
		if secret != "" {
			words = strings.ReplaceAll(words, secret, "***")
		}
	}
	if words == "" {
		return fmt.Sprintf("status %d", got.status)
	}
	return fmt.Sprintf("status %d: %.300q", got.status, words)
}
