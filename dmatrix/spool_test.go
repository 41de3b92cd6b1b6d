package dmatrix

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASpoolOnDiskIsAFileWithoutAName(t *testing.T) {
	const rows, columns = 1024, 5
	for _, onDisk := range []bool{false, true} {
		dir := must(filepath.EvalSymlinks(t.TempDir()))
		mapped := func() bool { return strings.Contains(string(must(os.ReadFile("/proc/self/maps"))), dir) }
		s := must(NewSpool(rows, columns, SpoolOptions{OnDisk: onDisk, Dir: dir}))
		for i := range rows * columns {
			s.Column(i / rows)[i%rows] = float32(i)
		}
		s.Rest()
		for i := range rows * columns {
			if got := s.Column(i / rows)[i%rows]; got != float32(i) {
				t.Fatalf("on disk %t: value %d came back as %v", onDisk, i, got)
			}
		}
		if names := must(os.ReadDir(dir)); mapped() != onDisk || len(names) > 0 {
			t.Errorf("on disk %t: mapped %t, files %v", onDisk, mapped(), names)
		}
		s.Close()
		if s.Close(); mapped() {
			t.Error("the file outlives the spool")
		}
	}
}

func TestAnUnusableScratchFolderIsNamed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "absent")
	_, err := NewSpool(1<<20, 1, SpoolOptions{OnDisk: true, Dir: dir})
	if err == nil || !strings.Contains(err.Error(), "cannot keep 5 MiB of scratch data in "+dir) {
		t.Errorf("got %v", err)
	}
}
