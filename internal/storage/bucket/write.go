package bucket

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// partSize is the least that an upload is cut into, and mostParts is the limit of S3.
const partSize, mostParts = 32 << 20, 10_000

// Write stores a file, which appears whole or not at all.
func Write(ctx context.Context, path string, data *io.SectionReader) error {
	if data.Size() > partSize {
		return upload(ctx, path, data)
	}
	client, err := connect()
	if err == nil {
		bucket, key := split(path)
		_, err = client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: key, Body: data})
	}
	return explain(path, err)
}

// Check reports whether a file can be written, and leaves no trace.
func Check(ctx context.Context, path string) error { return upload(ctx, path, nil) }

// upload sends a file in parts. Without data, it only begins.
func upload(ctx context.Context, path string, data *io.SectionReader) (err error) {
	client, err := connect()
	if err != nil {
		return err
	}
	bucket, key := split(path)
	// Some servers would make the bucket, so that a mistyped name goes unnoticed.
	if _, err := client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: bucket}); errors.Is(explain(path, err), fs.ErrNotExist) {
		return explain(path, err)
	}
	begun, err := client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: bucket, Key: key})
	if err != nil {
		return explain(path, err)
	}
	defer func() {
		if err != nil || data == nil { // If this fails too, the parts wait for the bucket's own rules.
			_, _ = client.AbortMultipartUpload(context.WithoutCancel(ctx), &s3.AbortMultipartUploadInput{Bucket: bucket, Key: key, UploadId: begun.UploadId})
		}
	}()
	if data == nil {
		return nil
	}
	var done types.CompletedMultipartUpload
	for offset, size := int64(0), max(partSize, data.Size()/mostParts+1); offset < data.Size(); offset += size {
		number := aws.Int32(int32(len(done.Parts) + 1))
		part, err := client.UploadPart(ctx, &s3.UploadPartInput{
			Bucket: bucket, Key: key, UploadId: begun.UploadId, PartNumber: number, Body: io.NewSectionReader(data, offset, min(size, data.Size()-offset)),
		}, func(o *s3.Options) { o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired })
		if err != nil {
			return explain(path, err)
		}
		done.Parts = append(done.Parts, types.CompletedPart{ETag: part.ETag, PartNumber: number})
	}
	_, err = client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{Bucket: bucket, Key: key, UploadId: begun.UploadId, MultipartUpload: &done})
	return explain(path, err)
}

// Remove deletes a file.
func Remove(ctx context.Context, path string) error {
	client, err := connect()
	if err == nil {
		bucket, key := split(path)
		_, err = client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: bucket, Key: key})
	}
	return explain(path, err)
}
