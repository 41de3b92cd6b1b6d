package output

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/internal/fault"
)

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectContent(t *testing.T, path, want string) {
	t.Helper()
	got, err := Read(t.Context(), path)
	if err != nil || string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

func expectNames(t *testing.T, folder string, want ...string) {
	t.Helper()
	got, err := List(t.Context(), folder)
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%s holds %q, %v; want %q", folder, got, err, want)
	}
}

// eachPlace runs a test in an empty folder on a disk, and in one in a bucket.
func eachPlace(t *testing.T, test func(t *testing.T, folder string)) {
	t.Run("disk", func(t *testing.T) { test(t, t.TempDir()) })
	t.Run("bucket", func(t *testing.T) { test(t, emptyBucketFolder(t)) })
}

func TestTheOldFileStaysUntilTheNewOneIsCommitted(t *testing.T) {
	eachPlace(t, func(t *testing.T, folder string) {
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
	eachPlace(t, func(t *testing.T, folder string) {
		succeed(t, Check(t.Context(), folder+"/checked"))
		file, err := Create(t.Context(), folder+"/discarded")
		succeed(t, err)
		succeed(t, file.Append([]byte("half")))
		file.Discard()
		succeed(t, Write(t.Context(), folder+"/removed", []byte("whole")))
		succeed(t, Remove(t.Context(), folder+"/removed"))

		expectNames(t, folder)
		if _, err := Read(t.Context(), folder+"/removed"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a removed file gave %v", err)
		}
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
