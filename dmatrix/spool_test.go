package dmatrix

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestColumnsPastTheLimitGoToAFileWithoutAName(t *testing.T) {
	const rows, columns = 1024, 5
	for _, c := range []struct {
		memory int64
		onDisk bool
	}{{0, true}, {10_000, true}, {1 << 20, false}} {
		dir := must(filepath.EvalSymlinks(t.TempDir()))
		mapped := func() bool { return strings.Contains(string(must(os.ReadFile("/proc/self/maps"))), dir) }
		s := must(NewSpool(rows, columns, SpoolOptions{Memory: c.memory, Dir: dir}))
		for i := range rows * columns {
			s.Column(i / rows)[i%rows] = float32(i)
		}
		for i := range rows * columns {
			if got := s.Column(i / rows)[i%rows]; got != float32(i) {
				t.Fatalf("within %d bytes, value %d came back as %v", c.memory, i, got)
			}
		}
		if names := must(os.ReadDir(dir)); s.Resident() > c.memory || (s.Resident() > 0) != (c.memory > 0) || mapped() != c.onDisk || len(names) > 0 {
			t.Errorf("within %d bytes: %d in memory, on disk %t, files %v", c.memory, s.Resident(), mapped(), names)
		}
		s.Close()
		if s.Close(); mapped() {
			t.Error("the file outlives the spool")
		}
	}
}

func TestAnUnusableScratchFolderIsNamed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "absent")
	if _, err := NewSpool(1<<20, 1, SpoolOptions{Dir: dir}); err == nil || !strings.Contains(err.Error(), "cannot keep 4 MiB of decoded rows in "+dir) {
		t.Errorf("got %v", err)
	}
}
