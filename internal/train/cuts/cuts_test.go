package cuts

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

const rows = 40_000

var nan = float32(math.NaN())

type column struct{ values, weights []float32 }

func generate(value func(r *rand.Rand, row int) float64) []float32 {
	random, values := rand.New(rand.NewPCG(1, 1)), make([]float32, rows)
	for i := range values {
		values[i] = float32(value(random, i))
	}
	return values
}

// oneIn gives normal values in one row out of n, and rest in the others.
func oneIn(n int, rest float32) []float32 {
	return generate(func(r *rand.Rand, row int) float64 {
		if row%n != 0 {
			return float64(rest)
		}
		return r.NormFloat64()
	})
}

func continuous() map[string]column {
	sorted := generate(func(_ *rand.Rand, row int) float64 { return float64(row) })
	rising := generate(func(_ *rand.Rand, row int) float64 { return math.Pow(float64(row)/rows, 2) })
	return map[string]column{
		"normal":       {oneIn(1, 0), nil},
		"skewed":       {generate(func(r *rand.Rand, _ int) float64 { return math.Exp(4 * r.NormFloat64()) }), nil},
		"sorted":       {sorted, nil},
		"periodic":     {generate(func(_ *rand.Rand, row int) float64 { return float64(row % 1024) }), nil},
		"sparse":       {oneIn(50, nan), nil},
		"weighted":     {sorted, rising},
		"tiny weights": {sorted, generate(func(_ *rand.Rand, row int) float64 { return 1e-40 * float64(rising[row]) })},
		"huge weights": {sorted, generate(func(_ *rand.Rand, row int) float64 { return 1e38 * float64(rising[row]) })},
	}
}

// edges runs both steps on workers whose shares end at the given rows.
func (c column) edges(maxBin int, ends ...int) []float32 {
	bounds := slices.Concat([]int{0}, ends, []int{len(c.values)})
	part := func(i int) (values, weights []float32) {
		if c.weights != nil {
			weights = c.weights[bounds[i]:bounds[i+1]]
		}
		return c.values[bounds[i]:bounds[i+1]], weights
	}
	var whole Profile
	for i := range len(ends) + 1 {
		values, weights := part(i)
		whole = whole.Merge(ProfileOf(values, weights, maxBin), maxBin)
	}
	var samples [][]float32
	for i := len(ends); i >= 0; i-- {
		values, weights := part(i)
		samples = append(samples, Draw(values, weights, rowhash.Range(int64(bounds[i]), len(values)), whole.Rate(maxBin)))
	}
	return Edges(whole, samples, maxBin)
}

// masses counts the weight in each bin, as a multiple of an equal part. It leaves out rows that hold skip.
func (c column) masses(edges []float32, skip float32) []float64 {
	masses, total := make([]float64, len(edges)), 0.0
	for i, v := range c.values {
		weight := 1.0
		if c.weights != nil {
			weight = float64(c.weights[i])
		}
		if !math.IsNaN(float64(v)) && v != skip {
			bin, exact := slices.BinarySearch(edges, v)
			if !exact {
				bin--
			}
			masses[bin], total = masses[bin]+weight, total+weight
		}
	}
	for i := range masses {
		masses[i] *= float64(len(edges)) / total
	}
	return masses
}

func TestEdgesDoNotDependOnTheSplit(t *testing.T) {
	columns, random := continuous(), rand.New(rand.NewPCG(2, 2))
	columns["mostly zero"] = column{oneIn(20, 0), nil}
	splits := [][]int{{0, 0, rows}, {1, rows - 1}, {rows / 2}, slices.Sorted(slices.Values(random.Perm(rows)[:30]))}
	for name, c := range columns {
		for _, maxBin := range []int{2, 16, 256} {
			want := c.edges(maxBin)
			if len(want) > maxBin || !slices.IsSorted(want) || len(slices.Compact(slices.Clone(want))) != len(want) {
				t.Errorf("%s: %d bins have the edges %v", name, maxBin, want)
			}
			for _, ends := range splits {
				if !slices.Equal(c.edges(maxBin, ends...), want) {
					t.Errorf("%s: %d bins change with the split %v", name, maxBin, ends)
				}
			}
		}
	}
}

// A bin holds at least 128 sampled values, so its mass is off by about 9%.
func TestBinsAreNearTheExactQuantiles(t *testing.T) {
	for name, c := range continuous() {
		masses := c.masses(c.edges(32), nan)
		// The last bin may hold just the maximum.
		if len(masses) != 32 || slices.Min(masses[:31]) < 0.65 || slices.Max(masses) > 1.35 {
			t.Errorf("%s: the bins hold %.2f", name, masses)
		}
	}
}

func TestACommonValueTakesOnlyOneBin(t *testing.T) {
	c := column{oneIn(10, 0), nil}
	if masses := c.masses(c.edges(32), 0); len(masses) < 31 || slices.Max(masses) > 2 {
		t.Errorf("without the zeros, the bins hold %.2f", masses)
	}
}

func TestEachOfFewValuesGetsABinHoweverRare(t *testing.T) {
	c := column{values: make([]float32, rows)}
	c.values[5], c.values[6], c.values[7], c.values[rows/2], c.values[rows-1] = nan, float32(math.Copysign(0, -1)), 1e-30, -3, 9
	if got, want := c.edges(4, 7, rows-1), []float32{-3, 0, 1e-30, 9}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := (column{values: []float32{nan, nan}}).edges(4, 1); len(got) != 0 {
		t.Errorf("a column without values has the edges %v", got)
	}
}

func TestRareValuesFillTheBinsThatASampleWouldMiss(t *testing.T) {
	for name, c := range map[string]column{"rare": {oneIn(1000, 0), nil}, "weightless": {oneIn(1, 0), make([]float32, rows)}} {
		if got := c.edges(16); len(got) < 15 {
			t.Errorf("%s: the edges are %v", name, got)
		}
	}
}

func TestTheLastBinReachesTheMaximum(t *testing.T) {
	c := column{oneIn(1, 0), nil}
	c.values[123] = 1e9
	if got := c.edges(16); got[0] != slices.Min(c.values) || got[len(got)-1] != 1e9 {
		t.Errorf("the edges are %v", got)
	}
}

func TestTheSampleStaysSmall(t *testing.T) {
	for name, c := range continuous() {
		p := ProfileOf(c.values, c.weights, 4)
		if n := len(Draw(c.values, c.weights, rowhash.Range(0, rows), p.Rate(4))); n < 4*110 || n > 4*280 {
			t.Errorf("%s: 4 bins drew %d values", name, n)
		}
	}
}

func TestRoomForASampleOfBillionsOfRows(t *testing.T) {
	const rows, everyRow = 3_200_000_000, 1 << 32
	for limit, want := range map[int64]int{everyRow: 3_400_000_000, everyRow / 4: 850_000_000} {
		if got := sampleCapacity(rows, limit); got != want {
			t.Errorf("limit %d gives room for %d values, want %d", limit, got, want)
		}
	}
}
