package checkpoint

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// partedFolder returns a folder in which a part holds about two of an example's trees.
func partedFolder(t *testing.T) *Folder {
	f := folderWith(t, map[string][]byte{"trees-0123456789abcdef.part": nil})
	f.partSize = 100
	return f
}

func reopen(t *testing.T, f *Folder) *Folder {
	t.Helper()
	f.Close()
	again, err := Open(t.Context(), f.path, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(again.Close)
	again.partSize = f.partSize
	return again
}

func partFiles(t *testing.T, f *Folder) map[string]os.FileInfo {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(f.path, "*.part"))
	files := map[string]os.FileInfo{}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			t.Fatal(err)
		}
		files[path] = info
	}
	return files
}

func TestTheTreesOfALargeModelAreWrittenOnce(t *testing.T) {
	f := partedFolder(t)
	saveRounds(t, f, 1, 7, 20)
	before := partFiles(t, f)
	if want := snapshotOf(t, example(20)).Model.TreeBytes() / f.partSize; len(before) != want || want < 5 {
		t.Fatalf("there are %d parts, want %d", len(before), want)
	}

	f = reopen(t, f)
	expectLatest(t, f, 20)
	saveRounds(t, f, 200)
	after := partFiles(t, f)
	for path, info := range before {
		if !os.SameFile(info, after[path]) {
			t.Errorf("%s was written again", path)
		}
	}
	c, err := reopen(t, f).Latest(t.Context(), func(warning string) { t.Error(warning) })
	if err != nil || !bytes.Equal(c.Model, example(200).Model) {
		t.Errorf("the model did not come back: %v", err)
	}
}

func TestADamagedPartFallsBackToACheckpointWithoutIt(t *testing.T) {
	for name, spoil := range map[string]func(string) error{
		"missing": os.Remove,
		"changed": func(path string) error { return os.WriteFile(path, make([]byte, 100), 0o666) },
	} {
		f := partedFolder(t)
		saveRounds(t, f, 7, 20)
		last := f.parts[len(f.parts)-1].name()
		if err := spoil(f.file(last)); err != nil {
			t.Fatal(name, err)
		}
		f = reopen(t, f)
		expectLatest(t, f, 7, "missing or damaged: "+last)
		saveRounds(t, f, 20)
		expectLatest(t, reopen(t, f), 20)
	}
}

func TestAFileWithPartsIsRefusedWithoutItsFolder(t *testing.T) {
	f := partedFolder(t)
	saveRounds(t, f, 7)
	data, _ := os.ReadFile(f.file("round-000007.checkpoint"))
	if _, err := Decode(data); err == nil || !strings.Contains(err.Error(), "in other files of its folder") {
		t.Errorf("got %v", err)
	}
}
