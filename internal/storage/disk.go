package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// disk is the Backend of this machine's file systems. Its paths and its Find are in diskpaths.go.
type disk struct{}

func (disk) List(ctx context.Context, folder string) ([]string, error) {
	entries, err := Await(ctx, func() ([]os.DirEntry, error) { return os.ReadDir(folder) })
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (disk) Read(ctx context.Context, path string) ([]byte, error) {
	return Await(ctx, func() ([]byte, error) { return os.ReadFile(path) })
}

func (d disk) Write(ctx context.Context, path string, data []byte) error {
	output, err := d.Create(ctx, path)
	if err != nil {
		return err
	}
	defer output.Discard()
	if err := output.Append(data); err != nil {
		return err
	}
	return output.Commit()
}

func (disk) Create(ctx context.Context, path string) (*Output, error) {
	draft, err := awaitOrUndo(ctx, func() (*diskDraft, error) { return newDiskDraft(path) }, (*diskDraft).discard)
	if err != nil {
		return nil, err
	}
	return &Output{ctx: ctx, path: path, draft: draft}, nil
}

func newDiskDraft(path string) (*diskDraft, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fault.File(path, "", "cannot write here: it is not a regular file")
	}
	folder := filepath.Dir(path)
	pending, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(folder), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return nil, fault.File(path, "", "cannot write into %s: %v", folder, Reason(err))
	}
	return &diskDraft{PendingFile: pending, folder: folder}, nil
}

func (disk) Remove(ctx context.Context, path string) error {
	return awaitError(ctx, func() error { return os.Remove(path) })
}

func (disk) MakeFolder(ctx context.Context, folder string) error {
	return awaitError(ctx, func() error { return os.MkdirAll(folder, 0o777) })
}

func (d disk) Lock(ctx context.Context, folder string, _ func(job.Event)) (_ Backend, unlock func(), err error) {
	release, err := awaitOrUndo(ctx, func() (func(), error) { return lockFolder(folder) }, func(release func()) { release() })
	if err != nil {
		return nil, nil, err
	}
	return d, func() { tidy(ctx, release) }, nil
}

func lockFolder(folder string) (unlock func(), err error) {
	handle, err := os.Open(folder)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = handle.Close() }
	// Other errors are ignored: some network file systems have no locks, which is no reason to refuse them.
	if err := unix.Flock(int(handle.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		unlock()
		return nil, ErrLocked
	}
	return unlock, nil
}

// diskDraft is a file under a hidden name, in the folder where it will stay.
type diskDraft struct {
	*renameio.PendingFile
	folder string
}

func (d *diskDraft) commit(ctx context.Context) error {
	if err := d.Sync(); err != nil {
		return err
	}
	if ctx.Err() != nil { // The caller has given up while the disk hung, and may have written a newer file since.
		return context.Cause(ctx)
	}
	if err := d.CloseAtomicallyReplace(); err != nil {
		return err
	}
	if folder, err := os.Open(d.folder); err == nil {
		_ = folder.Sync() // Not every file system can sync a folder, and the file is whole either way.
		_ = folder.Close()
	}
	return nil
}

// discard does without PendingFile's Cleanup, which must not run beside a commit. After one, the hidden name is gone anyway.
func (d *diskDraft) discard() {
	_ = os.Remove(d.Name())
	_ = d.Close()
}

// diskFile is the File at a path.
type diskFile string

func (path diskFile) Open(context.Context) (Reader, error) {
	info, err := os.Stat(string(path))
	if err != nil {
		return Reader{}, err
	}
	if !info.Mode().IsRegular() { // Opening a pipe would block.
		return Reader{}, fault.Input("it is not a regular file; save the data to one, since workers read it by ranges")
	}
	f, err := os.Open(string(path))
	if err != nil {
		return Reader{}, err
	}
	// Opening makes a network file system drop what it has cached about the file.
	info, err = f.Stat()
	if err != nil {
		f.Close()
		return Reader{}, err
	}
	version := diskVersion(info)
	if time.Since(changeTime(info)) < fileClockTick {
		version = ""
	}
	return newReader(diskSource{f}, info.Size(), version), nil
}

// fileClockTick bounds the step of the clock that dates files. Two writes within one step leave the same time.
const fileClockTick = 20 * time.Millisecond

// diskMatch returns a file as Find reports it, but for Base and Named.
func diskMatch(path string, info fs.FileInfo) Match {
	return Match{File: diskFile(path), Path: path, Size: info.Size(), Version: diskVersion(info)}
}

func diskVersion(info fs.FileInfo) string {
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano(), changeTime(info).UnixNano())
}

// changeTime returns when a file or its attributes last changed. Unlike the modification time, no program can set it.
func changeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}

func (path diskFile) OpenMetadata(ctx context.Context) (Reader, error) { return path.Open(ctx) }

func (diskFile) CostlyReads() bool { return false }

type diskSource struct{ *os.File }

// prefetch leaves reading ahead to the kernel.
func (diskSource) prefetch([]Range) error { return nil }
