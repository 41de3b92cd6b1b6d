// Package cloud has what the clients of all object stores share: retries, the watch for stalls, downloads that go on after
// a break, the parts of an upload, and the words of errors. A store adds its requests, and sorts its server's answers.
package cloud

import (
	"strings"
	"time"
)

// Attempts is how often a request is tried.
const Attempts = 6

// Limits bound the waits of a client.
type Limits struct {
	// Stall is how long a request may go without moving a byte.
	Stall time.Duration
	// MaxBackoff is the longest pause before a retry.
	MaxBackoff time.Duration
}

// DefaultLimits are those of every store. Only tests use others.
func DefaultLimits() Limits { return Limits{Stall: time.Minute, MaxBackoff: 4 * time.Second} }

// SplitPath cuts scheme://bucket/key. A path is no URL: nothing in it is escaped, and "?" and "#" are characters like any other.
func SplitPath(path string) (bucket, key string) {
	_, rest, _ := strings.Cut(path, "://")
	bucket, key, _ = strings.Cut(rest, "/")
	return bucket, key
}

// PathOf returns the path of a key in the bucket of another path, spelled as that one is.
func PathOf(other, key string) string {
	scheme, _, _ := strings.Cut(other, "://")
	bucket, _ := SplitPath(other)
	return scheme + "://" + bucket + "/" + key
}
