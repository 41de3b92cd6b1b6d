package storage

import (
	"context"
	"regexp"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// urlScheme matches the start of a URL. Hadoop and Databricks also write theirs with one slash.
var urlScheme = regexp.MustCompile(`^(?i:([a-z][a-z0-9+.-]+)://|(dbfs|hdfs|file|s3[an]):/)`)

// CheckScheme refuses a URL whose scheme has no backend. On a disk it would become a folder such as "hdfs:".
func CheckScheme(path string) error {
	if _, unknown := For(path).(unknownScheme); unknown {
		return refuseScheme(path)
	}
	return nil
}

func refuseScheme(path string) error {
	scheme, _, _ := strings.Cut(path, ":")
	var known []string
	for _, b := range buckets {
		known = append(known, b.scheme)
	}
	return fault.File(path, "", "the scheme %q is not supported; give a path on a disk, or a URL that starts with %s",
		scheme, strings.Join(known, " or "))
}

// unknownScheme is the Backend of such a URL. All that would touch a file fails.
type unknownScheme struct{ disk }

func (unknownScheme) Abs(path string) (string, error) { return "", refuseScheme(path) }

func (unknownScheme) Root(folder string) (string, error) { return "", Reason(refuseScheme(folder)) }

func (unknownScheme) Find(_ context.Context, path string, _ Search) ([]Match, error) {
	return nil, refuseScheme(path)
}

func (unknownScheme) List(_ context.Context, folder string) ([]string, error) {
	return nil, refuseScheme(folder)
}

func (unknownScheme) Read(_ context.Context, path string) ([]byte, error) {
	return nil, refuseScheme(path)
}

func (unknownScheme) Write(_ context.Context, path string, _ []byte) error { return refuseScheme(path) }

func (unknownScheme) Create(_ context.Context, path string) (*Output, error) {
	return nil, refuseScheme(path)
}

func (unknownScheme) Remove(_ context.Context, path string) error { return refuseScheme(path) }

func (unknownScheme) MakeFolder(_ context.Context, folder string) error { return refuseScheme(folder) }

func (unknownScheme) Lock(_ context.Context, folder string, _ func(job.Event)) (_ Backend, unlock func(), err error) {
	return nil, nil, refuseScheme(folder)
}
