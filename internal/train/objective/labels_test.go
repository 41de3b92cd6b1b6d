package objective

import (
	"math"
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/internal/train/params"
)

func TestLabelRanges(t *testing.T) {
	for _, c := range []struct {
		given     values
		good, bad []float32
	}{
		{values{"objective": "reg:squarederror"}, []float32{-1e38, 0.5}, []float32{float32(math.Inf(1)), float32(math.Inf(-1))}},
		{values{"objective": "binary:logistic"}, []float32{0, 0.3, 1}, []float32{-1, 1.01}},
		{values{"objective": "binary:hinge"}, []float32{0, 1}, []float32{-1, 0.5, 2}},
		{values{"objective": "multi:softmax", "num_class": "3"}, []float32{0, 2}, []float32{-1, 1.5, 3}},
		{values{"objective": "rank:ndcg"}, []float32{0, 31}, []float32{0.5, 32}},
		{values{"objective": "rank:ndcg", "ndcg_exp_gain": "false"}, []float32{0.5, 32}, []float32{-1}},
		{values{"objective": "count:poisson"}, []float32{0, 2.5}, []float32{-0.1}},
		{values{"objective": "reg:gamma"}, []float32{1e-30}, []float32{0}},
		{values{"objective": "reg:squaredlogerror"}, []float32{-0.9}, []float32{-1}},
	} {
		check := LabelCheck(params.Values{ByName: c.given})
		for i, label := range slices.Concat(c.good, c.bad) {
			if need := check(label); (need == "") != (i < len(c.good)) {
				t.Errorf("%v: the label %v gave %q", c.given, label, need)
			}
		}
	}
}
