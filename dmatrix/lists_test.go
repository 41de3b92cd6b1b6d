package dmatrix

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/partition"
)

func TestEachElementOfAListIsAColumn(t *testing.T) {
	for _, kind := range []arrow.DataType{
		arrow.ListOf(float64s), arrow.LargeListOf(arrow.PrimitiveTypes.Int16), arrow.FixedSizeListOf(3, arrow.PrimitiveTypes.Float32),
	} {
		// The first partition cannot tell how long the lists are.
		frame := Flatten(t.Context(), partition.Frame{
			part("one", 1, parse(kind, "null")),
			part("two", 2, parse(kind, "null, [1, 2, 3], [4, null, 0], [7, 8, 9]")),
		})
		expect(t, kind, layout.Of(frame).Lists(), "map[a:3]")
		s := newSpool(t, 5, 3)
		err := s.Fill(t.Context(), Select(frame, everything(frame)), []Column{{Name: "a_2"}, {Name: "a_0"}, {Name: "a_1"}}, 2)
		expect(t, kind, err, "<nil>")
		expect(t, kind, [][]float32{s.Column(0), s.Column(1), s.Column(2)}, "[[NaN NaN 3 0 9] [NaN NaN 1 4 7] [NaN NaN 2 NaN 8]]")
	}
}

func TestAListOfAnotherLengthIsAnErrorOnlyIfItIsRead(t *testing.T) {
	lists := parse(arrow.ListOf(int64s), "[1, 2], [3, 4], [5]")
	frame := Flatten(t.Context(), partition.Frame{part("one", 2, lists, counting(1, 1, 3))})
	s := newSpool(t, 3, 1)
	fill := func(name string) error {
		return s.Fill(t.Context(), Select(frame, everything(frame)), []Column{{Name: name}}, 1)
	}
	expect(t, "an element", fill("a_0"),
		`one, row 3: list "a" has 1 values, where 2 are expected; all must be equally long, or else leave it out with --drop`)
	expect(t, "another column", fill("b"), "<nil>")
	expect(t, "its values", s.Column(0), "[1 2 3]")
}
