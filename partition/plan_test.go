package partition

import (
	"flag"
	"log"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// TestMain seeds the property tests. -rapid.seed=0 draws fresh cases.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

type row struct {
	Partition int
	Row       int64
}

func allRows(sizes []int64) []row {
	rows := []row{}
	for p, size := range sizes {
		for i := range size {
			rows = append(rows, row{p, i})
		}
	}
	return rows
}

func rowsOf(shares ...Share) []row {
	rows := []row{}
	for _, share := range shares {
		for _, r := range share {
			for i := r.Start; i < r.End; i++ {
				rows = append(rows, row{r.Partition, i})
			}
		}
	}
	return rows
}

func sizesUpTo(most int64) *rapid.Generator[[]int64] {
	return rapid.SliceOfN(rapid.OneOf(rapid.Just[int64](0), rapid.Int64Range(0, most)), 0, 12)
}

func TestEveryRowIsInExactlyOneShareInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sizes, workers := sizesUpTo(40).Draw(t, "sizes"), rapid.IntRange(1, 50).Draw(t, "workers")
		if diff := cmp.Diff(allRows(sizes), rowsOf(Plan(sizes, workers)...)); diff != "" {
			t.Fatalf("rows (-want +got):\n%s", diff)
		}
	})
}

func TestSharesAreEqualToWithinOneRow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sizes, workers := sizesUpTo(1<<50).Draw(t, "sizes"), rapid.IntRange(1, 1000).Draw(t, "workers")
		shares := Plan(sizes, workers)
		if len(shares) != workers {
			t.Fatalf("got %d shares", len(shares))
		}
		covered := make([]int64, len(sizes))
		for i, share := range shares {
			if shares[0].Rows()-share.Rows() > 1 || share.Rows() > shares[max(i-1, 0)].Rows() {
				t.Fatalf("share %d has %d rows, and the first has %d", i, share.Rows(), shares[0].Rows())
			}
			for _, r := range share {
				if r.Rows() <= 0 || r.Start != covered[r.Partition] {
					t.Fatalf("share %d has %+v, where row %d was due", i, r, covered[r.Partition])
				}
				covered[r.Partition] = r.End
			}
		}
		for p, size := range sizes {
			if covered[p] != size {
				t.Fatalf("%d of the %d rows of partition %d are planned", covered[p], size, p)
			}
		}
	})
}

func TestSpanIsASliceOfAllRows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sizes := sizesUpTo(20).Draw(t, "sizes")
		all := allRows(sizes)
		start := rapid.IntRange(0, len(all)).Draw(t, "start")
		end := rapid.IntRange(start, len(all)+5).Draw(t, "end")
		if diff := cmp.Diff(all[start:min(end, len(all))], rowsOf(Span(sizes, int64(start), int64(end)))); diff != "" {
			t.Fatalf("rows (-want +got):\n%s", diff)
		}
	})
}

func TestPlanExamples(t *testing.T) {
	for name, c := range map[string]struct {
		sizes []int64
		want  []Share
	}{
		"a single huge file":      {[]int64{3e12 + 1}, []Share{{{0, 0, 1e12 + 1}}, {{0, 1e12 + 1, 2e12 + 1}}, {{0, 2e12 + 1, 3e12 + 1}}}},
		"empty partitions":        {[]int64{0, 3, 0, 0, 1, 0}, []Share{{{1, 0, 2}}, {{1, 2, 3}, {4, 0, 1}}}},
		"fewer rows than workers": {[]int64{1, 1}, []Share{{{0, 0, 1}}, {{1, 0, 1}}, nil}},
		"no partition":            {nil, []Share{nil, nil}},
	} {
		if diff := cmp.Diff(c.want, Plan(c.sizes, len(c.want))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
