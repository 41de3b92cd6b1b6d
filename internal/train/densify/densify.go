// Package densify hides the missing values of numeric features from libxgboost.
//
// With one missing value anywhere, the library stores its matrix sparsely, and
// every categorical split then costs a binary search for each row. So a feature
// with missing values is given twice: in its own place with them above all other
// values, and as a twin, after all features, with them below. The library weighs the
// same splits as it otherwise would, and each maps back to one with a default direction.
package densify

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
	"github.com/xgbrun/xgbrun/internal/modelfile/ubjson"
)

// Twin is a feature that is given twice. Low and High are the bins of its missing values.
type Twin struct {
	Feature   int
	Low, High float32
}

// Plan is the twins of one job, which may have none.
type Plan struct {
	// Features is the number of real features.
	Features int
	Twins    []Twin
}

// Choose returns twins for all features that have missing values, or none if
// that would leave any, or cost more than it saves. edges has the lower ends of the bins.
func Choose(features []signature.Feature, incomplete []bool, edges [][]float32) Plan {
	s, categorical := Plan{Features: len(features)}, 0
	for f, feature := range features {
		if feature.Categorical {
			categorical++
		}
		if !incomplete[f] {
			continue
		}
		if len(edges[f]) == 0 { // It is categorical, or has no values.
			return Plan{}
		}
		// The library closes a feature's last bin in the same way.
		first, last := edges[f][0], edges[f][len(edges[f])-1]
		if max(abs(first), abs(last)) > math.MaxFloat32/8 {
			return Plan{}
		}
		s.Twins = append(s.Twins, Twin{f, first - (abs(first) + 1e-5), last + (abs(last) + 1e-5)})
	}
	if len(s.Twins) > categorical {
		return Plan{}
	}
	return s
}

func abs(v float32) float32 { return max(v, -v) }

// Edges returns the bins of the features and of their twins.
func (s Plan) Edges(edges [][]float32) [][]float32 {
	all := slices.Clone(edges)
	for _, t := range s.Twins {
		all[t.Feature] = append(slices.Clip(edges[t.Feature]), t.High)
		all = append(all, append([]float32{t.Low}, edges[t.Feature]...))
	}
	return all
}

// Extend returns the features followed by their twins.
func (s Plan) Extend(features []signature.Feature) []signature.Feature {
	features = slices.Clip(features)
	for _, t := range s.Twins {
		features = append(features, features[t.Feature])
	}
	return features
}

// Widen rewrites a stock model, in libxgboost's own UBJSON, for the twins. It returns
// false if the model has a threshold that would send their missing values the wrong way.
func (s Plan) Widen(model []byte) ([]byte, bool) {
	twinOf, fits := map[uint32]int{}, true
	for i, t := range s.Twins {
		twinOf[uint32(t.Feature)] = i
	}
	out, ok := s.rewrite(model, s.Features+len(s.Twins), func(feature uint32, threshold float32, left bool) (uint32, bool) {
		switch i, twinned := twinOf[feature]; {
		case twinned && left:
			fits, feature = fits && threshold > s.Twins[i].Low, uint32(s.Features+i)
		case twinned:
			fits = fits && threshold <= s.Twins[i].High
		}
		return feature, left
	})
	return out, ok && fits
}

// Narrow makes a stock model of one that libxgboost has trained with the twins.
func (s Plan) Narrow(model []byte) ([]byte, bool) {
	type meaning struct {
		feature uint32
		left    bool
	}
	meanings := map[uint32]meaning{}
	for i, t := range s.Twins {
		meanings[uint32(t.Feature)], meanings[uint32(s.Features+i)] = meaning{uint32(t.Feature), false}, meaning{uint32(t.Feature), true}
	}
	return s.rewrite(model, s.Features, func(feature uint32, _ float32, left bool) (uint32, bool) {
		if m, ok := meanings[feature]; ok {
			return m.feature, m.left
		}
		return feature, left
	})
}

// A change gives a split its new feature, and says whether missing values go left.
type change func(feature uint32, threshold float32, left bool) (uint32, bool)

// rewrite gives a model another number of features, and changes each split.
func (s Plan) rewrite(model []byte, features int, split change) ([]byte, bool) {
	if len(s.Twins) == 0 {
		return model, true
	}
	root, ok := ubjson.Parse(slices.Clone(model))
	if !ok {
		return nil, false
	}
	attributes := root.Get("learner").Get("attributes") // Their keys are the user's.
	root.Walk(func(v *ubjson.Value) {
		if v == attributes {
			return
		}
		if count := v.Get("num_feature"); count != nil {
			count.Data = []byte(strconv.Itoa(features))
		}
		for _, key := range []string{"feature_names", "feature_types", "enc"} {
			if list := v.Get(key); list != nil && len(list.Items) > 0 {
				list.Items = list.Items[:s.Features:s.Features]
				for _, t := range s.Twins[:features-s.Features] {
					list.Items = append(list.Items, list.Items[t.Feature])
				}
			}
		}
		if ends := v.Get("feature_segments"); ends != nil && len(ends.Data) > 0 { // Running counts of categories, from 0.
			own := ends.Data[:4*(s.Features+1)]
			ends.Data = slices.Concat(own, slices.Repeat(own[len(own)-4:], features-s.Features))
		}
		if v.Get("split_indices") != nil {
			ok = rewriteTree(v, split) && ok
		}
	})
	return root.Append(nil), ok
}

func rewriteTree(tree *ubjson.Value, split change) bool {
	features, thresholds, lefts, children := tree.Get("split_indices"), tree.Get("split_conditions"), tree.Get("default_left"), tree.Get("left_children")
	if features.Type != 'l' || thresholds.Type != 'd' || lefts.Type != 'U' || children.Type != 'l' {
		return false
	}
	for node := range lefts.Data {
		at := func(v *ubjson.Value) uint32 { return binary.BigEndian.Uint32(v.Data[4*node:]) }
		if int32(at(children)) < 0 { // a leaf
			continue
		}
		feature, left := split(at(features), math.Float32frombits(at(thresholds)), lefts.Data[node] != 0)
		binary.BigEndian.PutUint32(features.Data[4*node:], feature)
		if lefts.Data[node] = 0; left {
			lefts.Data[node] = 1
		}
	}
	return true
}
