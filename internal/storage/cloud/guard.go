package cloud

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/xgbrun/xgbrun/internal/storage/stall"
)

// StallGuard is an HTTP client that ends a request once no byte has moved, either way, for a time.
// The usual timeouts cover only reads, so a server that stops taking an upload would hold it for ever.
type StallGuard struct {
	Next interface {
		Do(*http.Request) (*http.Response, error)
	}
	Limit time.Duration
}

// NewClient returns a guarded client for objects. It follows no redirect, and hands over compressed bytes as they are stored.
func NewClient(limits Limits) StallGuard {
	transport := &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DisableCompression:    true,
		MaxIdleConnsPerHost:   32,
		IdleConnTimeout:       time.Minute,
		TLSHandshakeTimeout:   limits.Stall,
		ExpectContinueTimeout: time.Second,
		Protocols:             new(http.Protocols),
	}
	transport.Protocols.SetHTTP1(true) // With HTTP/2, a retry would go over the very connection that has stalled.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return StallGuard{Next: &http.Client{Transport: transport, CheckRedirect: stay}, Limit: limits.Stall}
}

// Do sends a request. The watch goes on until the body of the response is closed.
func (g StallGuard) Do(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(g.Limit, func() { cancel(stallError{g.Limit}) })
	moved := func() { timer.Reset(g.Limit) }
	end := func() {
		timer.Stop()
		cancel(nil)
	}

	request = request.WithContext(ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = &watchedBody{ReadCloser: request.Body, ctx: ctx, moved: moved, closed: func() {}}
	}
	response, err := g.Next.Do(request)
	if err != nil {
		err = causeOf(ctx, err)
		end()
		return response, err
	}
	moved()
	arrived := func() {
		moved()
		stall.Moved(ctx) // Headers do not count there: a server may send them for each retry, and never the data.
	}
	response.Body = &watchedBody{ReadCloser: response.Body, ctx: ctx, moved: arrived, closed: end}
	return response, nil
}

// watchedBody is the body of a request or a response, and tells a StallGuard what becomes of it.
type watchedBody struct {
	io.ReadCloser
	ctx           context.Context
	moved, closed func()
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.moved()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = causeOf(b.ctx, err)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.closed()
	return b.ReadCloser.Close()
}

// causeOf returns why ctx has ended if it has, and otherwise err. HTTP/2 reports only that it has.
func causeOf(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

type stallError struct{ limit time.Duration }

func (e stallError) Error() string { return fmt.Sprintf("no data has moved for %v", e.limit) }

// RetryableError has AWS's SDK try the request again.
func (stallError) RetryableError() bool { return true }
