package params

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// changeable has the parameters that only the growing of each tree reads. The others have shaped the matrices,
// the gradients or the metrics before the first round.
var changeable = []string{"eta", "gamma", "alpha", "lambda", "max_depth", "max_leaves", "min_child_weight", "max_delta_step"}

// ParseChanges converts the parameters that are to change between two rounds, and gives them by their main names.
func ParseChanges(given job.Params) (map[string]string, error) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(changeable, mainName(name)) {
			return nil, fault.Input("%s cannot change between rounds; only %s can", name, strings.Join(changeable, ", "))
		}
	}
	changes, err := Parse(given)
	for _, name := range changeable {
		if value := changes.Float(name, 0); math.IsNaN(value) || math.IsInf(value, 0) { // The library would grow trees of NaN.
			return nil, fault.Input("%s must be finite, not %v", name, value)
		}
	}
	return changes.ByName, err
}
