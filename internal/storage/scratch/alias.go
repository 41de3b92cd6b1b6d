package scratch

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Alias is a folder for a library that makes one file there, under a name of its
// own choice, and opens it again and again. The bytes move to a File, and the name
// becomes a link to that. So they too cannot outlive the process.
type Alias struct {
	Folder  string
	file    *os.File
	adopted bool
}

// NewAlias makes a folder under parent, and claims size bytes in dir. The file lasts as long as the Alias.
func NewAlias(parent, dir string, size int64) (*Alias, error) {
	file, err := claim(dir, max(size, 1), unix.FALLOC_FL_KEEP_SIZE)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp(parent, "")
	return &Alias{Folder: folder, file: file}, err
}

// Adopt takes over the library's file, once there is one. The library must not have it open.
func (a *Alias) Adopt() error {
	if a.adopted {
		return nil
	}
	entries, err := os.ReadDir(a.Folder)
	if err != nil || len(entries) == 0 {
		return err
	}
	name := filepath.Join(a.Folder, entries[0].Name())
	named, err := os.Open(name)
	if err != nil {
		return err
	}
	defer named.Close()
	if err := os.Remove(name); err != nil {
		return err
	}
	if _, err := io.Copy(a.file, named); err != nil {
		return err
	}
	a.adopted = true
	return os.Symlink(fmt.Sprintf("/proc/self/fd/%d", a.file.Fd()), name)
}

// Close frees the file and the folder. The library must be done with both.
func (a *Alias) Close() {
	_ = a.file.Close()
	_ = os.RemoveAll(a.Folder)
}
