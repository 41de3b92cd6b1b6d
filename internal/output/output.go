// Package output writes files that appear whole or not at all.
package output

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/xgbrun/xgbrun/internal/fault"
)

// File is an output under a hidden name, until Commit.
type File struct {
	path    string
	pending *renameio.PendingFile
}

// Create starts an output. A path that cannot be written is the user's mistake.
func Create(path string) (*File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fault.File(path, "", "cannot write here: it is not a regular file")
	}
	pending, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return nil, fault.File(path, "", "cannot write into %s: %v", filepath.Dir(path), reason(err))
	}
	return &File{path, pending}, nil
}

// Check reports whether path can be written, and leaves no trace.
func Check(path string) error {
	f, err := Create(path)
	if err == nil {
		f.Discard()
	}
	return err
}

// Write writes a whole output.
func Write(path string, data []byte) error {
	f, err := Create(path)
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
	return fmt.Errorf("writing %s: %w", f.path, reason(err))
}

// reason leaves out the hidden name.
func reason(err error) error {
	if system, ok := errors.AsType[*fs.PathError](err); ok {
		return system.Err
	}
	return err
}
