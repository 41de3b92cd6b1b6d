// Package released checks that no Go declaration, JSON key, job-file key or part of the plugin's protocol is lost once released.
// testdata/released/README.md describes the records that it compares with.
package released

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const records = "../../testdata/released"

// recording is set for a new release, to add what it has to the records.
var recording = os.Getenv("RECORD_RELEASE") == "1"

// checkRecord fails for each line of a record that the present code no longer has. For a new release, it first adds the new lines.
func checkRecord(t *testing.T, name string, present []string) {
	t.Helper()
	path := filepath.Join(records, name)
	if recording {
		extendRecord(t, path, present)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range strings.Split(strings.TrimSpace(string(text)), "\n") {
		if !slices.Contains(present, line) {
			t.Errorf("released, but gone or changed: %s", line)
		}
	}
}

func extendRecord(t *testing.T, path string, present []string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	lines := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	lines = append(lines, present...)
	slices.Sort(lines)
	if err := os.WriteFile(path, []byte(strings.Join(slices.Compact(lines), "\n")+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}
