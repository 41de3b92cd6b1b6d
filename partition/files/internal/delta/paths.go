package delta

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/xgbrun/xgbrun/internal/storage"
)

var (
	uriScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*:/`)
	// localURI matches the start of file:/a, file:///a and file://localhost/a.
	localURI = regexp.MustCompile(`^file:(?://(?:localhost)?/|/([^/]))`)
	// bucketURI matches a scheme and the bucket after it.
	bucketURI = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*://[^/]*`)
)

func join(folder, name string) string { return storage.For(folder).Join(folder, name) }

// resolvePath turns a URI of the log, which may be relative to a folder, into a path as package storage takes it.
func resolvePath(folder, uri string) string {
	path, err := url.PathUnescape(uri)
	if err != nil {
		path = uri // Its writer did not encode it.
	}
	switch {
	case strings.HasPrefix(uri, "/"):
		return bucketURI.FindString(folder) + path
	case strings.Contains(uri, ":/") && uriScheme.MatchString(uri):
		return localURI.ReplaceAllString(path, "/$1")
	default:
		return join(folder, path)
	}
}
