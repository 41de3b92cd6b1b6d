package dmatrix

import (
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/partition"
)

// counting returns n numbers, from first in steps.
func counting(first, step, n int) arrow.Array {
	builder := array.NewInt64Builder(memory.DefaultAllocator)
	for i := range n {
		builder.Append(int64(first + step*i))
	}
	return builder.NewArray()
}

func TestFillKeepsTheOrderOnAnyNumberOfThreads(t *testing.T) {
	const long = 150_000 // enough for several pieces
	frame := partition.Frame{
		part("short", 3, counting(0, 1, 10), counting(0, -1, 10)), part("empty", 1, counting(0, 1, 0)),
		part("long", 7001, counting(10, 1, long), counting(-10, -1, long)),
	}
	for _, threads := range []int{1, 2, 7} {
		for _, rows := range [][2]int{{0, long + 10}, {4, 80_000}, {99_999, 100_000}, {0, 0}} {
			selection := Select(frame, partition.Span(frame.Sizes(), int64(rows[0]), int64(rows[1])))
			s := newSpool(t, rows[1]-rows[0], 2)
			err := s.Fill(t.Context(), selection, []Column{{Name: "b"}, {Name: "a"}}, threads)
			if err != nil || selection.Rows() != s.Rows() {
				t.Fatalf("%d rows are selected: %v", selection.Rows(), err)
			}
			for i := range s.Rows() {
				if want := float32(rows[0] + i); s.Column(0)[i] != -want || s.Column(1)[i] != want {
					t.Fatalf("on %d threads, row %v is %v, %v", threads, want, s.Column(0)[i], s.Column(1)[i])
				}
			}
		}
	}
	name, row := Select(frame, everything(frame)).Locate(100_010)
	expect(t, "origin", fmt.Sprint(name, " ", row), "long 100000")
}

func TestFillReportsTheFirstBadValueWhateverTheTiming(t *testing.T) {
	frame := partition.Frame{
		part("one", 2, parse(int64s, "null, 1, 1, 1, 1, null"), parse(int64s, "1, 1, 1, 1, null, 1"), parse(int64s, "1, 1, 1, 1, null, 1")),
		part("two", 2, parse(int64s, "null"), parse(int64s, "null"), parse(int64s, "null")),
	}
	columns := []Column{{Name: "a", Required: true}, {Name: "b", Required: true}, {Name: "c", Required: true}}
	for round := range 40 {
		err := newSpool(t, 6, 3).Fill(t.Context(), Select(frame, partition.Span(frame.Sizes(), 1, 7)), columns, 1+round%8)
		expect(t, round, err, `one, row 5: feature "b" is null; drop or fill such rows`)
	}
}

func TestScatteredQueriesAreGathered(t *testing.T) {
	for _, kind := range []arrow.DataType{int64s, arrow.PrimitiveTypes.Uint64} {
		big := map[arrow.Type]string{arrow.INT64: "-9", arrow.UINT64: "18446744073709551615"}[kind.ID()]
		frame := partition.Frame{
			part("one", 2, parse(kind, "5, "+big+", 7, 5, "+big), counting(0, 1, 5)),
			part("two", 2, parse(kind, "5"), counting(5, 1, 1)),
			part("three", 2, parse(kind, "5, 7, "+big), counting(6, 1, 3)),
		}
		q := must(FindQueries(t.Context(), frame, everything(frame), "a"))
		expect(t, "sizes, first and last rows", [][]int64{q.Sizes, q.First, q.Last}, "[[4 3 2] [0 1 2] [6 8 7]]")

		q.Keys.Ints, q.Sizes = q.Keys.Ints[1:], q.Sizes[1:]
		selection := must(SelectQueries(t.Context(), frame, everything(frame), "a", q))
		s := newSpool(t, selection.Rows(), 1)
		if err := s.Fill(t.Context(), selection, []Column{{Name: "b"}}, 2); err != nil {
			t.Fatal(err)
		}
		expect(t, "rows", s.Column(0), "[1 4 8 2 7]")
		name, row := selection.Locate(4)
		expect(t, "origin", fmt.Sprint(name, " ", row), "three 1")

		q.Sizes[0]--
		_, err := SelectQueries(t.Context(), frame, everything(frame), "a", q)
		expect(t, "other sizes", err, `the group column "a" changed while the job ran`)
	}
}

func TestANullGroupNamesItsRow(t *testing.T) {
	frame := partition.Frame{part("one", 2, parse(texts, `"q", "q", "r", null`))}
	_, err := FindQueries(t.Context(), frame, everything(frame), "a")
	expect(t, "error", err, `one, row 4: group "a" is null; drop or fill such rows`)
}
