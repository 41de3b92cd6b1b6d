package files

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/partition"
)

func TestAPinnedStoreLooksAtNothingNew(t *testing.T) {
	folder := t.TempDir()
	first := save(filepath.Join(folder, "day=1", "a \xff\n.txt"), []byte("x\n1\n"))
	for _, paths := range [][]string{{folder + "/*/*.txt"}, {first}} {
		check(os.RemoveAll(filepath.Join(folder, "_delta_log")))
		pinned, pin, count, err := Store{}.Pin(t.Context(), paths)
		if err != nil || count != 1 {
			t.Fatalf("pinned %d files, with %v", count, err)
		}
		want := must(Store{}.Open(t.Context(), paths))[0].Info()

		save(filepath.Join(folder, "day=none", "half.txt"), []byte("PAR1"))
		save(filepath.Join(folder, "_delta_log", "0.json"), nil)
		_ = os.Symlink("nowhere", filepath.Join(folder, "day=none", "link.txt")) // It is there the second time.
		for _, store := range []partition.Store{pinned, must(Store{}.Recall(t.Context(), pin))} {
			frame, err := store.Open(t.Context(), paths)
			if err != nil || len(frame) != 1 || frame[0].Info().Name != first || !frame[0].Info().Schema.Equal(want.Schema) {
				t.Errorf("%s gave %v, %v", paths, frame, err)
			}
		}
	}
}

func TestCopiesOfTheFilesHaveTheSamePin(t *testing.T) {
	var pins [2][]byte
	for i := range pins {
		t.Chdir(t.TempDir())
		save("data/a.csv", []byte("x\n1\n"))
		_, pins[i], _, _ = Store{}.Pin(t.Context(), []string{"data"})
	}
	if len(pins[0]) == 0 || !bytes.Equal(pins[0], pins[1]) {
		t.Errorf("the pins are %x", pins)
	}
}

func TestAPinOfManyFilesIsSmall(t *testing.T) {
	const base = "s3://warehouse/sales"
	var entries []pinEntry
	for i := range 100_000 {
		entries = append(entries, pinEntry{foundFile, fmt.Sprintf("%s/day=%d/part-%05d.parquet", base, i/100, i%100), base})
	}
	pin := encodePin(entries)
	if !slices.Equal(must(decodePin(pin)), entries) || len(pin) > 5*len(entries) {
		t.Errorf("the pin has %d bytes, or other files", len(pin))
	}
}
