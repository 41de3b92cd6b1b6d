package files

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/partition"
)

func openAll(t *testing.T, store partition.Store, paths ...string) partition.Frame {
	t.Helper()
	frame, err := store.Open(t.Context(), paths)
	if err != nil {
		t.Fatal(err)
	}
	return frame
}

// expectRows reads some columns of a whole frame.
func expectRows(t *testing.T, frame partition.Frame, columns []string, want ...string) {
	t.Helper()
	var got []string
	for _, p := range frame {
		got = append(got, must(read(t, p, columns, 0, p.Info().Rows()))...)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%q (-want +got):\n%s", columns, diff)
	}
}

func TestTheKeysOfFoldersAreColumns(t *testing.T) {
	tree(t, "d/year=2020/region=007/part", "d/year=2021/region=__HIVE_DEFAULT_PARTITION__/part",
		"d/year=2022/region=a%2Fb/part", "d/year=NULL/region=NA/id=9/part")
	frame := openAll(t, Store{}, "d")
	expectRows(t, frame, []string{"year"}, "2020", "2021", "2022", "null")
	for i, p := range frame {
		frame[i] = layout.Retype(p, layout.Reading{Text: map[string]bool{"region": true}})
	}
	// The file's own id wins over that of its folder.
	expectRows(t, frame, []string{"region", "id", "year"}, `"007" 0 2020`, "null 0 2021", `"a/b" 0 2022`, `"NA" 0 null`)
}

func TestAKeyThatTheUserWroteIsAFeatureOnlyIfItVaries(t *testing.T) {
	tree(t, "run=1/year=2020/part", "run=1/year=2021/part")
	for _, c := range []struct {
		paths, want []string
	}{
		{[]string{"."}, []string{"run", "year"}},
		{[]string{"run=1"}, []string{"year"}},
		{[]string{"run=1/year=2020", "run=1/year=2021"}, []string{"year"}},
		{[]string{"run=1/year=2020"}, nil},
	} {
		var got []string
		for _, column := range layout.Of(openAll(t, Store{}, c.paths...)).Columns[len(sampleColumns):] {
			if !column.Passive {
				got = append(got, column.Name)
			}
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%q (-want +got):\n%s", c.paths, diff)
		}
	}
}

func TestAStrayKeyIsNamed(t *testing.T) {
	tree(t, "d/year=2023/part", "d/year=2024/part", "d/year=NULL/part")
	year := func() layout.Column { return must(layout.Of(openAll(t, Store{}, "d")).Finder()("feature", "year")) }
	if got := year(); got.Kind != layout.Integer || got.Doubt != nil {
		t.Errorf("the years hold %v, with the doubt %v", got.Kind, got.Doubt)
	}
	save("d/year=unknown/part", asIPCFile()(sample(1)))
	doubt := year().Doubt
	if doubt == nil {
		t.Fatal("a stray key passed")
	}
	expectError(t, doubt, "", `has "unknown" in a folder's name`)
}
