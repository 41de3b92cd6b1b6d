package metric

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

type point struct{ score, positive, weight float64 }

// naiveROC is the chance that a positive outscores a negative, with ties counting half.
func naiveROC(points []point) float64 {
	var wins, pairs float64
	for _, p := range points {
		for _, n := range points {
			weight := p.weight * p.positive * n.weight * (1 - n.positive)
			if pairs += weight; p.score > n.score {
				wins += weight
			} else if p.score == n.score {
				wins += weight / 2
			}
		}
	}
	return wins / pairs
}

// naivePR is the mean precision at which a positive is found, when the rows that
// tie are let in evenly. It integrates by the midpoint rule.
func naivePR(points []point) float64 {
	const steps = 4000
	var area, positives float64
	for _, p := range points {
		var above, aboveTrue, tied, tiedTrue float64
		for _, q := range points {
			if q.score > p.score {
				above, aboveTrue = above+q.weight, aboveTrue+q.weight*q.positive
			} else if q.score == p.score {
				tied, tiedTrue = tied+q.weight, tiedTrue+q.weight*q.positive
			}
		}
		for step := 0.5; step < steps && p.weight*p.positive > 0; step++ {
			area += p.weight * p.positive * (aboveTrue + tiedTrue*step/steps) / (above + tied*step/steps) / steps
		}
		positives += p.weight * p.positive
	}
	return area / positives
}

func TestAreasMatchNaiveOnes(t *testing.T) {
	const rows = 60
	random := rand.New(rand.NewPCG(1, 1))
	fill := func(n int, value func(int) int, scale float32) []float32 {
		values := make([]float32, n)
		for i := range values {
			values[i] = float32(value(i)) * scale
		}
		return values
	}
	below := func(n int) func(int) int { return func(int) int { return random.IntN(n) } }
	for _, c := range []struct {
		name    string
		labels  [][]float32
		outputs int
	}{
		{"binary", [][]float32{fill(rows, below(2), 1)}, 1},
		{"soft labels", [][]float32{fill(rows, below(5), 0.25)}, 1},
		{"two targets", [][]float32{fill(rows, below(2), 1), fill(rows, below(2), 1)}, 2},
		{"three classes", [][]float32{fill(rows, func(i int) int { return min(i%5, 2) }, 1)}, 3},
	} {
		for _, weights := range [][]float32{nil, fill(rows, below(4), 0.7)} {
			areas := Areas{Labels: c.labels, Weights: weights}
			for _, levels := range []int{1, 4, 1 << 20} {
				scores := fill(rows*c.outputs, func(int) int { return random.IntN(levels) - levels/2 }, 0.1)
				var roc, rocWeight, pr float64
				for k := range c.outputs {
					points, prevalence := outcomes(areas, scores, k, c.outputs)
					roc, rocWeight, pr = roc+prevalence*naiveROC(points), rocWeight+prevalence, pr+naivePR(points)
				}
				roc, pr = roc/rocWeight, pr/float64(c.outputs)
				got := areas.Compute(scores, []string{"auc", "aucpr"})
				if !(math.Abs(got["auc"]-roc) < 1e-12 && math.Abs(got["aucpr"]-pr) < 1e-7) {
					t.Errorf("%s, %d levels, weights %t: got %v, want %v and %v", c.name, levels, weights != nil, got, roc, pr)
				}
			}
		}
	}
}

// outcomes returns the binary problem of one output, and its weight in the mean ROC area.
func outcomes(a Areas, scores []float32, k, outputs int) (points []point, prevalence float64) {
	for i, label := range a.Labels[0] {
		p := point{score: float64(scores[i*outputs+k]), weight: 1}
		if a.Weights != nil {
			p.weight = float64(a.Weights[i])
		}
		if len(a.Labels) == outputs {
			p.positive, prevalence = float64(a.Labels[k][i]), 1
		} else if int(label) == k {
			p.positive, prevalence = 1, prevalence+p.weight
		}
		points = append(points, p)
	}
	return points, prevalence
}

func TestAnAreaWithoutBothOutcomesIsNaN(t *testing.T) {
	for _, a := range []Areas{
		{Labels: [][]float32{{1, 1}}}, {Labels: [][]float32{{0, 0}}}, {Labels: [][]float32{{0, 1}}, Weights: []float32{0, 1}},
	} {
		if got := a.Compute([]float32{0.1, 0.9}, []string{"auc", "aucpr"}); !math.IsNaN(got["auc"]) || !math.IsNaN(got["aucpr"]) {
			t.Errorf("%+v gave %v", a, got)
		}
	}
}

func TestSoftmaxDoesNotOverflow(t *testing.T) {
	got := []float32{0, float32(math.Log(3)), 1000, 1000, -1000, 0}
	Softmax(got, 2)
	if !slices.EqualFunc(got, []float32{0.25, 0.75, 0.5, 0.5, 0, 1}, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-7 }) {
		t.Errorf("got %v", got)
	}
}
