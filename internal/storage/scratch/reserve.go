package scratch

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Sized returns a File of size bytes whose disk space is claimed, so that a full
// disk is an error here and not a crash when the file is mapped.
func Sized(dir string, size int64) (*os.File, error) { return claim(dir, size, 0) }

// claim returns a File with size bytes of disk space. mode is that of fallocate.
func claim(dir string, size int64, mode uint32) (*os.File, error) {
	f, err := File(dir)
	if err != nil {
		return nil, noRoom(dir, size, err)
	}
	if err := allocate(f, size, mode); err != nil {
		_ = f.Close()
		return nil, noRoom(dir, size, err)
	}
	return f, nil
}

func allocate(f *os.File, size int64, mode uint32) error {
	err := unix.Fallocate(int(f.Fd()), mode, 0, size)
	if !errors.Is(err, unix.EOPNOTSUPP) {
		return err
	}
	// Without fallocate, only writing claims space. That is no way for a file that must keep its size.
	if mode == unix.FALLOC_FL_KEEP_SIZE {
		return nil
	}
	_, err = io.CopyN(f, zeros{}, size)
	return err
}

func noRoom(dir string, size int64, cause error) error {
	mebibytes := (size-1)>>20 + 1
	return fmt.Errorf("cannot keep %d MiB of scratch data in %s: %w; name another folder with --scratch",
		mebibytes, cmp.Or(dir, os.TempDir()), cause)
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
