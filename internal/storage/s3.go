package storage

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const s3Scheme = "s3://"

func init() {
	Register(s3Scheme, s3Store{&s3Session{stallLimit: time.Minute, maxBackoff: 4 * time.Second}})
}

// s3Store is the ObjectStore of S3, and of other servers that speak its protocol.
type s3Store struct{ session *s3Session }

func splitS3Path(path string) (bucket, key *string) {
	b, k, _ := strings.Cut(strings.TrimPrefix(path, s3Scheme), "/")
	return &b, &k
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
				path := s3Scheme + *bucket + "/" + name
				objects = append(objects, Object{Path: path, Size: aws.ToInt64(entry.Size), Version: aws.ToString(entry.ETag)})
			}
		}
		return objects, nil
	})
}

func (s s3Store) ReadAt(ctx context.Context, object Object, p []byte, offset int64) error {
	// The SDK retries a request, but not a body that breaks off. This loop asks for the rest of such a body.
	for attempt := 1; len(p) > 0; attempt++ {
		n, gotBody, err := s.getRange(ctx, object, p, offset)
		if err != nil && (!gotBody || attempt == s3Attempts || ctx.Err() != nil) {
			return err
		}
		p = p[n:]
		offset += int64(n)
	}
	return nil
}

// getRange tries to fill p with one request. It gives up on a body that comes too slowly.
func (s s3Store) getRange(ctx context.Context, object Object, p []byte, offset int64) (n int, gotBody bool, err error) {
	const slowest = 100 << 10 // bytes a second
	bucket, key := splitS3Path(object.Path)
	request := &s3.GetObjectInput{Bucket: bucket, Key: key, Range: aws.String(fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(p))-1))}
	if object.Version != "" {
		request.IfMatch = &object.Version
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	response, err := callS3(ctx, s.session, object.Path, func(client *s3.Client) (*s3.GetObjectOutput, error) {
		return client.GetObject(ctx, request)
	})
	if err != nil {
		return 0, false, err
	}
	defer response.Body.Close()
	deadline := time.AfterFunc(time.Minute+time.Duration(len(p)/slowest)*time.Second, cancel)
	defer deadline.Stop()
	n, err = io.ReadFull(response.Body, p)
	if err != nil {
		return n, true, s3Unavailable(object.Path, err.Error())
	}
	return n, true, nil
}

// Remove names no version. In a bucket that keeps versions, it therefore only hides the object, which Object Lock allows.
func (s s3Store) Remove(ctx context.Context, path string) error {
	bucket, key := splitS3Path(path)
	_, err := callS3(ctx, s.session, path, func(client *s3.Client) (*s3.DeleteObjectOutput, error) {
		return client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: bucket, Key: key})
	})
	return err
}
