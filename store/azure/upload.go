package azure

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"

	"github.com/xgbrun/xgbrun/internal/storage/cloud"
)

func (s store) Put(ctx context.Context, path string, data *io.SectionReader) error {
	if data.Size() > cloud.PartSize {
		return s.putInParts(ctx, path, data)
	}
	_, err := s.putWhole(ctx, path, data, nil)
	return err
}

func (s store) PutIf(ctx context.Context, path string, data []byte, replaces string) (version string, err error) {
	condition := only(replaces)
	if replaces == "" {
		condition.ModifiedAccessConditions = &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}
	}
	version, err = s.putWhole(ctx, path, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), condition)
	switch {
	case errors.Is(err, fs.ErrNotExist) && replaces != "":
		return "", cloud.ErrChanged
	case err == nil && version == "":
		return "", cloud.ErrNoConditions
	}
	return version, err
}

// putWhole stores a blob with one request. condition may be nil.
func (s store) putWhole(ctx context.Context, path string, data *io.SectionReader, condition *blob.AccessConditions) (string, error) {
	digest, err := cloud.MD5(data)
	if err != nil {
		return "", err
	}
	options := blockblob.UploadOptions{TransactionalValidation: blob.TransferValidationTypeMD5(digest), AccessConditions: condition}
	var stored blockblob.UploadResponse
	err = s.callBlob(ctx, path, func(b *blockblob.Client) (err error) {
		stored, err = b.Upload(ctx, streaming.NopCloser(cloud.FromStart(data)), &options)
		return err
	})
	return versionOf(stored.ETag), err
}

// newBlockID returns a name for a block that no other upload uses. All of a blob's must have the same length.
func newBlockID() string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%.24s", rand.Text()))
}

// putInParts sends blocks, and then makes the blob of them. There is no way to drop those of an upload that fails.
// They show nowhere, and Azure removes them after a week.
func (s store) putInParts(ctx context.Context, path string, data *io.SectionReader) error {
	var blocks []string
	for _, part := range cloud.Parts(data) {
		digest, err := cloud.MD5(part)
		if err != nil {
			return err
		}
		id := newBlockID()
		options := blockblob.StageBlockOptions{TransactionalValidation: blob.TransferValidationTypeMD5(digest)}
		err = s.callBlob(ctx, path, func(b *blockblob.Client) error {
			_, err := b.StageBlock(ctx, id, streaming.NopCloser(cloud.FromStart(part)), &options)
			return err
		})
		if err != nil {
			return err
		}
		blocks = append(blocks, id)
	}
	return s.callBlob(ctx, path, func(b *blockblob.Client) error {
		_, err := b.CommitBlockList(ctx, blocks, nil)
		return err
	})
}

// CheckPut asks to make the blob of a block that was never sent. Only a server that would allow the write gets as far as
// missing the block, and none can carry it out.
func (s store) CheckPut(ctx context.Context, path string) error {
	return s.callBlob(ctx, path, func(b *blockblob.Client) error {
		_, err := b.CommitBlockList(ctx, []string{newBlockID()}, nil)
		if bloberror.HasCode(err,
			bloberror.InvalidBlockList, bloberror.InvalidBlockID, bloberror.InvalidBlobOrBlock, bloberror.BlobNotFound) {
			return nil
		}
		return err
	})
}
