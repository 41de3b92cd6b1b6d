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

// Twin is a feature that is given twice. Its missing values are High in its own place, and Low in the twin's.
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

// Choose returns a twin for each feature that has missing values. It returns none at all if one of those features
// cannot have a twin, or if the twins would cost more than they save. edges has the lower ends of the bins.
func Choose(features []signature.Feature, incomplete []bool, edges [][]float32) Plan {
	plan := Plan{Features: len(features)}
	categorical := 0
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
		first, last := edges[f][0], edges[f][len(edges[f])-1]
		if max(abs(first), abs(last)) > math.MaxFloat32/8 { // There is no room for a bin beyond them.
			return Plan{}
		}
		// The library closes a feature's last bin in the same way.
		plan.Twins = append(plan.Twins, Twin{Feature: f, Low: first - (abs(first) + 1e-5), High: last + (abs(last) + 1e-5)})
	}
	if len(plan.Twins) > categorical {
		return Plan{}
	}
	return plan
}

func abs(v float32) float32 { return max(v, -v) }

// Edges returns the bins of the features and of their twins.
func (p Plan) Edges(edges [][]float32) [][]float32 {
	all := slices.Clone(edges)
	for _, t := range p.Twins {
		all[t.Feature] = append(slices.Clip(edges[t.Feature]), t.High)
		all = append(all, append([]float32{t.Low}, edges[t.Feature]...))
	}
	return all
}

// Extend returns the features followed by their twins.
func (p Plan) Extend(features []signature.Feature) []signature.Feature {
	features = slices.Clip(features)
	for _, t := range p.Twins {
		features = append(features, features[t.Feature])
	}
	return features
}

// Widen rewrites an ordinary model, in libxgboost's own UBJSON, so that it takes the twins. It returns
// false if the model has a threshold that would send their missing values the wrong way.
func (p Plan) Widen(model []byte) ([]byte, bool) {
	twinOf := map[uint32]int{}
	for i, t := range p.Twins {
		twinOf[uint32(t.Feature)] = i
	}
	fits := true
	widened, ok := p.rewrite(model, p.Features+len(p.Twins), func(s split) split {
		i, hasTwin := twinOf[s.feature]
		switch {
		case hasTwin && s.missingGoLeft:
			s.feature = uint32(p.Features + i)
			fits = fits && s.threshold > p.Twins[i].Low
		case hasTwin:
			fits = fits && s.threshold <= p.Twins[i].High
		}
		return s
	})
	return widened, ok && fits
}

// Narrow makes an ordinary model of one that libxgboost has trained with the twins.
func (p Plan) Narrow(model []byte) ([]byte, bool) {
	// A split on a feature that has a twin sends missing values right. One on the twin sends them left.
	replacements := map[uint32]split{}
	for i, t := range p.Twins {
		replacements[uint32(t.Feature)] = split{feature: uint32(t.Feature), missingGoLeft: false}
		replacements[uint32(p.Features+i)] = split{feature: uint32(t.Feature), missingGoLeft: true}
	}
	return p.rewrite(model, p.Features, func(s split) split {
		if replacement, ok := replacements[s.feature]; ok {
			return replacement
		}
		return s
	})
}

// split is a node of a tree that is not a leaf.
type split struct {
	feature       uint32
	missingGoLeft bool
	// threshold is only read. The model keeps its own.
	threshold float32
}

// rewrite gives a model another number of features, and passes each split through change.
func (p Plan) rewrite(model []byte, features int, change func(split) split) ([]byte, bool) {
	if len(p.Twins) == 0 {
		return model, true
	}
	root, ok := ubjson.Parse(slices.Clone(model))
	if !ok {
		return nil, false
	}
	attributes := root.Get("learner").Get("attributes")
	root.Walk(func(v *ubjson.Value) {
		if v == attributes { // Its keys are the user's, and could be any of those below.
			return
		}
		p.resize(v, features)
		if v.Get("split_indices") != nil && !rewriteTree(v, change) {
			ok = false
		}
	})
	return root.Append(make([]byte, 0, len(model)+len(model)/16)), ok
}

// resize adapts those members of an object that count the features, or have an entry for each.
func (p Plan) resize(object *ubjson.Value, features int) {
	twins := p.Twins[:features-p.Features]
	if count := object.Get("num_feature"); count != nil {
		count.Data = []byte(strconv.Itoa(features))
	}
	for _, key := range []string{"feature_names", "feature_types", "enc"} {
		if list := object.Get(key); list != nil && len(list.Items) > 0 {
			list.Items = list.Items[:p.Features:p.Features]
			for _, t := range twins {
				list.Items = append(list.Items, list.Items[t.Feature])
			}
		}
	}
	// This is a running count of the categories, in int32s from 0. A twin has none, so it repeats the last.
	if ends := object.Get("feature_segments"); ends != nil && len(ends.Data) > 0 {
		own := ends.Data[:4*(p.Features+1)]
		ends.Data = slices.Concat(own, slices.Repeat(own[len(own)-4:], len(twins)))
	}
}

// rewriteTree changes a tree's splits in place. It returns false if their arrays are not of the expected types.
func rewriteTree(tree *ubjson.Value, change func(split) split) bool {
	features := tree.Get("split_indices")
	thresholds := tree.Get("split_conditions")
	defaultLeft := tree.Get("default_left")
	children := tree.Get("left_children")
	if features.Type != 'l' || thresholds.Type != 'd' || defaultLeft.Type != 'U' || children.Type != 'l' {
		return false
	}
	for node := range defaultLeft.Data {
		read := func(array *ubjson.Value) uint32 { return binary.BigEndian.Uint32(array.Data[4*node:]) }
		if int32(read(children)) < 0 { // a leaf
			continue
		}
		changed := change(split{
			feature:       read(features),
			missingGoLeft: defaultLeft.Data[node] != 0,
			threshold:     math.Float32frombits(read(thresholds)),
		})
		binary.BigEndian.PutUint32(features.Data[4*node:], changed.feature)
		defaultLeft.Data[node] = 0
		if changed.missingGoLeft {
			defaultLeft.Data[node] = 1
		}
	}
	return true
}
