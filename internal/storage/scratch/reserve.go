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

func claim(dir string, size int64, mode uint32) (*os.File, error) {
	f, err := File(dir)
	if err == nil {
		err = unix.Fallocate(int(f.Fd()), mode, 0, size)
		if errors.Is(err, unix.EOPNOTSUPP) {
			if err = nil; mode == 0 {
				_, err = io.CopyN(f, zeros{}, size)
			}
		}
	}
	if err != nil {
		_ = f.Close()
		return nil, fmt.Errorf("cannot keep %d MiB of scratch data in %s: %w; name another folder with --scratch", (size-1)>>20+1, cmp.Or(dir, os.TempDir()), err)
	}
	return f, nil
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
