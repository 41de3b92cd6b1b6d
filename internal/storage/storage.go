// Package storage reads and writes files, on a disk or in a bucket, behind one interface.
//
// For picks the Backend of a path. The functions of this package call it, so most callers only pass paths:
//
//	data, err := storage.Read(ctx, "s3://models/churn.ubj")
//
// To add a cloud, implement ObjectStore and pass it to Register, as s3.go and the packages in store/ do.
package storage

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// Backend is a place that holds files. Its methods take whole paths, scheme included, and are safe for concurrent use.
// Those that take a context return when it ends, even if a server is dead.
type Backend interface {
	// Abs returns a path that means the same in any working folder.
	Abs(path string) (string, error)
	// Join returns the path of a name in a folder.
	Join(folder, name string) string
	// Resolve returns a form that is the same for all paths that lead to one file. The file need not exist.
	Resolve(path string) string

	// Root returns a folder as Search.Roots takes it. It fails if the backend has real folders and lacks this one.
	Root(folder string) (string, error)
	// Contains reports whether a path or glob stays under a root of the same kind of backend.
	Contains(root, path string) bool

	// Find returns, in any order, the files that a path stands for: one file, all below a folder, or all that a glob matches.
	Find(ctx context.Context, path string, search Search) ([]Match, error)
	// List returns the names of the files directly in a folder. It may also name the folders in it.
	List(ctx context.Context, folder string) ([]string, error)
	// Read returns a whole file. The error for one that is not there is an fs.ErrNotExist.
	Read(ctx context.Context, path string) ([]byte, error)

	// Write stores a file, which appears whole or not at all.
	Write(ctx context.Context, path string, data []byte) error
	// Create starts a file that is written in pieces. A path that cannot be written is the user's mistake.
	Create(ctx context.Context, path string) (*Output, error)
	// Remove deletes a file.
	Remove(ctx context.Context, path string) error

	// MakeFolder makes sure that files can be put in a folder.
	MakeFolder(ctx context.Context, folder string) error
	// Lock keeps others from locking a folder until unlock is called, or fails with ErrLocked. Where there are no locks,
	// it succeeds. Until it returns, it may emit a note that it waits, or a warning.
	// Change the folder through the Backend that it returns, which fails with ErrLockLost if the lock has passed to another.
	Lock(ctx context.Context, folder string, emit func(job.Event)) (locked Backend, unlock func(), err error)
}

// ErrLocked is the error for a folder that someone else has locked.
var ErrLocked = errors.New("the folder is locked")

// buckets has the backend of each scheme. It changes only while the program starts.
var buckets []*bucket

// Register hands all paths that start with a scheme, such as "s3://", to a store. Call it from an init function.
func Register(scheme string, store ObjectStore) {
	buckets = append(buckets, &bucket{scheme: scheme, store: store})
}

// For returns the backend that holds a path. A path that is not a URL is on a disk.
func For(path string) Backend {
	for _, b := range buckets {
		if strings.HasPrefix(path, b.scheme) {
			return b
		}
	}
	if urlScheme.MatchString(path) {
		return unknownScheme{}
	}
	return disk{}
}

// Abs returns a path that means the same in any working folder.
func Abs(path string) (string, error) { return For(path).Abs(path) }

// Read returns a whole file.
func Read(ctx context.Context, path string) ([]byte, error) {
	if err := checkUnsigned(path); err != nil {
		return nil, err
	}
	return For(path).Read(ctx, path)
}

// Write stores a file, which appears whole or not at all.
func Write(ctx context.Context, path string, data []byte) error {
	return For(path).Write(ctx, path, data)
}

// Create starts a file that is written in pieces.
func Create(ctx context.Context, path string) (*Output, error) { return For(path).Create(ctx, path) }

// Check reports whether path can be written, and leaves no trace.
func Check(ctx context.Context, path string) error {
	if err := checkUnsigned(path); err != nil {
		return err
	}
	output, err := Create(ctx, path)
	if err != nil {
		return err
	}
	output.Discard()
	return nil
}

// Unreadable is the error for a file that could not be read. what says what it was to be, as in "the model".
// That is the user's mistake, unless the store has said that the fault is its own, as with a timeout.
func Unreadable(path, what string, err error) error {
	if known, ok := errors.AsType[*job.Error](err); ok && known.Kind != job.ErrorInput {
		return known
	}
	if err := checkUnsigned(path); err != nil {
		return err
	}
	return fault.File(path, "", "cannot read %s: %v", what, Reason(err))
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
