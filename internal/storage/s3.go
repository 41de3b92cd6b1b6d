package storage

import (
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/xgbrun/xgbrun/internal/storage/cloud"
)

const s3Scheme = "s3://"

func init() {
	store := s3Store{&s3Session{limits: cloud.DefaultLimits()}}
	Register(s3Scheme, store)
	Register("s3a://", store) // as Hadoop and Spark spell it
}

// s3Store is the ObjectStore of S3, and of other servers that speak its protocol.
type s3Store struct{ session *s3Session }

func splitS3Path(path string) (bucket, key *string) {
	b, k := cloud.SplitPath(path)
	return &b, &k
}

func (s3Store) Canonical(path string) string {
	_, rest, _ := strings.Cut(path, "://")
	return s3Scheme + rest
}

func (s s3Store) Stat(ctx context.Context, path string) (Object, error) {
	bucket, key := splitS3Path(path)
	head, err := callS3(ctx, s.session, path, func(client *s3.Client) (*s3.HeadObjectOutput, error) {
		request := &s3.HeadObjectInput{Bucket: bucket, Key: key}
		head, err := client.HeadObject(ctx, request)
		if status := s3Status(err); status != http.StatusBadRequest && status != http.StatusForbidden {
			return head, err
		}
		// The answer to HEAD has no body, so it does not tell a refusal from, say, an expired token. That to GET does.
		response, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: key, Range: aws.String("bytes=0-0")})
		if err == nil {
			_ = response.Body.Close()
		} else if s3Status(err) != http.StatusRequestedRangeNotSatisfiable { // An empty object has no first byte.
			return nil, err
		}
		return client.HeadObject(ctx, request)
	})
	if err != nil {
		return Object{}, err
	}
	return Object{Path: path, Size: aws.ToInt64(head.ContentLength), Version: aws.ToString(head.ETag)}, nil
}

func (s s3Store) List(ctx context.Context, prefix string) ([]Object, error) {
	bucket, key := splitS3Path(prefix)
	return callS3(ctx, s.session, prefix, func(client *s3.Client) ([]Object, error) {
		pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: bucket, Prefix: key})
		var objects []Object
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return nil, err
			}
			for _, entry := range page.Contents {
				name := aws.ToString(entry.Key)
				if strings.HasSuffix(name, "/") { // the marker of a folder
					continue
				}
				path := cloud.PathOf(prefix, name)
				objects = append(objects, Object{Path: path, Size: aws.ToInt64(entry.Size), Version: aws.ToString(entry.ETag)})
			}
		}
		return objects, nil
	})
}

func (s s3Store) ReadAt(ctx context.Context, object Object, p []byte, offset int64) error {
	bucket, key := splitS3Path(object.Path)
	return cloud.ReadRange(ctx, object.Path, p, offset, func(ctx context.Context, span cloud.Span) (io.ReadCloser, error) {
		request := &s3.GetObjectInput{Bucket: bucket, Key: key, Range: aws.String(span.Header())}
		if object.Version != "" {
			request.IfMatch = &object.Version
		}
		response, err := callS3(ctx, s.session, object.Path, func(client *s3.Client) (*s3.GetObjectOutput, error) {
			return client.GetObject(ctx, request)
		})
		if err != nil {
			return nil, err
		}
		return response.Body, nil
	})
}

// Remove names no version. In a bucket that keeps versions, it therefore only hides the object, which Object Lock allows.
func (s s3Store) Remove(ctx context.Context, path string) error {
	bucket, key := splitS3Path(path)
	_, err := callS3(ctx, s.session, path, func(client *s3.Client) (*s3.DeleteObjectOutput, error) {
		return client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: bucket, Key: key})
	})
	return err
}
