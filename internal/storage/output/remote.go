package output

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/xgbrun/xgbrun/internal/storage/bucket"
	"github.com/xgbrun/xgbrun/internal/storage/scratch"
	"github.com/xgbrun/xgbrun/job"
)

// upload is a draft of a file in a bucket. It waits in a scratch file.
type upload struct {
	*os.File
	ctx  context.Context
	path string
}

func newUpload(ctx context.Context, path string) (draft, error) {
	if err := bucket.Check(ctx, path); err != nil {
		return nil, err
	}
	f, err := scratch.File("")
	return upload{f, ctx, path}, err
}

func (u upload) CloseAtomicallyReplace() error {
	size, err := u.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	return bucket.Write(u.ctx, u.path, io.NewSectionReader(u.File, 0, size))
}

func (u upload) Cleanup() error { return u.Close() }

// Read returns a whole file, from a disk or a bucket.
func Read(ctx context.Context, path string) ([]byte, error) {
	if bucket.Has(path) {
		return bucket.Read(ctx, path)
	}
	return os.ReadFile(path)
}

// Remove deletes a file.
func Remove(ctx context.Context, path string) error {
	if bucket.Has(path) {
		return bucket.Remove(ctx, path)
	}
	return os.Remove(path)
}

// List returns the names in a folder.
func List(ctx context.Context, folder string) (names []string, err error) {
	if bucket.Has(folder) {
		prefix := strings.TrimSuffix(folder, "/") + "/"
		objects, err := bucket.List(ctx, prefix)
		for _, o := range objects {
			names = append(names, strings.TrimPrefix(o.Path, prefix))
		}
		return names, err
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

// Reason returns why a file could not be used, without its name.
func Reason(err error) error {
	if system, ok := errors.AsType[*fs.PathError](err); ok {
		return system.Err
	}
	if known, ok := errors.AsType[*job.Error](err); ok {
		return errors.New(known.Message)
	}
	return err
}
