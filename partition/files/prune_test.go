package files

import (
	"os"
	"testing"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/partition"
)

func storeWhere(text string) Store {
	return Store{}.WithChoice(table.Choice{Where: must(filter.Parse(text))}).(Store)
}

func TestKeysPruneFiles(t *testing.T) {
	files := []string{"d/day=2024-01-09/n=2/a", "d/day=2024-01-10/n=10/a", "d/day=__HIVE_DEFAULT_PARTITION__/n=3/a"}
	tree(t, files...)
	for text, want := range map[string][]string{
		"day = '2024-01-10'":            {files[1]},
		"n < 5 AND id = 7":              {files[0], files[2]},
		"n < 5 OR id = 7":               files,
		"DAY IS NULL":                   {files[2]},
		"NOT (day > DATE '2024-01-09')": {files[0]},
		"n > 99":                        {files[0]}, // One is left, to give the columns.
	} {
		expectFiles(t, storeWhere(text), []string{"d"}, want...)
	}
}

func TestAKeyDoesNotPruneIfTheFilesHaveAColumnOfItsName(t *testing.T) {
	tree(t, "d/id=5/a", "d/id=6/a")
	_, pin, _, err := Store{}.Pin(t.Context(), []string{"d"})
	check(err)
	for _, store := range []partition.Store{storeWhere("id = 0"), must(storeWhere("id = 6").Recall(t.Context(), pin))} {
		expectFiles(t, store, []string{"d"}, "d/id=5/a", "d/id=6/a")
	}
}

func TestAPrunedFileMayBeGoneAtARestart(t *testing.T) {
	tree(t, "d/k=1/a", "d/k=x/a")
	store := storeWhere("k = '1'")
	_, pin, _, err := store.Pin(t.Context(), []string{"d"})
	check(err)
	check(os.RemoveAll("d/k=x"))
	frame := openAll(t, must(store.Recall(t.Context(), pin)), "d")
	// The key is text, as it was while both folders were there.
	if fields, _ := frame[0].Info().Schema.FieldsByName("k"); len(frame) != 1 || fields[0].Type.Name() != "utf8" {
		t.Errorf("got %d files, with the key %v", len(frame), fields)
	}
}
