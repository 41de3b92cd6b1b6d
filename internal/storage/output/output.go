// Package output writes files that appear whole or not at all, on a disk or in a bucket, and reads them again.
package output

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage/bucket"
)

// File is an output under a hidden name, until Commit.
type File struct {
	path    string
	pending draft
}

// draft is what a File needs of a renameio.PendingFile.
type draft interface {
	io.WriteSeeker
	Truncate(size int64) error
	CloseAtomicallyReplace() error
	Cleanup() error
}

// Create starts an output. A path that cannot be written is the user's mistake.
func Create(ctx context.Context, path string) (*File, error) {
	if bucket.Has(path) {
		pending, err := newUpload(ctx, path)
		if err != nil {
			return nil, err
		}
		return &File{path, pending}, nil
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fault.File(path, "", "cannot write here: it is not a regular file")
	}
	pending, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return nil, fault.File(path, "", "cannot write into %s: %v", filepath.Dir(path), Reason(err))
	}
	return &File{path, pending}, nil
}

// Check reports whether path can be written, and leaves no trace.
func Check(ctx context.Context, path string) error {
	f, err := Create(ctx, path)
	if err == nil {
		f.Discard()
	}
	return err
}

// Write writes a whole output.
func Write(ctx context.Context, path string, data []byte) error {
	if bucket.Has(path) {
		return bucket.Write(ctx, path, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
	}
	f, err := Create(ctx, path)
	if err != nil {
		return err
	}
	defer f.Discard()
	if err := f.Append(data); err != nil {
		return err
	}
	return f.Commit()
}

// Append adds to the file.
func (f *File) Append(data []byte) error {
	_, err := f.pending.Write(data)
	return f.describe(err)
}

// Rewind empties the file.
func (f *File) Rewind() error {
	_, err := f.pending.Seek(0, io.SeekStart)
	return f.describe(errors.Join(err, f.pending.Truncate(0)))
}

// Commit gives the file its name, and syncs both.
func (f *File) Commit() error {
	if err := f.pending.CloseAtomicallyReplace(); err != nil {
		return f.describe(err)
	}
	if dir, err := os.Open(filepath.Dir(f.path)); err == nil {
		_ = dir.Sync() // Not every file system can, and the file is whole either way.
		_ = dir.Close()
	}
	return nil
}

// Discard removes the file, unless it was committed.
func (f *File) Discard() { _ = f.pending.Cleanup() }

func (f *File) describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("writing %s: %w", f.path, Reason(err))
}
