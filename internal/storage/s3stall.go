package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/xgbrun/xgbrun/internal/storage/stall"
)

// stallGuard is an HTTP client that ends a request once no byte has moved, either way, for a time.
// The SDK's own timeouts cover only reads, so a server that stops taking an upload would hold it for ever.
type stallGuard struct {
	next  aws.HTTPClient
	limit time.Duration
}

func (g stallGuard) Do(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(g.limit, func() { cancel(stallError{g.limit}) })
	moved := func() { timer.Reset(g.limit) }
	end := func() {
		timer.Stop()
		cancel(nil)
	}

	request = request.WithContext(ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = &watchedBody{ReadCloser: request.Body, ctx: ctx, moved: moved, closed: func() {}}
	}
	response, err := g.next.Do(request)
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

// watchedBody is the body of a request or a response, and tells a stallGuard what becomes of it.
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

// RetryableError has the SDK try the request again.
func (stallError) RetryableError() bool { return true }
