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
)

// disk is the Backend of this machine's file systems. Its paths and its Find are in diskpaths.go.
type disk struct{}

func (disk) List(_ context.Context, folder string) ([]string, error) {
	entries, err := os.ReadDir(folder)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (disk) Read(_ context.Context, path string) ([]byte, error) { return os.ReadFile(path) }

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

func (disk) Create(_ context.Context, path string) (*Output, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fault.File(path, "", "cannot write here: it is not a regular file")
	}
	folder := filepath.Dir(path)
	pending, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(folder), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return nil, fault.File(path, "", "cannot write into %s: %v", folder, Reason(err))
	}
	return &Output{path: path, draft: diskDraft{PendingFile: pending, folder: folder}}, nil
}

func (disk) Remove(_ context.Context, path string) error { return os.Remove(path) }

func (disk) MakeFolder(folder string) error { return os.MkdirAll(folder, 0o777) }

func (disk) Lock(folder string) (unlock func(), err error) {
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

func (d diskDraft) commit() error {
	if err := d.CloseAtomicallyReplace(); err != nil {
		return err
	}
	if folder, err := os.Open(d.folder); err == nil {
		_ = folder.Sync() // Not every file system can sync a folder, and the file is whole either way.
		_ = folder.Close()
	}
	return nil
}

func (d diskDraft) discard() { _ = d.Cleanup() }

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
