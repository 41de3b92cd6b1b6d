package storage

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
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/xgbrun/xgbrun/internal/fault"
)

const (
	s3Scheme = "s3://"
	// s3Attempts is how often a request is tried, unless AWS_MAX_ATTEMPTS says otherwise.
	s3Attempts = 6
	// A file larger than s3PartSize is uploaded in parts of at least that size. S3 takes no more than s3MaxParts.
	s3PartSize = 32 << 20
	s3MaxParts = 10_000
)

func init() { Register(s3Scheme, s3Store{connect: sync.OnceValues(newS3Client)}) }

// s3Store is the ObjectStore of S3, and of other servers that speak its protocol.
type s3Store struct {
	// connect makes the client on first use, so that a job without S3 never reads the AWS settings.
	connect func() (*s3.Client, error)
}

// newS3Client takes the settings that AWS's own tools use.
func newS3Client() (*s3.Client, error) {
	transport := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.ResponseHeaderTimeout = time.Minute })
	settings, err := config.LoadDefaultConfig(context.Background(),
		config.WithHTTPClient(transport), config.WithDefaultRegion("us-east-1"), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fault.Input("cannot read the AWS settings: %v", err)
	}
	return s3.NewFromConfig(settings, func(o *s3.Options) {
		o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
			r.MaxAttempts = s3Attempts
			r.MaxBackoff = 4 * time.Second
			r.RateLimiter = ratelimit.None
		})
		if o.BaseEndpoint != nil { // Other servers seldom have a host name for each bucket, or AWS's newer checksums.
			o.UsePathStyle = true
			checksumOnlyIfRequired(o)
		}
	}), nil
}

func checksumOnlyIfRequired(o *s3.Options) {
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
}

func splitS3Path(path string) (bucket, key *string) {
	b, k, _ := strings.Cut(strings.TrimPrefix(path, s3Scheme), "/")
	return &b, &k
}

// explainS3 turns an error of the SDK into one for the user. A refusal by the server counts as bad input.
func explainS3(path string, err error) error {
	if err == nil || fault.IsInput(err) {
		return err
	}
	status := 0 // if no answer came
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		status = response.HTTPStatusCode()
	}
	reason := err.Error()
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		reason = api.ErrorCode()
	}
	switch {
	case strings.Contains(reason, "get credentials"):
		return fault.File(path, "",
			"found no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE (%s)", reason)
	case status < 300 || status >= 500 || status == http.StatusTooManyRequests:
		return fault.Failed("%s: the server keeps failing, or cannot be reached: %s", path, reason)
	case status == http.StatusNotFound:
		missing := fault.File(path, "", "no such bucket or object")
		missing.Err = fs.ErrNotExist
		return missing
	case status == http.StatusPreconditionFailed:
		return fault.File(path, "", "the file changed while the job ran")
	}
	return fault.File(path, "", "the server refuses (%s); check the credentials, the permissions and AWS_REGION", reason)
}

func (s s3Store) Stat(ctx context.Context, path string) (Object, error) {
	client, err := s.connect()
	if err != nil {
		return Object{}, err
	}
	bucket, key := splitS3Path(path)
	head, err := client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: bucket, Key: key})
	if err != nil {
		return Object{}, explainS3(path, err)
	}
	return Object{Path: path, Size: aws.ToInt64(head.ContentLength), Version: aws.ToString(head.ETag)}, nil
}

func (s s3Store) List(ctx context.Context, prefix string) ([]Object, error) {
	client, err := s.connect()
	if err != nil {
		return nil, err
	}
	bucket, key := splitS3Path(prefix)
	pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: bucket, Prefix: key})
	var objects []Object
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explainS3(prefix, err)
		}
		for _, entry := range page.Contents {
			name := aws.ToString(entry.Key)
			if strings.HasSuffix(name, "/") { // the marker of a folder
				continue
			}
			path := s3Scheme + *bucket + "/" + name
			objects = append(objects, Object{Path: path, Size: aws.ToInt64(entry.Size), Version: aws.ToString(entry.ETag)})
		}
	}
	return objects, nil
}

func (s s3Store) ReadAt(ctx context.Context, object Object, p []byte, offset int64) error {
	client, err := s.connect()
	if err != nil {
		return err
	}
	// The SDK retries a request, but not a body that breaks off. This loop asks for the rest of such a body.
	for attempt := 1; len(p) > 0; attempt++ {
		n, gotBody, err := getS3Range(ctx, client, object, p, offset)
		if err != nil && (!gotBody || attempt == s3Attempts || ctx.Err() != nil) {
			return explainS3(object.Path, err)
		}
		p = p[n:]
		offset += int64(n)
	}
	return nil
}

// getS3Range tries to fill p with one request. It gives up on a body that comes too slowly.
func getS3Range(ctx context.Context, client *s3.Client, object Object, p []byte, offset int64) (n int, gotBody bool, err error) {
	const slowest = 100 << 10 // bytes a second
	bucket, key := splitS3Path(object.Path)
	request := &s3.GetObjectInput{Bucket: bucket, Key: key, Range: aws.String(fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(p))-1))}
	if object.Version != "" {
		request.IfMatch = &object.Version
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	response, err := client.GetObject(ctx, request)
	if err != nil {
		return 0, false, err
	}
	defer response.Body.Close()
	deadline := time.AfterFunc(time.Minute+time.Duration(len(p)/slowest)*time.Second, cancel)
	defer deadline.Stop()
	n, err = io.ReadFull(response.Body, p)
	return n, true, err
}

func (s s3Store) Put(ctx context.Context, path string, data *io.SectionReader) error {
	if data.Size() > s3PartSize {
		return s.putInParts(ctx, path, data)
	}
	client, err := s.connect()
	if err != nil {
		return err
	}
	bucket, key := splitS3Path(path)
	_, err = client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: key, Body: data})
	return explainS3(path, err)
}

func (s s3Store) putInParts(ctx context.Context, path string, data *io.SectionReader) error {
	upload, err := s.beginUpload(ctx, path)
	if err != nil {
		return err
	}
	if err := upload.send(ctx, data); err != nil {
		upload.abort(ctx)
		return explainS3(path, err)
	}
	return nil
}

// CheckPut begins an upload in parts and gives it up, which takes the permission to write but stores nothing.
func (s s3Store) CheckPut(ctx context.Context, path string) error {
	upload, err := s.beginUpload(ctx, path)
	if err != nil {
		return err
	}
	upload.abort(ctx)
	return nil
}

func (s s3Store) Remove(ctx context.Context, path string) error {
	client, err := s.connect()
	if err != nil {
		return err
	}
	bucket, key := splitS3Path(path)
	_, err = client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: bucket, Key: key})
	return explainS3(path, err)
}

// s3Upload is an upload in parts that has begun.
type s3Upload struct {
	client          *s3.Client
	bucket, key, id *string
}

func (s s3Store) beginUpload(ctx context.Context, path string) (*s3Upload, error) {
	client, err := s.connect()
	if err != nil {
		return nil, err
	}
	bucket, key := splitS3Path(path)
	// Some servers would make a missing bucket, so that a mistyped name goes unnoticed.
	_, err = client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: bucket})
	if err := explainS3(path, err); errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	begun, err := client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: bucket, Key: key})
	if err != nil {
		return nil, explainS3(path, err)
	}
	return &s3Upload{client: client, bucket: bucket, key: key, id: begun.UploadId}, nil
}

// send uploads all parts, and then makes the object of them.
func (u *s3Upload) send(ctx context.Context, data *io.SectionReader) error {
	partSize := max(s3PartSize, data.Size()/s3MaxParts+1)
	var parts []types.CompletedPart
	for offset := int64(0); offset < data.Size(); offset += partSize {
		number := aws.Int32(int32(len(parts) + 1))
		body := io.NewSectionReader(data, offset, min(partSize, data.Size()-offset))
		request := &s3.UploadPartInput{Bucket: u.bucket, Key: u.key, UploadId: u.id, PartNumber: number, Body: body}
		part, err := u.client.UploadPart(ctx, request, checksumOnlyIfRequired)
		if err != nil {
			return err
		}
		parts = append(parts, types.CompletedPart{ETag: part.ETag, PartNumber: number})
	}
	_, err := u.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: u.bucket, Key: u.key, UploadId: u.id, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	})
	return err
}

// abort drops the parts, even if ctx has ended. If that fails, they stay until the bucket's lifecycle rules remove them.
func (u *s3Upload) abort(ctx context.Context) {
	request := &s3.AbortMultipartUploadInput{Bucket: u.bucket, Key: u.key, UploadId: u.id}
	_, _ = u.client.AbortMultipartUpload(context.WithoutCancel(ctx), request)
}
