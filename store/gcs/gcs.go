// Package gcs lets a program use paths in Google Cloud Storage, such as gs://bucket/folder. Import it for that effect,
// in the driver and in the program of its workers:
//
//	import _ "github.com/xgbrun/xgbrun/store/gcs"
//
// It uses Google's application default credentials, or none if STORAGE_EMULATOR_HOST is set. See docs/stores.md.
package gcs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/storage/cloud"
)

func init() { storage.Register("gs://", newStore(cloud.DefaultLimits())) }

// store is the ObjectStore of Google Cloud Storage. It speaks the JSON API itself: Google's client for that would add
// gRPC's xDS and OpenTelemetry to every worker. An object's version is its generation.
type store struct{ session *cloud.Session[client] }

func newStore(limits cloud.Limits) store {
	everywhere := func(string) string { return "" }
	return store{cloud.NewSession(limits, everywhere, func(ctx context.Context, _ string) (*client, error) { return connect(ctx, limits) })}
}

// resource is how the API describes an object.
type resource struct {
	Name       string `json:"name"`
	Size       int64  `json:"size,string"`
	Generation string `json:"generation"`
}

// objectsOf returns the API's path for the objects in the bucket of a path.
func objectsOf(path string) string {
	bucket, _ := cloud.SplitPath(path)
	return apiRoot + "/b/" + url.PathEscape(bucket) + "/o"
}

// objectRequest returns a request about one object.
func objectRequest(method, path string, query url.Values) (request, error) {
	_, key := cloud.SplitPath(path)
	if key == "" { // It would be a request about all of them.
		return request{}, cloud.NoKey(path)
	}
	return request{method: method, path: path, target: objectsOf(path) + "/" + url.PathEscape(key), query: query}, nil
}

// call runs a request with retries, and decodes the answer unless that is nil.
func (s store) call(ctx context.Context, r request, answer any) error {
	return s.session.Call(ctx, r.path, func(c *client) error {
		response, err := c.do(ctx, r)
		if err != nil {
			return err
		}
		return decode(r.path, response, answer)
	})
}

func (s store) Stat(ctx context.Context, path string) (storage.Object, error) {
	r, err := objectRequest(http.MethodGet, path, url.Values{"fields": {"size,generation"}})
	if err != nil {
		return storage.Object{}, err
	}
	var found resource
	if err := s.call(ctx, r, &found); err != nil {
		return storage.Object{}, err
	}
	return storage.Object{Path: path, Size: found.Size, Version: found.Generation}, nil
}

func (s store) List(ctx context.Context, prefix string) ([]storage.Object, error) {
	_, key := cloud.SplitPath(prefix)
	query := url.Values{"prefix": {key}, "maxResults": {"1000"}, "fields": {"nextPageToken,items(name,size,generation)"}}
	var objects []storage.Object
	for {
		var page struct {
			Items         []resource `json:"items"`
			NextPageToken string     `json:"nextPageToken"`
		}
		if err := s.call(ctx, request{method: http.MethodGet, path: prefix, target: objectsOf(prefix), query: query}, &page); err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			if !strings.HasSuffix(item.Name, "/") { // That would be the marker of a folder.
				objects = append(objects, storage.Object{Path: cloud.PathOf(prefix, item.Name), Size: item.Size, Version: item.Generation})
			}
		}
		if page.NextPageToken == "" {
			return objects, nil
		}
		query.Set("pageToken", page.NextPageToken)
	}
}

func (s store) ReadAt(ctx context.Context, object storage.Object, p []byte, offset int64) error {
	r, err := objectRequest(http.MethodGet, object.Path, url.Values{"alt": {"media"}})
	if err != nil {
		return err
	}
	if object.Version != "" {
		r.query.Set("ifGenerationMatch", object.Version)
	}
	return cloud.ReadRange(ctx, object.Path, p, offset, func(ctx context.Context, span cloud.Span) (body io.ReadCloser, err error) {
		// Unless gzip is accepted, the server unpacks an object that is stored with that encoding, and ignores the range.
		r.header = http.Header{"Range": {span.Header()}, "Accept-Encoding": {"gzip"}}
		err = s.session.Call(ctx, object.Path, func(c *client) error {
			response, err := c.do(ctx, r)
			if err != nil {
				return err
			}
			if err := checkDownload(object, span, response); err != nil {
				_ = response.Body.Close()
				return err
			}
			body = response.Body
			return nil
		})
		return body, err
	})
}

// checkDownload refuses an answer that has other bytes than were asked for. Emulators ignore the condition of a download.
func checkDownload(object storage.Object, span cloud.Span, response *http.Response) error {
	generation := response.Header.Get("X-Goog-Generation")
	if generation != "" && object.Version != "" && generation != object.Version {
		return cloud.Changed(object.Path)
	}
	if response.StatusCode != http.StatusPartialContent && span.Offset > 0 {
		return fault.File(object.Path, "", "the server does not send parts of this object; store it without a Content-Encoding")
	}
	return nil
}

// Remove takes a missing object for removed, as S3 does. An earlier try may have done it, and lost its answer.
func (s store) Remove(ctx context.Context, path string) error {
	r, err := objectRequest(http.MethodDelete, path, nil)
	if err != nil {
		return err
	}
	if err := s.call(ctx, r, nil); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
