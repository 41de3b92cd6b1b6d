package objective

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/xgbrun/xgbrun/internal/train/params"
)

type values = map[string]string

// ring adds up values over goroutines, like an allreduce.
type ring struct {
	size  int
	parts chan []float64
	done  chan struct{}
}

func (r ring) sum(rank int, own []float64) {
	if rank > 0 {
		r.parts <- own
		<-r.done
		return
	}
	others := make([][]float64, r.size-1)
	for i := range others {
		others[i] = <-r.parts
		for k, v := range others[i] {
			own[k] += v
		}
	}
	for _, other := range others {
		copy(other, own)
	}
	for range others {
		r.done <- struct{}{}
	}
}

// baseScore runs a worker for each share. The shares end at the given rows, and at the last.
func baseScore(t *testing.T, given values, labels, weights []float32, ends ...int) string {
	bounds := slices.Concat([]int{0}, ends, []int{len(labels)})
	r, scores := ring{len(ends) + 1, make(chan []float64), make(chan struct{})}, make([]string, len(ends)+1)
	var workers sync.WaitGroup
	for rank := range scores {
		rows := &Rows{Labels: [][]float32{labels[bounds[rank]:bounds[rank+1]]}, Sum: func(v []float64) error { r.sum(rank, v); return nil }}
		if weights != nil {
			rows.Weights = weights[bounds[rank]:bounds[rank+1]]
		}
		workers.Go(func() {
			var err error
			if scores[rank], err = BaseScore(params.Values{ByName: given}, rows); err != nil {
				t.Error(err)
			}
		})
	}
	workers.Wait()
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
		"count:poisson": classes, "multi:softprob": classes,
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

func TestOtherEstimatesAreLeftToTheLibrary(t *testing.T) {
	for _, given := range []values{{"objective": "survival:aft"}, {"objective": "binary:logistic", "scale_pos_weight": "2"}} {
		if got := baseScore(t, given, []float32{0, 1}, nil); got != "" {
			t.Errorf("%v gave %s", given, got)
		}
	}
}

func TestNoCollectiveFollowsOneThatFailed(t *testing.T) {
	broken, calls := errors.New("the peer is gone"), 0
	rows := &Rows{Labels: [][]float32{{1, 2}}, Sum: func([]float64) error { calls++; return broken }}
	_, err := BaseScore(params.Values{ByName: values{"objective": "reg:quantileerror", "quantile_alpha": "0.5"}}, rows)
	if !errors.Is(err, broken) || calls != 1 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}
