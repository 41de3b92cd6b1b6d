package gradient

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/train/exact"
	"github.com/xgbrun/xgbrun/internal/train/exact/exacttest"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

const rows, outputs = 20_000, 2

// skewed returns derivatives whose sizes span nine powers of ten. Those of the second output are far smaller than the first's.
func skewed() Pairs {
	random := rand.New(rand.NewPCG(1, 1))
	p := Pairs{Outputs: outputs, Peers: exacttest.Alone}
	for range rows {
		weight := math.Pow(10, 9*random.Float64()-3)
		p.Grad = append(p.Grad, float32(weight*random.NormFloat64()), float32(1e-20*weight*random.NormFloat64()))
		p.Hess = append(p.Hess, float32(weight*random.Float64()), float32(1e-20*weight*random.Float64()))
	}
	return p
}

// sums returns the total of an output in both directions, as the library would add it.
func sums(values []float32, output int) (forwards, backwards float64) {
	for row := range rows {
		forwards += float64(values[row*outputs+output])
		backwards += float64(values[(rows-1-row)*outputs+output])
	}
	return forwards, backwards
}

func TestRoundingMakesSumsExactAndChangesLittle(t *testing.T) {
	before, after := skewed(), skewed()
	after.Round()
	for output := range outputs {
		for _, c := range [][2][]float32{{before.Grad, after.Grad}, {before.Hess, after.Hess}} {
			if forwards, backwards := sums(c[0], output); forwards == backwards {
				t.Fatal("the sums need no rounding, so the test shows nothing")
			}
			var truth exact.Sum
			var size, change float64
			for i := output; i < len(c[0]); i += outputs {
				truth.Add(c[1][i])
				size += math.Abs(float64(c[0][i]))
				change = max(change, math.Abs(float64(c[1][i]-c[0][i])))
			}
			if forwards, backwards := sums(c[1], output); forwards != truth.Value() || backwards != truth.Value() {
				t.Errorf("output %d adds up to %v and %v, want %v", output, forwards, backwards, truth.Value())
			}
			if change > size*0x1p-50 {
				t.Errorf("a value of output %d changed by %v, with a total size of %v", output, change, size)
			}
		}
	}
}

func TestRoundingLeavesZerosAndWhatIsNotFinite(t *testing.T) {
	infinity := float32(math.Inf(1))
	p := Pairs{Grad: []float32{0.5, infinity, 0}, Hess: []float32{0, 0, 0}, Outputs: 1, Peers: exacttest.Alone}
	p.Round()
	if !slices.Equal(p.Grad, []float32{0.5, infinity, 0}) || !slices.Equal(p.Hess, []float32{0, 0, 0}) {
		t.Errorf("got %v and %v", p.Grad, p.Hess)
	}
}

func sampling(method, strategy string) params.Values {
	return params.Values{ByName: map[string]string{"subsample": "0.3", "sampling_method": method, "multi_strategy": strategy}}
}

func TestSamplesAndRoundingDoNotDependOnTheSplit(t *testing.T) {
	for _, method := range []string{"uniform", "gradient_based"} {
		on := func(workers int) Pairs {
			all := skewed()
			exacttest.Run(workers, func(place int, peers exact.Peers) {
				from, to := place*rows/workers, (place+1)*rows/workers
				grad, hess := all.Grad[from*outputs:to*outputs], all.Hess[from*outputs:to*outputs]
				own := Pairs{grad, hess, outputs, peers, parallel.Goroutines(1 + place)}
				own.Sample(sampling(method, ""), rowhash.Range(int64(from), to-from), 7)
				own.Round()
			})
			return all
		}
		if one, three := on(1), on(3); !slices.Equal(one.Grad, three.Grad) || !slices.Equal(one.Hess, three.Hess) {
			t.Errorf("%s: three workers get other derivatives than one", method)
		}
	}
}

func TestEachTreeGetsItsShareOfTheRowsAndItsOwnSample(t *testing.T) {
	drawn := func(method, strategy string, random rowhash.Random) (kept [outputs][]bool) {
		p := skewed()
		for row := range rows {
			p.Grad[row*outputs+1], p.Hess[row*outputs+1] = p.Grad[row*outputs], p.Hess[row*outputs]
		}
		p.Sample(sampling(method, strategy), rowhash.Range(0, rows), random)
		for i, hess := range p.Hess {
			kept[i%outputs] = append(kept[i%outputs], hess != 0)
		}
		return kept
	}
	shareInBoth := func(a, b []bool) (share float64) {
		for row := range a {
			if a[row] && b[row] {
				share += 1.0 / rows
			}
		}
		return share
	}
	even, next, vector := drawn("uniform", "", 1), drawn("uniform", "", 2), drawn("uniform", "multi_output_tree", 1)
	bySize := drawn("gradient_based", "", 1)
	for name, c := range map[string]struct{ got, want float64 }{
		"one tree":                  {shareInBoth(even[0], even[0]), 0.3},
		"two trees of a round":      {shareInBoth(even[0], even[1]), 0.09},
		"the trees of two rounds":   {shareInBoth(even[0], next[0]), 0.09},
		"outputs that share a tree": {shareInBoth(vector[0], vector[1]), 0.3},
		"by size":                   {shareInBoth(bySize[0], bySize[0]), 0.3},
	} {
		if math.Abs(c.got-c.want) > 0.01 {
			t.Errorf("%s: %v of the rows, want %v", name, c.got, c.want)
		}
	}
}

func TestSamplingBySizeKeepsTheTotals(t *testing.T) {
	before, after := skewed(), skewed()
	after.Sample(sampling("gradient_based", ""), rowhash.Range(0, rows), 1)
	want, _ := sums(before.Hess, 0)
	if got, _ := sums(after.Hess, 0); math.Abs(got/want-1) > 1e-3 || got == want {
		t.Errorf("the hessians add up to %v, and before to %v", got, want)
	}
}
