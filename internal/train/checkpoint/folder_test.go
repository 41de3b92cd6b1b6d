package checkpoint

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func folderWith(t *testing.T, files map[string][]byte) *Folder {
	t.Helper()
	f, err := Open(t.Context(), filepath.Join(t.TempDir(), "new", "kept"), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(f.path, name), data, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return f
}

func saveRounds(t *testing.T, f *Folder, rounds ...int) {
	t.Helper()
	for _, round := range rounds {
		if err := f.Save(t.Context(), snapshotOf(t, example(round))); err != nil {
			t.Fatal(err)
		}
	}
}

func expectNames(t *testing.T, f *Folder, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(f.path)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("the folder holds %q, %v; want %q", got, err, want)
	}
}

func expectLatest(t *testing.T, f *Folder, round int, passedOver ...string) {
	t.Helper()
	var warnings []string
	c, err := f.Latest(t.Context(), func(warning string) { warnings = append(warnings, warning) })
	if err != nil || c.Round() != round || !slices.EqualFunc(warnings, passedOver, strings.Contains) {
		t.Errorf("got round %d, %v, %q; want round %d after %q", c.Round(), err, warnings, round, passedOver)
	}
}

func TestPruningKeepsTheLastTwoAndWhatIsNotOurs(t *testing.T) {
	f := folderWith(t, map[string][]byte{"notes.txt": nil, "round-1.checkpoint.bak": nil, ".round-000009.checkpoint123": nil})
	expectLatest(t, f, 0)
	saveRounds(t, f, 1, 2, 10, 11, 11)
	expectNames(t, f, "notes.txt", "round-000010.checkpoint", "round-000011.checkpoint", "round-1.checkpoint.bak")
	expectLatest(t, f, 11)
}

func TestATornFileFallsBackToTheOneBefore(t *testing.T) {
	f := folderWith(t, map[string][]byte{
		"round-000002.checkpoint": encode(t, example(2)), "round-000003.checkpoint": encode(t, example(3)),
		"round-000008.checkpoint": encode(t, example(8))[:100], "round-000009.checkpoint": nil,
	})
	expectLatest(t, f, 3, "round-000009", "round-000008")
	saveRounds(t, f, 5)
	expectNames(t, f, "round-000003.checkpoint", "round-000005.checkpoint")
}

func TestANewerFormatStopsTheJob(t *testing.T) {
	f := folderWith(t, map[string][]byte{
		"round-999999.checkpoint": encode(t, example(1)), "round-1000000.checkpoint": assemble(5, "{}", "model"),
	})
	_, err := f.Latest(t.Context(), func(warning string) { t.Error(warning) })
	if err == nil || !strings.HasSuffix(err.Error(), "round-1000000.checkpoint: a newer xgbrun wrote it, in format 5") {
		t.Errorf("got %v", err)
	}
}

func TestAFolderServesOneJobAtATime(t *testing.T) {
	f := folderWith(t, map[string][]byte{"file": nil})
	for path, want := range map[string]string{
		f.path: "another job is using", filepath.Join(f.path, "file"): "cannot make the checkpoint folder",
	} {
		if _, err := Open(t.Context(), path, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	f.Close()
	next, err := Open(t.Context(), f.path, nil)
	if err != nil {
		t.Fatal(err)
	}
	next.Close()
}
