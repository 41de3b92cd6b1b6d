package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/partition"
)

// tree fills a new working folder with data files, and with links that are written NAME->TARGET.
func tree(t *testing.T, names ...string) {
	t.Chdir(t.TempDir())
	data := asIPCFile()(sample(1))
	for _, name := range names {
		if link, target, ok := strings.Cut(name, "->"); ok {
			check(os.Symlink(target, link))
		} else {
			save(name, data)
		}
	}
}

func expectFiles(t *testing.T, store partition.Store, paths []string, want ...string) {
	t.Helper()
	frame, err := store.Open(t.Context(), paths)
	var got []string
	for _, p := range frame {
		got = append(got, p.Info().Name)
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%q: %v (-want +got):\n%s", paths, err, diff)
	}
}

func TestFilesComeInNaturalOrderAndPathsInTheirOwn(t *testing.T) {
	want := []string{"z/last", "d/day=9/part-2", "d/day=9/part-10", "d/day=9.5/part-1", "d/day=10/part-1", "d/part-1"}
	tree(t, want...)
	expectFiles(t, Store{}, []string{"z", "d/"}, want...)
}

func TestBookkeepingIsSkipped(t *testing.T) {
	tree(t, "d/_year=1/part-0", "d/part-0", "d/_temporary/0/part-1", "_d/part-0")
	for _, name := range []string{
		"_SUCCESS", "_metadata", ".part-0.crc", "part-0.crc", ".DS_Store", "README.txt",
		"Thumbs.db", "part-0:Zone.Identifier", "x_$folder$",
	} {
		save("d/"+name, []byte("not data"))
	}
	for _, path := range []string{"d", "d/*", "d/**"} {
		expectFiles(t, Store{}, []string{path}, "d/_year=1/part-0", "d/part-0")
	}
	expectFiles(t, Store{}, []string{"_d", "d/_temporary/*/part-1"}, "_d/part-0", "d/_temporary/0/part-1")
}

// listening returns a store, and the warnings that it has given.
func listening(plainFiles bool) (partition.Store, *[]string) {
	var warnings []string
	return Store{}.WithListing(plainFiles, func(message string) { warnings = append(warnings, message) }), &warnings
}

func expectOneWarning(t *testing.T, warnings []string, want string) {
	t.Helper()
	if len(warnings) != 1 || !strings.Contains(warnings[0], want) {
		t.Errorf("got the warnings %q, want one that says %s", warnings, want)
	}
}

func TestTheContentsDecideWhetherAFileNamedAsADocumentIsData(t *testing.T) {
	tree(t, "d/a.md5", "d/license_type=a/part", "d/licensed-2024.arrow", "d/part-0", "d/readme/part", "d/x.md")
	save("d/README.md", []byte("# Sales\n\nOne row for each sale, in euros.\n"))
	save("d/LICENSE", []byte("Copyright 2024, all rights\nreserved, in any form\n"))
	save("d/readme.csv", []byte("column,meaning\nid,a number\n"))
	save("d/readme/logo.png", []byte("\x89PNG\r\n\x1a\n\x00"))
	save("d/readmes.csv", []byte("id,note\n1,a\n"))
	store, warnings := listening(false)
	expectFiles(t, store, []string{"d"},
		"d/a.md5", "d/license_type=a/part", "d/licensed-2024.arrow", "d/part-0", "d/readme/part", "d/readmes.csv", "d/x.md")
	expectOneWarning(t, *warnings, "skipped d/LICENSE, d/README.md, d/readme/logo.png, d/readme.csv, for")

	save("e/a.csv", []byte("1,2\n3,4\n"))
	save("e/README.md", []byte("# Sales\n\nRows from the warehouse.\n"))
	save("e/LICENSE.md", []byte("| f0 | f1 |\n|--|--|\n| 1 | 2 |\n| 3 | 4 |\n| 5 | 6 |\n"))
	expectFiles(t, Store{}.WithText(partition.TextFormat{Header: new(false)}, nil), []string{"e"}, "e/a.csv")

	save("alone/licenses.md", []byte("a,y\n1,0\n"))
	expectFiles(t, store, []string{"alone"}, "alone/licenses.md")

	// Damaged data is not taken for a document.
	_, err := store.Open(t.Context(), []string{filepath.Dir(save("cut/licensed.parquet", []byte("PAR1 cut short")))})
	expectError(t, err, "cut/licensed.parquet", "truncated")
}

func TestTheFolderOfATableIsNotReadAsPlainFiles(t *testing.T) {
	for format, log := range map[string]string{
		"a Delta table":    "_delta_log/00000000000000000000.json",
		"a Hudi table":     ".hoodie/hoodie.properties",
		"an Iceberg table": "metadata/00001-8a2c.metadata.json",
	} {
		tree(t, "lake/t/data/day=1/part", "link->lake/t/data", "plain/metadata/part")
		save("lake/t/"+log, []byte("{}"))
		store, warnings := listening(false)
		for _, path := range []string{"lake", "lake/t", "lake/t/data/day=1", "lake/*/data/*/part", "link"} {
			_, err := store.Open(t.Context(), []string{path})
			if path == "lake/t" && format != "a Hudi table" { // It is read by its log, which is of no use.
				if err == nil || strings.Contains(err.Error(), "--plain-files") {
					t.Errorf("%s gave %v", format, err)
				}
				continue
			}
			if err == nil || !strings.Contains(err.Error(), "lake/t is "+format) || !strings.Contains(err.Error(), "--plain-files") {
				t.Errorf("%s in %s gave %v", path, format, err)
			}
		}
		save("keyed/name=t/part", asIPCFile()(sample(1)))
		save("keyed/name=t/"+log, []byte("{}"))
		_, err := store.Open(t.Context(), []string{"keyed"})
		expectError(t, err, "keyed", format)
		expectFiles(t, store, []string{"plain", "lake/t/data/day=1/part"}, "plain/metadata/part", "lake/t/data/day=1/part")
		expectOneWarning(t, *warnings, "day=1/part is part of "+format)

		store, warnings = listening(true)
		expectFiles(t, store, []string{"lake/t"}, "lake/t/data/day=1/part")
		if len(*warnings) > 0 {
			t.Errorf("plain files gave %q", *warnings)
		}
	}
}

func TestGlobs(t *testing.T) {
	tree(t, "d/a-10.arrow", "d/a-2.arrow", "d/b-1.feather", "d/deep/er/c.arrow", "odd [1]/part")
	expectFiles(t, Store{}, []string{"d/*.arrow"}, "d/a-2.arrow", "d/a-10.arrow")
	expectFiles(t, Store{}, []string{"d/**/*.arrow"}, "d/a-2.arrow", "d/a-10.arrow", "d/deep/er/c.arrow")
	expectFiles(t, Store{}, []string{"d/{b,a}-?.*"}, "d/a-2.arrow", "d/b-1.feather")
	expectFiles(t, Store{}, []string{"odd [1]"}, "odd [1]/part")
	for path, want := range map[string]string{"d/*.csv": "no file matches", "nowhere": "no such file", "d/[": "pattern"} {
		_, err := Store{}.Open(t.Context(), []string{path})
		expectError(t, err, path, want)
	}
}

func TestLinksAreFollowedButNotInCircles(t *testing.T) {
	tree(t, "d/part-1", "elsewhere/part-2", "d/more->../elsewhere", "d/again->.")
	expectFiles(t, Store{}, []string{"d"}, "d/more/part-2", "d/part-1")
}

func TestDotDotAfterALinkLeadsWhereTheSystemSays(t *testing.T) {
	tree(t, "far/away/x", "far/data/part", "data/part", "link->far/away")
	for _, path := range []string{"link/../data", "link/../data/*", "link/../data/part"} {
		frame, err := Store{}.Open(t.Context(), []string{path})
		if err != nil || len(frame) != 1 {
			t.Fatalf("%s gave %d files, %v", path, len(frame), err)
		}
		if name := frame[0].Info().Name; !os.SameFile(must(os.Stat(name)), must(os.Stat("far/data/part"))) {
			t.Errorf("%s gave %s", path, name)
		}
	}
}

func TestRowsCannotCountDouble(t *testing.T) {
	tree(t, "d/2024/part", "d/latest->2024")
	for twice, paths := range map[string][]string{"./d/2024/part": {"d/2024", "./d/2024/part"}, "d/latest/part": {"d"}} {
		_, err := Store{}.Open(t.Context(), paths)
		expectError(t, err, twice, "listed twice")
	}

	// Stores that go by content link all empty partitions to one file.
	save("blob", asIPCFile()(sample(0)))
	save("e/part-0", nil)
	check(os.Symlink("../blob", "e/part-1"))
	check(os.Symlink("../blob", "e/part-2"))
	expectFiles(t, Store{}, []string{"e"}, "e/part-0", "e/part-1", "e/part-2")
}

func TestConfineReadsOnlyUnderItsRoots(t *testing.T) {
	tree(t, "root/good/part", "root/mixed/part", "root-2/part", "outside/part", "outside/sub/part", "alias->root",
		"root/inward->good", "root/outward->../outside/sub", "root/mixed/stray->../../outside/part", "root/dangling->../outside/absent")
	store := Store{}.Confine([]string{"alias"})
	expectFiles(t, store, []string{"root/good"}, "root/good/part")
	expectFiles(t, store, []string{"alias/inward/*"}, "alias/inward/part")
	expectFiles(t, store, []string{"root/mixed/../good/part"}, "root/mixed/../good/part")

	// The answer must not tell what exists out there.
	for _, path := range []string{
		".", "outside/part", "outside/absent", "root-2", "root/../outside/part", "root/absent/../../outside/part",
		"root/outward", "root/outward/../part", "root/outward/../absent", "root/outward/*", "root/mixed", "root/mixed/*",
		"root/dangling", "root/*/../../outside/*", "*/part", "{outside,root/good}/part",
	} {
		_, err := store.Open(t.Context(), []string{path})
		if err == nil || !strings.Contains(err.Error(), "outside the agent's data roots") {
			t.Errorf("%s gave %v", path, err)
		}
	}
	_, err := Store{}.Confine(nil).Open(t.Context(), []string{"root/good"})
	expectError(t, err, "root/good", "outside the agent's data roots")
}
