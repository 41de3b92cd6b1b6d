package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) error {
	return Write(t.Context(), path, []byte(content))
}

func expectContent(t *testing.T, path, want string) {
	t.Helper()
	got, err := Read(t.Context(), path)
	if err != nil || string(got) != want {
		t.Errorf("%s holds %d bytes, %.20q, %v; want %d bytes, %.20q", path, len(got), got, err, len(want), want)
	}
}

func expectNames(t *testing.T, folder string, want ...string) {
	t.Helper()
	got, err := For(folder).List(t.Context(), folder)
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%s holds %q, %v; want %q", folder, got, err, want)
	}
}

// eachBackend runs a test in an empty folder of each backend. The tests that use it are the contract of Backend.
func eachBackend(t *testing.T, test func(t *testing.T, folder string)) {
	t.Run("disk", func(t *testing.T) { test(t, t.TempDir()) })
	t.Run("bucket", func(t *testing.T) {
		server.reset(nil, nil)
		test(t, "s3://b/folder")
	})
}

func TestTheOldFileStaysUntilTheNewOneIsCommitted(t *testing.T) {
	eachBackend(t, func(t *testing.T, folder string) {
		path := folder + "/model"
		succeed(t, Write(t.Context(), path, []byte("old")))
		file, err := Create(t.Context(), path)
		succeed(t, err)
		succeed(t, file.Append([]byte("a false start")))
		succeed(t, file.Rewind())
		succeed(t, file.Append([]byte("new ")))
		succeed(t, file.Append([]byte("one")))
		expectContent(t, path, "old")

		succeed(t, file.Commit())
		file.Discard()
		expectContent(t, path, "new one")
		expectNames(t, folder, "model")
	})
}

func TestWhatIsCheckedDiscardedOrRemovedLeavesNoTrace(t *testing.T) {
	eachBackend(t, func(t *testing.T, folder string) {
		succeed(t, Check(t.Context(), folder+"/checked"))
		file, err := Create(t.Context(), folder+"/discarded")
		succeed(t, err)
		succeed(t, file.Append([]byte("half")))
		file.Discard()
		succeed(t, Write(t.Context(), folder+"/removed", []byte("whole")))
		succeed(t, For(folder).Remove(t.Context(), folder+"/removed"))

		expectNames(t, folder)
		if _, err := Read(t.Context(), folder+"/removed"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a removed file gave %v", err)
		}
	})
}

// fill writes files that hold their own names.
func fill(t *testing.T, folder string, names ...string) {
	t.Helper()
	backend := For(folder)
	for _, name := range names {
		succeed(t, backend.MakeFolder(t.Context(), backend.Join(folder, filepath.Dir(name))))
		succeed(t, write(t, backend.Join(folder, name), name))
	}
}

func findOne(t *testing.T, path string) Match {
	t.Helper()
	matches, err := Find(t.Context(), path, Search{})
	if err != nil || len(matches) != 1 {
		t.Fatalf("%s gave %d files, %v", path, len(matches), err)
	}
	return matches[0]
}

func expectRange(t *testing.T, reader Reader, offset int64, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := reader.ReadAt(got, offset); err != nil || string(got) != want {
		t.Errorf("at %d there is %q, %v; want %q", offset, got, err, want)
	}
}

func TestFindExpandsFilesFoldersAndGlobsInNaturalOrder(t *testing.T) {
	eachBackend(t, func(t *testing.T, folder string) {
		fill(t, folder, "d/p-10.csv", "d/p-2.csv", "d/sub/q.txt", "d/_log/r.csv", "d2/s.csv")
		search := Search{Skip: func(name string) bool { return name == "_log" }}
		// Each match is written as its base, its path, and whether it is named.
		for path, want := range map[string]string{
			"/d/p-2.csv":  "/d/p-2.csv /d/p-2.csv true;",
			"/d":          "/d /d/p-2.csv false;/d /d/p-10.csv false;/d /d/sub/q.txt false;",
			"/d/**":       "/d /d/p-2.csv false;/d /d/p-10.csv false;/d /d/sub/q.txt false;",
			"/d/**/*.csv": "/d /d/p-2.csv true;/d /d/p-10.csv true;",
			"/d/s*":       "/d /d/sub/q.txt false;",
			"/d/_log":     "/d/_log /d/_log/r.csv false;",
		} {
			matches, err := Find(t.Context(), folder+path, search)
			got := ""
			for _, m := range matches {
				got += fmt.Sprintf("%s %s %t;", strings.TrimPrefix(m.Base, folder), strings.TrimPrefix(m.Path, folder), m.Named)
			}
			if err != nil || got != want {
				t.Errorf("%s gave %q, %v; want %q", path, got, err, want)
			}
		}
		if _, err := Find(t.Context(), folder+"/d/*.tsv", search); !fault.IsInput(err) || err.Error() != "no file matches" {
			t.Errorf("a glob without matches gave %v", err)
		}
	})
}

func TestAConfinedSearchStaysUnderItsRoots(t *testing.T) {
	eachBackend(t, func(t *testing.T, folder string) {
		fill(t, folder, "root/a", "root-2/a", "other/a")
		root, err := For(folder).Root(folder + "/root")
		succeed(t, err)
		search := Search{Confined: true, Roots: []string{root}}
		for _, path := range []string{"/root", "/root/a", "/root/*"} {
			if matches, err := Find(t.Context(), folder+path, search); err != nil || len(matches) != 1 {
				t.Errorf("%s gave %d files, %v", path, len(matches), err)
			}
		}
		for _, path := range []string{"", "/root-2", "/other/a", "/other/absent", "/root/../other/a", "/*/a"} {
			_, err := Find(t.Context(), folder+path, search)
			if !fault.IsInput(err) || !strings.Contains(err.Error(), "outside the agent's data roots") {
				t.Errorf("%s gave %v", path, err)
			}
		}
	})
}

func TestARootOpensNothingOfAnotherBackend(t *testing.T) {
	server.reset(map[string]string{"d/a": "1"}, nil)
	t.Chdir(t.TempDir())
	fill(t, ".", "s3:/b/d/a") // This is where a disk would look for the bucket's path.
	for path, root := range map[string]string{"s3:/b/d/a": "s3://b/d", "s3://b/d/a": "."} {
		_, err := Find(t.Context(), path, Search{Confined: true, Roots: []string{root}})
		if err == nil || !strings.Contains(err.Error(), "outside the agent's data roots") {
			t.Errorf("%s under %s gave %v", path, root, err)
		}
	}
}

func TestAFileIsReadByRanges(t *testing.T) {
	eachBackend(t, func(t *testing.T, folder string) {
		fill(t, folder, "0123456789")
		file := findOne(t, folder)
		for _, open := range []func(context.Context) (Reader, error){file.OpenMetadata, file.Open} {
			reader, err := open(t.Context())
			succeed(t, err)
			succeed(t, reader.Prefetch([]Range{{1, 4}}))
			expectRange(t, reader, 2, "23")
			expectRange(t, reader, 3, "3456")
			if n, err := reader.ReadAt(make([]byte, 5), 8); n != 2 || !errors.Is(err, io.EOF) || reader.Size() != 10 {
				t.Errorf("reading past the end of %d bytes gave %d, %v", reader.Size(), n, err)
			}
			reader.Close()
		}
	})
}

func TestAListingLeavesOutWhatIsDeeper(t *testing.T) {
	eachBackend(t, func(t *testing.T, folder string) {
		fill(t, folder, "d/a", "d/sub/b", "d2/c")
		names, err := For(folder).List(t.Context(), folder+"/d")
		names = slices.DeleteFunc(names, func(name string) bool { return name == "sub" })
		if err != nil || !slices.Equal(names, []string{"a"}) {
			t.Errorf("got %q, %v", names, err)
		}
	})
}

func TestAnAbsolutePathLeadsToTheSameFileFromAnyWorkingFolder(t *testing.T) {
	eachBackend(t, func(t *testing.T, folder string) {
		fill(t, folder, "a")
		parent := os.TempDir()
		t.Chdir(parent)
		given := strings.TrimPrefix(folder, filepath.Clean(parent)+"/") + "/a" // On a disk, this is relative.
		absolute, err := Abs(given)
		succeed(t, err)
		backend := For(absolute)
		if backend.Resolve(given) != backend.Resolve(absolute) || backend.Resolve(given) == backend.Resolve(folder+"/b") {
			t.Errorf("%s resolves to %s", given, backend.Resolve(given))
		}
		t.Chdir(t.TempDir())
		expectContent(t, absolute, "a")
	})
}

func TestAnAbsolutePathClimbsOutOfWhereALinkLeads(t *testing.T) {
	top := Resolve(t.Context(), t.TempDir())
	succeed(t, os.MkdirAll(top+"/real/deep", 0o777))
	succeed(t, os.Symlink(top+"/real/deep", top+"/link"))
	t.Chdir(top + "/link") // As a shell does, it puts the link into $PWD.
	for path, want := range map[string]string{
		"../x": "/real/x", "..": "/real", "x/../y/": "/link/y", ".": "/link", top + "/link/../x": "/real/x",
	} {
		if got, err := Abs(path); err != nil || got != top+want {
			t.Errorf("%s gave %s, %v", path, got, err)
		}
	}
}

func TestTheWorkingFolderIsNoPartOfAGlob(t *testing.T) {
	folder := t.TempDir() + "/run[1]"
	fill(t, folder, "d/a.csv", "b[2].csv")
	t.Chdir(folder)
	for path, want := range map[string]string{"d/*.csv": "/d/a.csv", "*/a.csv": "/d/a.csv", "b[2].csv": "/b[2].csv", "d": "/d/a.csv"} {
		absolute, err := AbsGlob(path)
		succeed(t, err)
		if found := findOne(t, absolute); found.Path != folder+want {
			t.Errorf("%s gave %s", path, found.Path)
		}
	}
}

func TestAFolderCanBeLockedAgainOnceItIsUnlocked(t *testing.T) {
	eachBackend(t, func(t *testing.T, folder string) {
		for range 2 {
			_, unlock, err := For(folder).Lock(t.Context(), folder, func(e job.Event) { t.Error(e.Message) })
			succeed(t, err)
			unlock()
		}
		expectNames(t, folder)
	})
}

func TestAReplacedFileKeepsItsPermissions(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model")
	succeed(t, os.WriteFile(path, nil, 0o600))
	succeed(t, Write(t.Context(), path, []byte("new")))
	info, err := os.Stat(path)
	succeed(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("it has the mode %v", info.Mode())
	}
}

func TestAPathThatCannotBeWrittenIsBadInput(t *testing.T) {
	server.reset(nil, nil)
	dir := t.TempDir()
	for path, want := range map[string]string{
		dir:                   "cannot write here: it is not a regular file",
		dir + "/absent/model": "cannot write into " + dir + "/absent: no such file or directory",
		"s3://absent/model":   "no such bucket or object",
	} {
		err := Check(t.Context(), path)
		if !fault.IsInput(err) || err.Error() != path+": "+want {
			t.Errorf("%s gave %v, want %s", path, err, want)
		}
	}
}

func TestAReasonLacksTheFilesName(t *testing.T) {
	_, absent := os.Open(filepath.Join(t.TempDir(), "absent"))
	for want, err := range map[string]error{
		"no such file or directory": absent,
		"it is damaged":             fault.File("model", "", "it is damaged"),
		"anything else":             errors.New("anything else"),
	} {
		if got := Reason(err).Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
