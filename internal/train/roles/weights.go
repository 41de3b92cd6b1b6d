package roles

import (
	"maps"
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
)

// FeatureWeights returns a weight for each feature, from those that are given by name, or nil if none is.
// The name of a struct or a list stands for its parts. Of a feature's names the innermost counts, and without any it gets 1.
func (r Roles) FeatureWeights(byName map[string]float64, l layout.Layout) ([]float32, error) {
	if len(byName) == 0 || len(r.Features) == 0 { // Assign has reported a lack of features.
		return nil, nil
	}
	wholesOf := map[string][]string{}
	for _, c := range l.Columns {
		if wholes := c.Wholes(); len(wholes) > 0 {
			wholesOf[c.Name] = wholes
		}
	}
	weights := make([]float32, len(r.Features))
	known := map[string]bool{}
	for i, feature := range r.Features {
		weights[i] = 1
		for _, name := range append(slices.Clip(wholesOf[feature.Name]), feature.Name) {
			known[name] = true
			if weight, given := byName[name]; given {
				weights[i] = float32(weight)
			}
		}
	}

	var problems []error
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		_, isColumn := r.Kinds[name]
		switch weight := byName[name]; {
		case len(problems) == fault.MostProblems:
		case !known[name] && isColumn:
			problems = append(problems, fault.File("", name, "--feature-weight: the column %q is not a feature", name))
		case !known[name]:
			hint := fault.DidYouMean(name, slices.Sorted(maps.Keys(known)))
			problems = append(problems, fault.File("", name, "--feature-weight: there is no feature %q%s", name, hint))
		case !(weight >= 0 && weight <= math.MaxFloat32):
			problems = append(problems,
				fault.Input("--feature-weight: %q has %v, but weights must be finite and not negative", name, weight))
		}
	}
	if problems == nil && slices.Max(weights) == 0 {
		return nil, fault.Input("--feature-weight: at least one feature needs a weight above 0")
	}
	return weights, fault.All(problems...)
}
