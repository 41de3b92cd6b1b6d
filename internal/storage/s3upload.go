package storage

import (
	"bytes"
	"context"
	"encoding/base64"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/xgbrun/xgbrun/internal/storage/cloud"
)

// s3AbortWait bounds the tidying up after an upload, which goes on when the job is stopped.
const s3AbortWait = 5 * time.Second

func (s s3Store) Put(ctx context.Context, path string, data *io.SectionReader) error {
	if data.Size() > cloud.PartSize {
		return s.putInParts(ctx, path, data)
	}
	bucket, key := splitS3Path(path)
	digest, err := contentMD5(*bucket, data)
	if err != nil {
		return err
	}
	_, err = callS3(ctx, s.session, path, func(client *s3.Client) (*s3.PutObjectOutput, error) {
		return client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: key, Body: cloud.FromStart(data), ContentMD5: digest})
	})
	return err
}

func (s s3Store) PutIf(ctx context.Context, path string, data []byte, replaces string) (version string, err error) {
	bucket, key := splitS3Path(path)
	body := io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
	digest, err := contentMD5(*bucket, body)
	if err != nil {
		return "", err
	}
	var status int
	stored, err := callS3(ctx, s.session, path, func(client *s3.Client) (*s3.PutObjectOutput, error) {
		request := &s3.PutObjectInput{Bucket: bucket, Key: key, Body: cloud.FromStart(body), ContentMD5: digest}
		if replaces == "" {
			request.IfNoneMatch = aws.String("*")
		} else {
			request.IfMatch = &replaces
		}
		stored, err := client.PutObject(ctx, request)
		status = s3Status(err)
		return stored, err
	})
	switch {
	case status == http.StatusPreconditionFailed, status == http.StatusNotFound && replaces != "":
		return "", ErrChanged
	case status == http.StatusNotImplemented, err == nil && aws.ToString(stored.ETag) == "":
		return "", cloud.ErrNoConditions
	case err != nil:
		return "", err
	}
	return *stored.ETag, nil
}

func (s s3Store) putInParts(ctx context.Context, path string, data *io.SectionReader) error {
	upload, err := s.beginUpload(ctx, path)
	if err != nil {
		return err
	}
	if err := upload.send(ctx, data); err != nil {
		upload.abort(ctx)
		return err
	}
	return nil
}

// CheckPut begins an upload in parts and gives it up. That takes the permission to write, but makes no object,
// which Object Lock would keep.
func (s s3Store) CheckPut(ctx context.Context, path string) error {
	upload, err := s.beginUpload(ctx, path)
	if err != nil {
		return err
	}
	upload.abort(ctx)
	return nil
}

// contentMD5 returns the digest that a bucket with Object Lock requires of every upload. Unlike AWS's newer checksums,
// all servers know it. Only AWS's directory buckets, which have no Object Lock, do not take it.
func contentMD5(bucket string, data *io.SectionReader) (*string, error) {
	if strings.HasSuffix(bucket, "--x-s3") {
		return nil, nil
	}
	digest, err := cloud.MD5(data)
	return aws.String(base64.StdEncoding.EncodeToString(digest)), err
}

// s3Upload is an upload in parts that has begun.
type s3Upload struct {
	session         *s3Session
	path            string
	bucket, key, id *string
}

func (s s3Store) beginUpload(ctx context.Context, path string) (*s3Upload, error) {
	bucket, key := splitS3Path(path)
	// Some servers would make a missing bucket, so that a mistyped name goes unnoticed.
	_, err := callS3(ctx, s.session, path, func(client *s3.Client) (*s3.HeadBucketOutput, error) {
		head, err := client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: bucket})
		if status := s3Status(err); status != 0 && status != http.StatusNotFound {
			return nil, nil // One may be allowed to write into a bucket, and not to ask about it.
		}
		return head, err
	})
	if err != nil {
		return nil, err
	}
	begun, err := callS3(ctx, s.session, path, func(client *s3.Client) (*s3.CreateMultipartUploadOutput, error) {
		return client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: bucket, Key: key})
	})
	if err != nil {
		return nil, err
	}
	return &s3Upload{session: s.session, path: path, bucket: bucket, key: key, id: begun.UploadId}, nil
}

// send uploads all parts, and then makes the object of them.
func (u *s3Upload) send(ctx context.Context, data *io.SectionReader) error {
	var parts []types.CompletedPart
	for _, part := range cloud.Parts(data) {
		number := aws.Int32(int32(len(parts) + 1))
		tag, err := u.sendPart(ctx, number, part)
		if err != nil {
			return err
		}
		parts = append(parts, types.CompletedPart{ETag: tag, PartNumber: number})
	}
	_, err := callS3(ctx, u.session, u.path, func(client *s3.Client) (*s3.CompleteMultipartUploadOutput, error) {
		return client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
			Bucket: u.bucket, Key: u.key, UploadId: u.id, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
		})
	})
	return err
}

func (u *s3Upload) sendPart(ctx context.Context, number *int32, data *io.SectionReader) (tag *string, err error) {
	digest, err := contentMD5(*u.bucket, data)
	if err != nil {
		return nil, err
	}
	part, err := callS3(ctx, u.session, u.path, func(client *s3.Client) (*s3.UploadPartOutput, error) {
		return client.UploadPart(ctx, &s3.UploadPartInput{
			Bucket: u.bucket, Key: u.key, UploadId: u.id, PartNumber: number, Body: cloud.FromStart(data), ContentMD5: digest,
		}, checksumOnlyIfRequired)
	})
	if err != nil {
		return nil, err
	}
	return part.ETag, nil
}

// abort drops the parts, even if ctx has ended. If that fails, they stay until the bucket's lifecycle rules remove them.
func (u *s3Upload) abort(ctx context.Context) {
	tidy(ctx, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s3AbortWait)
		defer cancel()
		_, _ = callS3(ctx, u.session, u.path, func(client *s3.Client) (*s3.AbortMultipartUploadOutput, error) {
			return client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: u.bucket, Key: u.key, UploadId: u.id})
		})
	})
}
