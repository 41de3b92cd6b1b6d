package metric

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/internal/train/exact/exacttest"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/params"
)

// Package library compares each metric with libxgboost's.

// sweep divides the rows among workers, at the given ends, and merges streams of so many rows.
// It also returns the most rows that a worker was asked for.
func sweep(all objective.Rows, scores []float32, metrics []string, streamRows int, ends ...int) (values map[string]float64, most int) {
	rows := len(all.Labels[0])
	outputs, bounds := len(scores)/rows, slices.Concat([]int{0}, ends, []int{rows})
	sorters := make([]Sorter, len(ends)+1)
	fetch := func(output int, start bool, wanted []int) (parts []Scored, err error) {
		for w := range sorters {
			if from, to := bounds[w], bounds[w+1]; start {
				own := &objective.Rows{Count: to - from}
				for _, labels := range all.Labels {
					own.Labels = append(own.Labels, labels[from:to])
				}
				if all.Weights != nil {
					own.Weights = all.Weights[from:to]
				}
				sorters[w].Start(scores[from*outputs:to*outputs], own, output, outputs)
			}
			parts = append(parts, sorters[w].Next(wanted[w]))
		}
		most = max(most, slices.Max(wanted))
		return parts, nil
	}
	s := Sweep{Metrics: metrics, Rows: int64(rows), Targets: len(all.Labels), Outputs: outputs, Streams: len(sorters), Fetch: fetch}
	values, _ = s.run(streamRows)
	return values, most
}

func areas(all objective.Rows, scores []float32) map[string]float64 {
	values, _ := sweep(all, scores, []string{"auc", "aucpr"}, 7, 1)
	return values
}

func TestASweepGivesTheSameBitsOnAnyWorkersInBoundedMemory(t *testing.T) {
	const rows = 3000
	random := rand.New(rand.NewPCG(1, 1))
	metrics := []string{"auc", "aucpr", "ams@0.3", "ams@0", "ndcg@700", "map@700", "pre@700"}
	for _, levels := range []int{1, 5, 1 << 20} {
		all := objective.Rows{Labels: make([][]float32, 1)}
		var scores []float32
		for range rows {
			all.Labels[0] = append(all.Labels[0], float32(random.IntN(2)))
			all.Weights = append(all.Weights, float32(math.Pow(10, 9*random.Float64()-3)))
			scores = append(scores, float32(random.IntN(levels)))
		}
		if levels > rows { // Each worker then has a range of scores to itself.
			slices.Sort(scores)
		}
		want, _ := sweep(all, scores, metrics, 2*rows)
		for _, streamRows := range []int{1, 50, 1000} {
			got, most := sweep(all, scores, metrics, streamRows, 0, 1, 1000, 1000, 2000)
			if !maps.Equal(got, want) || most > streamRows {
				t.Errorf("%d levels, streams of %d rows: got %v from up to %d rows, want %v", levels, streamRows, got, most, want)
			}
		}
	}
}

func TestAQueryWithoutRelevantRowsCountsByItsWeight(t *testing.T) {
	rows := &objective.Rows{
		Count: 4, Labels: [][]float32{{0, 0, 0, 1}}, Weights: []float32{3, 3, 1, 1}, Queries: []uint32{2, 2}, Peers: exacttest.Alone,
	}
	for name, want := range map[string]float64{"ndcg@1": 0.75, "ndcg@1-": 0} {
		measure, _ := MeasureOf(name, params.Values{}, rows)
		tally := measure([]float32{1, 0, 1, 0}, 1)
		if got := tally.Value(name); got != want {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
}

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
			set := objective.Rows{Labels: c.labels, Weights: weights}
			for _, levels := range []int{1, 4, 1 << 20} {
				scores := fill(rows*c.outputs, func(int) int { return random.IntN(levels) - levels/2 }, 0.1)
				var roc, rocWeight, pr float64
				for k := range c.outputs {
					points, prevalence := outcomes(set, scores, k, c.outputs)
					roc, rocWeight, pr = roc+prevalence*naiveROC(points), rocWeight+prevalence, pr+naivePR(points)
				}
				roc, pr = roc/rocWeight, pr/float64(c.outputs)
				got := areas(set, scores)
				if !(math.Abs(got["auc"]-roc) < 1e-12 && math.Abs(got["aucpr"]-pr) < 1e-7) {
					t.Errorf("%s, %d levels, weights %t: got %v, want %v and %v", c.name, levels, weights != nil, got, roc, pr)
				}
			}
		}
	}
}

// outcomes returns the binary problem of one output, and its weight in the mean ROC area.
func outcomes(a objective.Rows, scores []float32, k, outputs int) (points []point, prevalence float64) {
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
	for _, a := range []objective.Rows{
		{Labels: [][]float32{{1, 1}}}, {Labels: [][]float32{{0, 0}}}, {Labels: [][]float32{{0, 1}}, Weights: []float32{0, 1}},
	} {
		if got := areas(a, []float32{0.1, 0.9}); !math.IsNaN(got["auc"]) || !math.IsNaN(got["aucpr"]) {
			t.Errorf("%+v gave %v", a, got)
		}
	}
}
