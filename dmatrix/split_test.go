package dmatrix

import (
	"iter"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/partition"
)

func TestRowsThatAreLeftOutAreInNeitherPart(t *testing.T) {
	s := newSpool(t, 5, 1)
	copy(s.Column(0), []float32{1, 2, 3, 4, 5})
	parts := must(s.SplitExcept([]bool{false, false, true, true, false}, []bool{false, true, false, true, false}, false, SpoolOptions{}, 2))
	defer parts[0].Close()
	defer parts[1].Close()
	expect(t, "parts", [][]float32{parts[0].Column(0), parts[1].Column(0)}, "[[1 5] [3]]")
}

func TestADivertedColumnGetsTheRowsOfTheSpool(t *testing.T) {
	frame := partition.Frame{part("p", 2, parse(int64s, "7, 8, 9, 7, 8"), parse(texts, `"v", "w", "x", "y", "z"`))}
	queries := Queries{Keys: cgo.Categories{Ints: []int64{8, 7}}, Sizes: []int64{2, 2}}
	for want, selection := range map[string]Selection{
		"[v w x y z]": Select(frame, everything(frame)),
		"[w z v y]":   must(SelectQueries(t.Context(), frame, everything(frame), "a", queries)),
	} {
		got := make([]string, selection.Rows())
		divert := func(values arrow.Array, rows iter.Seq2[int, int]) error {
			for i, row := range rows {
				got[row] = values.ValueStr(i)
			}
			return nil
		}
		if err := newSpool(t, len(got), 1).Fill(t.Context(), selection, []Column{{Name: "a"}, {Name: "b", Divert: divert}}, 2); err != nil {
			t.Fatal(err)
		}
		expect(t, "diverted", got, want)
	}
}
