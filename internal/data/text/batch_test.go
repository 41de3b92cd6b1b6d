package text

import (
	"testing"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/partition"
)

func TestACopyHasEachCellAsItIsWritten(t *testing.T) {
	file := open(t, defaults, "code,y\n1.10,1\nNA,1\n1e3,1\n,1\n\" 7 \",1\n")[0]
	file = layout.Retype(file, layout.Reading{Copies: []string{"code"}})
	want := [][]any{{"1.10", 1.1}, {"NA", nil}, {"1e3", 1000.0}, {nil, nil}, {" 7 ", 7.0}}
	expectRows(t, readAll(t, file, layout.CopyName("code"), "code"), want)
}

func TestAReadingLeavesNumbersThatMeanMissingToTheCaller(t *testing.T) {
	file := open(t, partition.TextFormat{Missing: []string{"-9", "-"}}, "n,flag\n-9,-9\n-,true\n4,false\n")[0]
	expectRows(t, readAll(t, file, "n", "flag"), [][]any{{nil, nil}, {nil, true}, {4, false}})
	expectRows(t, readAll(t, layout.Retype(file, layout.Reading{}), "n", "flag"), [][]any{{-9, nil}, {nil, true}, {4, false}})
}
