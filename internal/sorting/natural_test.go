package sorting

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func expectAscending(t *testing.T, names []string) {
	t.Helper()
	for i, a := range names {
		for j, b := range names {
			if got := CompareNatural(a, b); got != cmp.Compare(i, j) {
				t.Fatalf("Compare(%q, %q) = %d", a, b, got)
			}
		}
	}
}

func TestDigitsCompareAsNumbers(t *testing.T) {
	expectAscending(t, []string{
		"", "0", "01", "1", "2", "10", "18446744073709551615", "18446744073709551616", "100000000000000000000",
		"part", "part-2", "part-2.parquet", "part-003", "part-10", "part-10-9", "part-10-10", "part1", "parts",
	})
}

func TestTheOrderIsTotal(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	names := make([]string, 600)
	for i := range names {
		for range random.IntN(6) {
			names[i] += string("0019-a"[random.IntN(6)])
		}
	}
	slices.SortFunc(names, CompareNatural)
	expectAscending(t, slices.Compact(names))
}
