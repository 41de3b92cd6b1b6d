package trials

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/search"
	"github.com/xgbrun/xgbrun/job"
)

// edge is the part at each end of a range in which a value counts as being at the end.
const edge = 0.03

// hardLimits gives the lowest and the highest value that makes sense, for the parameters where that is not 0 and infinity.
var hardLimits = map[string][2]float64{
	"subsample": {0, 1}, "colsample_bytree": {0, 1}, "colsample_bylevel": {0, 1}, "colsample_bynode": {0, 1},
	"rate_drop": {0, 1}, "skip_drop": {0, 1}, "eta": {0, 1},
	"max_depth": {1, math.Inf(1)}, "num_parallel_tree": {1, math.Inf(1)}, "max_bin": {2, math.Inf(1)}, "max_leaves": {2, math.Inf(1)},
}

// Dimensions returns the parameters that were searched, in the order of their names.
func Dimensions(result *job.TuneResult) []search.Dimension {
	if len(result.Search) == 0 {
		return nil
	}
	given := map[string][]any{}
	for name, values := range result.Search {
		for _, value := range values {
			given[name] = append(given[name], value)
		}
	}
	space, _ := search.ParseSpace(given, params.Values{}) // The search has parsed it before.
	return space.Dimensions
}

// position returns where a value lies in a range, from 0 to 1 on the range's own scale.
func position(d search.Dimension, text string) float64 {
	value, _ := strconv.ParseFloat(text, 64) // A range gives only numbers.
	if d.Log {
		return math.Log(value/d.Low) / math.Log(d.High/d.Low)
	}
	return (value - d.Low) / (d.High - d.Low)
}

// Warnings says what may have kept a search from a better model: a metric without values, a range that is too narrow, or too few rounds.
func Warnings(j job.TuneJob, result *job.TuneResult) (warnings []string) {
	if goal := GoalOf(result); len(result.Trials) > 0 && math.IsNaN(goal.Value(Ranked(result)[0])) {
		return []string{fmt.Sprintf("no trial has a value of %s, so the first was taken; "+
			"either all have diverged, or these rows do not define the metric", goal)}
	}
	var atEdge []string
	for _, d := range Dimensions(result) {
		value := result.Best.Params[d.Name]
		if end := openEnd(d, value); end != "" {
			atEdge = append(atEdge, fmt.Sprintf("%s=%s is at the %s end of %s", d.Name, value, end, result.Search[d.Name][0]))
		}
	}
	if len(atEdge) > 0 {
		warnings = append(warnings, "in the best trial, "+strings.Join(atEdge, ", and ")+"; a wider range may do better")
	}
	// Without early stopping, the last round counts as the best whatever its value.
	if rounds := cmp.Or(j.Rounds, job.DefaultRounds); j.EarlyStopping > 0 && result.Best.Rounds == rounds {
		warnings = append(warnings, fmt.Sprintf("the best trial was still improving in round %d; more --rounds may do better", rounds))
	}
	return warnings
}

// openEnd returns "low" or "high" if a value is at that end of its range, and the parameter could go further.
func openEnd(d search.Dimension, value string) string {
	if len(d.Values) > 0 || d.Name == "seed" {
		return ""
	}
	limits, known := hardLimits[d.Name]
	if !known {
		limits = [2]float64{0, math.Inf(1)}
	}
	switch at := position(d, value); {
	case at <= edge && d.Low > limits[0]:
		return "low"
	case at >= 1-edge && d.High < limits[1]:
		return "high"
	}
	return ""
}
