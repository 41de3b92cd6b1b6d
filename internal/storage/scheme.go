package storage

import (
	"context"
	"regexp"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// urlScheme matches the start of a URL. Hadoop and Databricks also write theirs with one slash.
var urlScheme = regexp.MustCompile(`^(?i:([a-z][a-z0-9+.-]+)://|(dbfs|hdfs|file|s3[an]|gs|abfss?):/)`)

// signedURL matches a URL that ends in a credential, such as a SAS token. Its group is the part before the query.
var signedURL = regexp.MustCompile(`^(\w+://[^?]*)\?(?i:(?:.*&)?(?:sig|x-amz-signature|x-goog-signature)=)`)

// optionalStores names the package under store/ that adds each scheme.
var optionalStores = map[string]string{"gs": "gcs", "az": "azure", "abfs": "azure", "abfss": "azure"}

// CheckScheme refuses a URL whose scheme has no backend. On a disk it would become a folder such as "hdfs:".
// It also refuses one that holds a credential.
func CheckScheme(path string) error {
	if err := checkUnsigned(path); err != nil {
		return err
	}
	if _, unknown := For(path).(unknownScheme); unknown {
		return refuseScheme(path)
	}
	return nil
}

// checkUnsigned refuses a URL that holds a credential, which would be taken for part of a name, and show wherever that does.
func checkUnsigned(path string) error {
	if found := signedURL.FindStringSubmatch(path); found != nil {
		return fault.File(found[1], "", "the URL ends in a signature; leave that out, and give credentials in the environment, "+
			"such as a SAS token in AZURE_STORAGE_SAS_TOKEN")
	}
	return nil
}

func refuseScheme(path string) error {
	scheme, rest, _ := strings.Cut(path, ":")
	if name, optional := optionalStores[scheme]; optional && strings.HasPrefix(rest, "//") {
		return fault.File(path, "",
			`the scheme %q is not supported by this program; add import _ "github.com/xgbrun/xgbrun/store/%s" to it`, scheme, name)
	}
	var known []string
	for _, b := range buckets {
		known = append(known, b.scheme)
	}
	return fault.File(path, "", "the scheme %q is not supported; give a path on a disk, or a URL that starts with one of %s",
		scheme, strings.Join(known, ", "))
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
