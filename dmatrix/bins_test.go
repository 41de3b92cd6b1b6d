package dmatrix

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/cgo"
)

func TestEachValueBecomesTheLowerEndOfItsBin(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draws := map[string]func() float32{
		"normal":    func() float32 { return float32(random.NormFloat64()) },
		"clustered": func() float32 { return 1.7e9 + 1e5*random.Float32() },
		"any size":  func() float32 { return float32(math.Ldexp(random.NormFloat64(), random.IntN(250)-140)) },
		"zeros":     func() float32 { return float32(math.Copysign(float64(random.IntN(2)), random.NormFloat64())) },
	}
	for name, draw := range draws {
		for _, c := range []struct{ rows, bins, gaps int }{
			{1, 1, 0}, {50, 3, 9}, {3000, 255, 9}, {3000, 256, 0}, {3000, 256, 1}, {70_000, 1000, 9},
		} {
			values := make([]float32, c.rows)
			for i := range values {
				values[i] = draw()
			}
			edges := append(slices.Clone(values[:c.bins-1]), slices.Min(values))
			slices.Sort(edges)
			edges = slices.Compact(edges)
			copy(values[c.rows-c.gaps:], slices.Repeat([]float32{missing}, c.gaps))

			table := tableOf(t, cgo.Feature{}, nil, values, values)
			table.Bin([][]float32{edges}, 2)
			for i, got := range table.Spool.read(new([]float32), 0, 0, c.rows, 7) {
				want := float32(7)
				for _, edge := range edges {
					if edge <= values[i] {
						want = edge
					}
				}
				if got != want {
					t.Fatalf("%s, %v: %v became %v, not %v", name, c, values[i], got, want)
				}
			}
			expect(t, "the next column", table.Spool.Column(1), fmt.Sprint(values))
		}
	}
}

func TestOrderKeepsRowsWholeAndBringsLikeOnesTogether(t *testing.T) {
	const rows = minRowsToOrder + 5
	kind := func(row int) int { return row * 7 % 300 }
	ordered := func(threads int, groups []uint32) (ids []float32, changes int) {
		codes, labels, ids := make([]float32, rows), make([]float32, rows), make([]float32, rows)
		for i := range rows {
			codes[i], labels[i], ids[i] = float32(kind(i)), float32(kind(i)%2), float32(i)
		}
		feature := cgo.Feature{Categorical: true, Categories: cgo.Categories{Ints: make([]int64, 300)}}
		table := tableOf(t, feature, map[cgo.Field][]int{cgo.Label: {1}}, codes, labels, ids)
		table.Groups = groups
		table.Bin([][]float32{nil}, threads)
		table.Order(threads)
		labels, ids = table.Spool.Column(1), table.Spool.Column(2)
		for i, code := range table.Spool.read(new([]float32), 0, 0, rows, missing) {
			if want := kind(int(ids[i])); int(code) != want || int(labels[i]) != want%2 {
				t.Fatalf("row %v has the code %v and the label %v", ids[i], code, labels[i])
			}
			if i > 0 && labels[i] != labels[i-1] {
				changes++
			}
		}
		return ids, changes
	}
	one, changes := ordered(1, nil)
	if three, _ := ordered(3, nil); !slices.Equal(one, three) {
		t.Error("the order depends on the threads")
	}
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(one)))); distinct != rows || changes > rows/100 {
		t.Errorf("%d distinct rows of %d, and the label changes %d times", distinct, rows, changes)
	}
	if ids, _ := ordered(1, []uint32{rows}); !slices.IsSorted(ids) {
		t.Error("the rows of a query have moved")
	}
}
