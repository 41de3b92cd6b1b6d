// Package bucket reads and writes s3:// paths, with the settings that AWS's own tools use.
package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/xgbrun/xgbrun/internal/fault"
)

// Scheme starts every path of this package.
const Scheme = "s3://"

// attempts is how often a request is tried, unless AWS_MAX_ATTEMPTS says otherwise.
const attempts = 6

// Has reports whether a path is in a bucket.
func Has(path string) bool { return strings.HasPrefix(path, Scheme) }

func split(path string) (bucket, key *string) {
	b, k, _ := strings.Cut(strings.TrimPrefix(path, Scheme), "/")
	return &b, &k
}

var connect = sync.OnceValues(func() (*s3.Client, error) {
	transport := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.ResponseHeaderTimeout = time.Minute })
	settings, err := config.LoadDefaultConfig(context.Background(),
		config.WithHTTPClient(transport), config.WithDefaultRegion("us-east-1"), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fault.Input("cannot read the AWS settings: %v", err)
	}
	return s3.NewFromConfig(settings, func(o *s3.Options) {
		o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
			r.MaxAttempts, r.MaxBackoff, r.RateLimiter = attempts, 4*time.Second, ratelimit.None
		})
		if o.BaseEndpoint != nil { // Other servers seldom have a host name for each bucket, or AWS's newer checksums.
			o.UsePathStyle, o.RequestChecksumCalculation = true, aws.RequestChecksumCalculationWhenRequired
		}
	}), nil
})

// explain words the SDK's errors. What the server refuses is the user's to mend.
func explain(path string, err error) error {
	if err == nil || fault.IsInput(err) {
		return err
	}
	response, answered := errors.AsType[*awshttp.ResponseError](err)
	reason := err.Error()
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		reason = api.ErrorCode()
	}
	switch {
	case strings.Contains(reason, "get credentials"):
		return fault.File(path, "", "found no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE (%s)", reason)
	case !answered || response.HTTPStatusCode() < 300 || response.HTTPStatusCode() >= 500 || response.HTTPStatusCode() == http.StatusTooManyRequests:
		return fault.Failed("%s: the server keeps failing, or cannot be reached: %s", path, reason)
	case response.HTTPStatusCode() == http.StatusNotFound:
		missing := fault.File(path, "", "no such bucket or object")
		missing.Err = fs.ErrNotExist
		return missing
	case response.HTTPStatusCode() == http.StatusPreconditionFailed:
		return fault.File(path, "", "the file changed while the job ran")
	}
	return fault.File(path, "", "the server refuses (%s); check the credentials, the permissions and AWS_REGION", reason)
}

// Object is one version of a file.
type Object struct {
	Path string
	Size int64
	tag  *string
}

// Stat describes a file. The error for one that is not there is an fs.ErrNotExist.
func Stat(ctx context.Context, path string) (Object, error) {
	client, err := connect()
	if err != nil {
		return Object{}, err
	}
	bucket, key := split(path)
	head, err := client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: bucket, Key: key})
	if err != nil {
		return Object{}, explain(path, err)
	}
	return Object{path, aws.ToInt64(head.ContentLength), head.ETag}, nil
}

// List returns the files whose paths start with prefix, without the markers that some tools leave for folders.
func List(ctx context.Context, prefix string) ([]Object, error) {
	client, err := connect()
	if err != nil {
		return nil, err
	}
	bucket, key := split(prefix)
	var objects []Object
	for pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: bucket, Prefix: key}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain(prefix, err)
		}
		for _, o := range page.Contents {
			if name := aws.ToString(o.Key); !strings.HasSuffix(name, "/") {
				objects = append(objects, Object{Scheme + *bucket + "/" + name, aws.ToInt64(o.Size), o.ETag})
			}
		}
	}
	return objects, nil
}

// ReadAt fills p, which must lie within the object, from an offset on. It fails if the object has been replaced.
func (o Object) ReadAt(ctx context.Context, p []byte, offset int64) error {
	client, err := connect()
	if err != nil {
		return err
	}
	bucket, key := split(o.Path)
	// The SDK retries a request, but not a body that breaks off.
	for tries := 0; len(p) > 0; {
		n, err := get(ctx, client, p, &s3.GetObjectInput{
			Bucket: bucket, Key: key, IfMatch: o.tag, Range: aws.String(fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(p))-1)),
		})
		if tries++; err != nil && (n < 0 || tries == attempts || ctx.Err() != nil) {
			return explain(o.Path, err)
		}
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

// get returns -1 if no body came. It gives up on one that slows to a trickle.
func get(ctx context.Context, client *s3.Client, p []byte, request *s3.GetObjectInput) (int, error) {
	const slowest = 100 << 10 // bytes a second
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	response, err := client.GetObject(ctx, request)
	if err != nil {
		return -1, err
	}
	defer response.Body.Close()
	defer time.AfterFunc(time.Minute+time.Duration(len(p)/slowest)*time.Second, cancel).Stop()
	return io.ReadFull(response.Body, p)
}

// Read returns a whole file.
func Read(ctx context.Context, path string) ([]byte, error) {
	o, err := Stat(ctx, path)
	if err != nil {
		return nil, err
	}
	data := make([]byte, o.Size)
	return data, o.ReadAt(ctx, data, 0)
}
