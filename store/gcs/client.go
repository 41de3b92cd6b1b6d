package gcs

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"cloud.google.com/go/auth"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage/cloud"
)

const apiRoot = "/storage/v1"

// client sends requests with the machine's settings, as they were at one time.
type client struct {
	http cloud.StallGuard
	// server is the start of every URL, up to the API's paths.
	server string
	// tokens is nil if requests go without credentials, which only a public bucket or an emulator accepts.
	tokens auth.TokenProvider
	// quotaProject, if set, is charged for the requests to a requester-pays bucket.
	quotaProject string
}

// request is a call of the JSON API. It can be sent any number of times.
type request struct {
	method string
	// path is what the user calls the object, for messages.
	path string
	// target is a path of the API, escaped, or the whole URL of an upload.
	target string
	query  url.Values
	header http.Header
	// body has the pieces of the content, in order.
	body []*io.SectionReader
}

// do sends a request once. The error for a refusal is worded for the user. Otherwise the caller must close the response's body.
func (c *client) do(ctx context.Context, r request) (*http.Response, error) {
	outgoing, err := c.prepare(ctx, r)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(outgoing)
	if err != nil {
		return nil, cloud.Unreachable(r.path, err)
	}
	if response.StatusCode < http.StatusMultipleChoices || response.StatusCode == statusResumeIncomplete {
		return response, nil
	}
	defer response.Body.Close()
	return nil, c.explain(r.path, response.StatusCode, reasonOf(response))
}

func (c *client) prepare(ctx context.Context, r request) (*http.Request, error) {
	address := r.target
	if strings.HasPrefix(address, "/") {
		address = c.server + address + "?" + r.query.Encode()
	}
	outgoing, err := http.NewRequestWithContext(ctx, r.method, address, nil)
	if err != nil {
		return nil, cloud.Unreachable(r.path, err)
	}
	var pieces []io.Reader
	for _, piece := range r.body {
		pieces = append(pieces, cloud.FromStart(piece))
		outgoing.ContentLength += piece.Size()
	}
	if outgoing.ContentLength > 0 {
		outgoing.Body = io.NopCloser(io.MultiReader(pieces...))
	}
	if r.header != nil {
		outgoing.Header = r.header.Clone()
	}
	if c.quotaProject != "" {
		outgoing.Header.Set("X-Goog-User-Project", c.quotaProject)
	}
	if c.tokens != nil {
		token, err := c.tokens.Token(ctx)
		if err != nil {
			return nil, renewalError(r.path, err)
		}
		outgoing.Header.Set("Authorization", "Bearer "+token.Value)
	}
	return outgoing, nil
}

// decode reads and closes a response. It parses the body into answer, unless that is nil.
func decode(path string, response *http.Response, answer any) error {
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && answer != nil {
		err = json.Unmarshal(body, answer)
	}
	if err != nil {
		return cloud.Unreachable(path, err)
	}
	return nil
}

// reasonOf returns the status and the words of a refusal. Those of a download come as plain text, and all others as JSON.
func reasonOf(response *http.Response) string {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // The status alone will do.
	var refusal struct {
		Error struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	words := http.StatusText(response.StatusCode)
	if json.Unmarshal(body, &refusal) == nil && refusal.Error.Message != "" {
		words = refusal.Error.Message
	} else if len(body) > 0 && !strings.ContainsAny(string(body), "<{") {
		words = string(body)
	}
	return fmt.Sprintf("%d: %s", response.StatusCode, strings.TrimSuffix(cloud.OneLine(words), "."))
}

// explain words a refusal for the user. It is bad input only if running the job again cannot help.
func (c *client) explain(path string, status int, reason string) error {
	damagedOnTheWay := status == http.StatusBadRequest && strings.Contains(reason, "doesn't match calculated")
	switch {
	case cloud.IsTemporaryStatus(status) || damagedOnTheWay:
		return cloud.Unavailable(path, reason)
	case status == http.StatusNotFound:
		return cloud.Missing(path)
	case status == http.StatusGone:
		return cloud.UploadDropped(path, reason)
	case status == http.StatusPreconditionFailed, status == http.StatusRequestedRangeNotSatisfiable:
		return cloud.Changed(path) // Only ranges that the object had are asked for.
	case c.tokens == nil && (status == http.StatusUnauthorized || status == http.StatusForbidden):
		return cloud.BadCredentials(fault.File(path, "",
			"found no Google credentials, and the server refuses a request without them (%s); "+
				"set GOOGLE_APPLICATION_CREDENTIALS, or run gcloud auth application-default login", reason))
	case status == http.StatusUnauthorized:
		return cloud.BadCredentials(fault.File(path, "", "the server refuses (%s); check the credentials", reason))
	case strings.Contains(strings.ToLower(reason), "requester pays"):
		return fault.File(path, "",
			"the server refuses (%s); to accept the bucket's charges, name your project in GOOGLE_CLOUD_QUOTA_PROJECT", reason)
	}
	return fault.File(path, "", "the server refuses (%s); check the credentials and the permissions", reason)
}
