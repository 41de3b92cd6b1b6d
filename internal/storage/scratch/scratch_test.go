package scratch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectEmpty(t *testing.T, dir string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil || len(entries) != 0 {
		t.Errorf("%s holds %v, %v", dir, entries, err)
	}
}

func TestAFileHoldsDataButHasNoName(t *testing.T) {
	dir := t.TempDir()
	file, err := File(dir)
	succeed(t, err)
	defer file.Close()
	_, err = file.WriteString("rows")
	succeed(t, err)
	got := make([]byte, 4)
	_, err = file.ReadAt(got, 0)
	if err != nil || string(got) != "rows" || filepath.Dir(file.Name()) != dir {
		t.Errorf("%s holds %q, %v", file.Name(), got, err)
	}
	expectEmpty(t, dir)
}

func TestASizedFileHasItsDiskSpace(t *testing.T) {
	const size, blockSize = 1<<20 + 1, 512
	dir := t.TempDir()
	file, err := Sized(dir, size)
	succeed(t, err)
	defer file.Close()
	info, err := file.Stat()
	succeed(t, err)
	claimed := info.Sys().(*syscall.Stat_t).Blocks * blockSize
	if info.Size() != size || claimed < size {
		t.Errorf("it has %d bytes, of which %d are on disk", info.Size(), claimed)
	}
	expectEmpty(t, dir)
}

func TestAnUnusableFolderSaysWhatToDo(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "absent")
	_, err := Sized(dir, 1<<20+1)
	if !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("got %v", err)
	}
	for _, want := range []string{"cannot keep 2 MiB of scratch data in " + dir, "name another folder with --scratch"} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnAdoptedFileKeepsItsNameButItsBytesMove(t *testing.T) {
	dir := t.TempDir()
	alias, err := NewAlias(filepath.Join(t.TempDir(), "links"), dir, 1000)
	succeed(t, err)
	succeed(t, alias.Adopt()) // The library has made no file yet.

	name := filepath.Join(alias.Folder, "pages")
	succeed(t, os.WriteFile(name, []byte("first"), 0o600))
	succeed(t, alias.Adopt())
	reopened, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
	succeed(t, err)
	_, err = reopened.WriteString(", second")
	succeed(t, errors.Join(err, reopened.Close()))
	succeed(t, alias.Adopt())

	got, err := os.ReadFile(name)
	if err != nil || string(got) != "first, second" {
		t.Errorf("the file holds %q, %v", got, err)
	}
	target, err := os.Readlink(name)
	if err != nil || !strings.HasPrefix(target, "/proc/self/fd/") {
		t.Errorf("the name leads to %q, %v", target, err)
	}
	expectEmpty(t, dir)
	runtime.KeepAlive(alias)
}
