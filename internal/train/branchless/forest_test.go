package branchless

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/cgo"
)

// drawValue returns a category, a value at or beside a threshold, or one that is missing or no valid category.
func drawValue(random *rand.Rand, categories int) float32 {
	infinity := float32(math.Inf(1))
	threshold := thresholds[random.IntN(len(thresholds))]
	choices := []float32{
		float32(random.IntN(categories + 2)), float32(random.IntN(categories + 2)), random.Float32() * float32(categories),
		threshold, math.Nextafter32(threshold, infinity), math.Nextafter32(threshold, -infinity),
		float32(math.NaN()), -random.Float32(), 1 << 24, 1 << 32,
	}
	return choices[random.IntN(len(choices))]
}

func TestRandomTreesGiveTheBitsOfTheLibrary(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		categories := 1 + random.IntN(130)
		booster := load(t, random,
			shape{depth: 6, branching: 1, categorical: 0.7, categories: categories},
			shape{depth: 0},
			shape{depth: 4, branching: 0.8},
			shape{depth: maxDepth, branching: 0.4, categorical: 0.5, categories: 1 + random.IntN(categories)},
		)
		forest, _ := Compile(must(booster.Save(cgo.UBJSON)), features)
		if forest == nil {
			t.Fatalf("seed %d: the trees were left to the library", seed)
		}
		for _, rows := range []int{1, blockRows, taskRows + 1, 1 + random.IntN(3*taskRows)} {
			values, margins := make([]float32, rows*features), make([]float32, rows*outputs)
			for i := range values {
				values[i] = drawValue(random, categories)
			}
			for i := range margins {
				margins[i] = float32(random.NormFloat64())
			}
			baseMargin := cgo.Dense{Values: margins, Columns: outputs}
			want := must(booster.Predict(cgo.Dense{Values: values, Columns: features}, baseMargin, cgo.Margin))
			forest.AddTo(margins, values, 1+random.IntN(3))
			for i := range want {
				row, output := i/outputs, i%outputs
				if got := margins[output*rows+row]; math.Float32bits(got) != math.Float32bits(want[i]) {
					t.Fatalf("seed %d, row %d of %d, output %d: got %v, want %v", seed, row, rows, output, got, want[i])
				}
			}
		}
	}
}

func TestWhichTreesAreLeftToTheLibrary(t *testing.T) {
	numeric, categorical := shape{depth: 2}, shape{depth: 2, categorical: 1, categories: 5}
	largeCategory := shape{depth: 1, categorical: 1, categories: 1 << 20}
	manySplits := shape{depth: 9, branching: 1, categorical: 1, categories: 1}
	for _, c := range []struct {
		name     string
		rounds   []shape
		compiled bool
	}{
		{"numeric", []shape{numeric}, false},
		{"a tenth is categorical", append(slices.Repeat([]shape{numeric}, 9), categorical), false},
		{"a ninth is categorical", append(slices.Repeat([]shape{numeric}, 8), categorical), true},
		{"too deep", []shape{categorical, {depth: maxDepth + 1}}, false},
		{"too many entries", []shape{largeCategory, manySplits}, false},
	} {
		booster := load(t, rand.New(rand.NewPCG(1, 0)), c.rounds...)
		if forest, _ := Compile(must(booster.Save(cgo.UBJSON)), features); (forest != nil) != c.compiled {
			t.Errorf("%s: compiled is %t, want %t", c.name, forest != nil, c.compiled)
		}
	}
}
