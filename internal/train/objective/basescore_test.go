package objective

import (
	"encoding/json"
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

type values = map[string]string

// onWorkers calls work with each worker's share of the rows, and the first of them. The shares end at the given rows, and at the last.
func onWorkers(all Rows, ends []int, work func(place, first int, own *Rows)) {
	bounds := slices.Concat([]int{0}, ends, []int{len(all.Labels[0])})
	exacttest.Run(len(ends)+1, func(place int, peers exact.Peers) {
		from, to := bounds[place], bounds[place+1]
		own := &Rows{
			Count: to - from, Labels: [][]float32{all.Labels[0][from:to]}, Hashes: rowhash.Range(int64(from), to-from),
			Peers: peers, Team: parallel.Goroutines(1 + place),
		}
		if all.Weights != nil {
			own.Weights = all.Weights[from:to]
		}
		if all.Queries != nil { // They have one size.
			own.Queries = all.Queries[:own.Count/int(all.Queries[0])]
		}
		work(place, from, own)
	})
}

func baseScore(t *testing.T, given values, labels, weights []float32, ends ...int) string {
	scores := make([]string, len(ends)+1)
	onWorkers(Rows{Labels: [][]float32{labels}, Weights: weights}, ends, func(place, _ int, own *Rows) {
		var err error
		if scores[place], err = BaseScore(params.Values{ByName: given}, own); err != nil {
			t.Error(err)
		}
	})
	if len(slices.Compact(slices.Clone(scores))) != 1 {
		t.Errorf("%v: the workers disagree: %q", given, scores)
	}
	return scores[0]
}

func TestBaseScoresByArithmetic(t *testing.T) {
	quantiles := values{"objective": "reg:quantileerror", "quantile_alpha": "[0.01,0.3,0.5,0.99]"}
	for _, c := range []struct {
		given           values
		labels, weights []float32
		want            []float64
	}{
		{values{"objective": "reg:squarederror"}, []float32{1, 2, 9}, nil, []float64{4}},
		{values{"objective": "binary:logistic"}, []float32{0, 1, 1}, []float32{3, 1, 0}, []float64{0.25}},
		// The gradients are 0.5 and -1.5, and the hessians 0.25 and 0.75. So the margin is 1.
		{values{"objective": "binary:logistic", "scale_pos_weight": "3"}, []float32{0, 1}, nil, []float64{math.E / (1 + math.E)}},
		{values{"objective": "reg:absoluteerror"}, []float32{7, 7, 7}, nil, []float64{7}},
		{values{"objective": "multi:softprob", "num_class": "2"}, []float32{0, 1, 1}, []float32{1, 2, 2}, []float64{-math.Ln2, math.Ln2}},
		{values{"objective": "reg:expectileerror", "expectile_alpha": "(0.25,0.75)"}, []float32{0, 8}, nil, []float64{2, 6}},
		{quantiles, []float32{30, -10, 0, 20}, nil, []float64{-10, -5, 10, 30}},
		{quantiles, []float32{30, -10, 0, 20}, []float32{6, 0, 1, 3}, []float64{0, 20, 30, 30}},
	} {
		text := baseScore(t, c.given, c.labels, c.weights, 1)
		var got []float64
		near := func(a, b float64) bool { return math.Abs(a-b) < 1e-5 }
		if json.Unmarshal([]byte(text), &got) != nil || !slices.EqualFunc(got, c.want, near) {
			t.Errorf("%v of %v gave %s, want %v", c.given, c.labels, text, c.want)
		}
	}
}

func TestBaseScoresDoNotDependOnTheSplit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	labels, classes, weights := make([]float32, 1000), make([]float32, 1000), make([]float32, 1000)
	for i := range labels {
		labels[i], classes[i], weights[i] = float32(float64(i-300)+random.NormFloat64()), float32(i/400), random.Float32()
	}
	for name, labels := range map[string][]float32{
		"reg:squarederror": labels, "reg:absoluteerror": labels, "reg:quantileerror": labels, "reg:expectileerror": labels,
		"count:poisson": classes, "multi:softprob": classes, "reg:pseudohubererror": labels, "survival:cox": labels,
	} {
		given := values{"objective": name, "quantile_alpha": "[0.1,0.9]", "expectile_alpha": "0.8", "num_class": "4"}
		for _, weights := range [][]float32{nil, weights} {
			one := baseScore(t, given, labels, weights)
			many := baseScore(t, given, labels, weights, 0, 1, 333, 700)
			if one == "" || one != many {
				t.Errorf("%s: one worker finds %s, and five find %s", name, one, many)
			}
		}
	}
}

func TestSurvivalTimesWithBoundsStartFromTheLibrarysConstant(t *testing.T) {
	if got := baseScore(t, values{"objective": "survival:aft"}, []float32{0, 1}, nil); got != "" {
		t.Errorf("got %s", got)
	}
}

func TestAStrayListOfQuantilesAddsNoClasses(t *testing.T) {
	given := values{"objective": "multi:softprob", "num_class": "2", "quantile_alpha": "[0.1,0.5,0.9]"}
	if got := baseScore(t, given, []float32{0, 1}, nil); got != "[0e+00,0e+00]" {
		t.Errorf("got %s", got)
	}
}
