package objective

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/internal/train/params"
)

// Package library compares each objective with libxgboost's.

// gradientsOn returns the derivatives that workers find for their shares, which end at the given rows.
func gradientsOn(t *testing.T, given values, all Rows, margins []float32, ends ...int) (grad, hess []float32) {
	grad, hess = make([]float32, len(margins)), make([]float32, len(margins))
	outputs := len(margins) / len(all.Labels[0])
	onWorkers(all, ends, func(_, first int, own *Rows) {
		gradient, err := GradientOf(params.Values{ByName: given}, own)
		if err != nil {
			t.Error(err)
			return
		}
		from, to := first*outputs, (first+own.Count)*outputs
		gradient(margins[from:to], grad[from:to], hess[from:to], 5)
	})
	return grad, hess
}

func TestGradientsThatNeedAllRowsDoNotDependOnTheSplit(t *testing.T) {
	const rows, querySize = 1000, 10
	random := rand.New(rand.NewPCG(1, 1))
	all := Rows{Labels: make([][]float32, 1), Queries: slices.Repeat([]uint32{querySize}, rows/querySize)}
	var margins []float32
	for range all.Queries {
		weight := float32(math.Pow(10, 9*random.Float64()-3))
		for range querySize {
			all.Labels[0] = append(all.Labels[0], float32(random.IntN(6)))
			all.Weights = append(all.Weights, weight)
			margins = append(margins, float32(5*random.NormFloat64()))
		}
	}
	for _, given := range []values{
		{"objective": "reg:absoluteerror"}, {"objective": "reg:quantileerror", "quantile_alpha": "0.2"}, {"objective": "survival:cox"},
		{"objective": "rank:ndcg"}, {"objective": "rank:pairwise", "lambdarank_pair_method": "mean"},
	} {
		grad, hess := gradientsOn(t, given, all, margins)
		gradOfMany, hessOfMany := gradientsOn(t, given, all, margins, 10, 330, 330, 700) // One has no rows.
		if !slices.Equal(grad, gradOfMany) || !slices.Equal(hess, hessOfMany) || slices.Max(hess) <= 0 {
			t.Errorf("%v: five workers get other derivatives than one", given)
		}
	}
}

func TestCoxFollowsBreslowAmongEqualTimes(t *testing.T) {
	// The hazards are 1, 2, 1, 4 and 8. At time 1 two events share a risk of 8, and at time 2 one has a risk of 4.
	labels := []float32{1, 1, -1, 2, -0.5}
	margins := []float32{0, math.Ln2, 0, 2 * math.Ln2, 3 * math.Ln2}
	grad, hess := gradientsOn(t, values{"objective": "survival:cox"}, Rows{Labels: [][]float32{labels}}, margins, 1, 3)
	near := func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-6 }
	if want := []float32{2.0/8 - 1, 4.0/8 - 1, 2.0 / 8, 1, 0}; !slices.EqualFunc(grad, want, near) {
		t.Errorf("the gradients are %v, want %v", grad, want)
	}
	if want := []float32{2 * 7.0 / 64, 2 * 12.0 / 64, 2 * 7.0 / 64, 2 * 16.0 / 64, 0}; !slices.EqualFunc(hess, want, near) {
		t.Errorf("the hessians are %v, want %v", hess, want)
	}
}

func TestALateRiskStaysPreciseBesideHugeEarlyOnes(t *testing.T) {
	onWorkers(Rows{Labels: [][]float32{{1, 2, 2}}}, []int{2}, func(_, first int, own *Rows) {
		timeline, err := NewTimeline(own)
		if err != nil {
			t.Error(err)
			return
		}
		risks := timeline.Risks([]float64{0x1p100, 0x1p-100, 0x3p-100}[first:][:own.Count])
		if !slices.Equal(risks, []float64{0x1p100, 0x4p-100}) {
			t.Errorf("got %v", risks)
		}
	})
}

func TestOnlySeveralWorkersHaveALimitOfTimes(t *testing.T) {
	all := Rows{Labels: [][]float32{{1, 2, 2, 3, -4}}}
	for _, c := range []struct {
		ends    []int
		limit   int
		refused bool
	}{{nil, 1, false}, {[]int{2}, 3, false}, {[]int{2}, 2, true}, {[]int{4}, 2, true}} {
		onWorkers(all, c.ends, func(_, _ int, own *Rows) {
			_, err := newTimeline(own, c.limit)
			if (err != nil) != c.refused || (c.refused && !strings.Contains(err.Error(), "at most 2 distinct times")) {
				t.Errorf("%+v: got %v", c, err)
			}
		})
	}
}

func TestSoftmaxDoesNotOverflow(t *testing.T) {
	got := []float32{0, float32(math.Log(3)), 1000, 1000, -1000, 0}
	softmax(got, 2)
	if !slices.EqualFunc(got, []float32{0.25, 0.75, 0.5, 0.5, 0, 1}, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-7 }) {
		t.Errorf("got %v", got)
	}
}
