// Package azure lets a program use paths in Azure Blob Storage and Data Lake Storage, such as az://container/folder and
// abfss://container@account.dfs.core.windows.net/folder. Import it for that effect, in the driver and in the program of its workers:
//
//	import _ "github.com/xgbrun/xgbrun/store/azure"
//
// It uses a connection string, a key or a SAS token from the environment, or else DefaultAzureCredential. See docs/stores.md.
package azure

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/storage/cloud"
)

func init() {
	s := newStore(cloud.DefaultLimits())
	for _, scheme := range []string{"az://", "abfs://", "abfss://"} {
		storage.Register(scheme, s)
	}
}

// store is the ObjectStore of Azure. It uses the Blob API, which accounts with a hierarchical namespace have too.
// An object's version is its ETag.
type store struct{ session *cloud.Session[client] }

func newStore(limits cloud.Limits) store {
	bucketOf := func(path string) string {
		bucket, _ := cloud.SplitPath(path)
		return bucket
	}
	return store{cloud.NewSession(limits, bucketOf, func(ctx context.Context, path string) (*client, error) {
		return connect(ctx, path, limits)
	})}
}

// Canonical spells out the account, if the path or the settings name one.
func (store) Canonical(path string) string {
	at, _, err := locate(path)
	if err != nil || at.account == "" {
		_, rest, _ := strings.Cut(path, "://")
		return "az://" + rest
	}
	_, key := cloud.SplitPath(path)
	return "abfss://" + at.container + "@" + at.account + ".dfs." + at.suffix + "/" + key
}

// call runs a request about a container with retries, and words its error for the user.
func (s store) call(ctx context.Context, path string, request func(*container.Client) error) error {
	return s.session.Call(ctx, path, func(c *client) error {
		if err := request(c.container); err != nil {
			return c.explain(path, err)
		}
		return nil
	})
}

// callBlob is call for a request about one blob.
func (s store) callBlob(ctx context.Context, path string, request func(*blockblob.Client) error) error {
	_, key := cloud.SplitPath(path)
	if key == "" || key == "." || key == ".." { // It would be a request about the container or the account.
		return cloud.NoKey(path)
	}
	return s.call(ctx, path, func(c *container.Client) error { return request(c.NewBlockBlobClient(key)) })
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		return *pointer
	}
	return value
}

// versionOf drops the quotes, which an ETag has in a header and lacks in a listing.
func versionOf(tag *azcore.ETag) string { return strings.Trim(string(valueOf(tag)), `"`) }

// only returns the condition that a blob is of a version.
func only(version string) *blob.AccessConditions {
	return &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfMatch: new(azcore.ETag(`"` + version + `"`))}}
}

// isDirectory reports whether a blob stands for a directory, as in an account with a hierarchical namespace.
func isDirectory(metadata map[string]*string) bool {
	for name, value := range metadata {
		if strings.EqualFold(name, "hdi_isfolder") && strings.EqualFold(valueOf(value), "true") {
			return true
		}
	}
	return false
}

func (s store) Stat(ctx context.Context, path string) (storage.Object, error) {
	var found blob.GetPropertiesResponse
	err := s.callBlob(ctx, path, func(b *blockblob.Client) (err error) {
		found, err = b.GetProperties(ctx, nil)
		return err
	})
	if err != nil {
		return storage.Object{}, err
	}
	if isDirectory(found.Metadata) {
		return storage.Object{}, cloud.Missing(path)
	}
	return storage.Object{Path: path, Size: valueOf(found.ContentLength), Version: versionOf(found.ETag)}, nil
}

func (s store) List(ctx context.Context, prefix string) ([]storage.Object, error) {
	_, key := cloud.SplitPath(prefix)
	options := container.ListBlobsFlatOptions{Prefix: &key, Include: container.ListBlobsInclude{Metadata: true}}
	var objects []storage.Object
	for {
		var page container.ListBlobsFlatResponse
		err := s.call(ctx, prefix, func(c *container.Client) (err error) {
			page, err = c.NewListBlobsFlatPager(&options).NextPage(ctx)
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, item := range valueOf(page.Segment).BlobItems {
			name, properties := valueOf(item.Name), valueOf(item.Properties)
			if strings.HasSuffix(name, "/") || isDirectory(item.Metadata) || valueOf(properties.ResourceType) == "directory" {
				continue
			}
			objects = append(objects, storage.Object{
				Path: cloud.PathOf(prefix, name), Size: valueOf(properties.ContentLength), Version: versionOf(properties.ETag),
			})
		}
		if valueOf(page.NextMarker) == "" {
			return objects, nil
		}
		options.Marker = page.NextMarker
	}
}

func (s store) ReadAt(ctx context.Context, object storage.Object, p []byte, offset int64) error {
	return cloud.ReadRange(ctx, object.Path, p, offset, func(ctx context.Context, span cloud.Span) (body io.ReadCloser, err error) {
		options := blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: span.Offset, Count: span.Count}}
		if object.Version != "" {
			options.AccessConditions = only(object.Version)
		}
		err = s.callBlob(ctx, object.Path, func(b *blockblob.Client) error {
			response, err := b.DownloadStream(ctx, &options)
			body = response.Body
			if err == nil && body == nil { // The SDK takes the status 304 for success.
				return errors.New("its answer has no content")
			}
			return err
		})
		return body, err
	})
}

// Remove takes a missing blob for removed, as S3 does. An earlier try may have done it, and lost its answer.
func (s store) Remove(ctx context.Context, path string) error {
	err := s.callBlob(ctx, path, func(b *blockblob.Client) error {
		_, err := b.Delete(ctx, nil)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
