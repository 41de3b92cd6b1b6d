// Package metric computes XGBoost's metrics, and decides when a job stops early.
//
// The values are libxgboost's on a single worker, up to rounding, and are the same to the last bit however the rows are
// divided. There are two kinds. Most metrics are a mean over rows or queries: each worker makes a Tally, and those are added.
// The others need the whole set in the order of its scores: each worker sorts its own rows, and Sweep merges them.
package metric

import (
	"math"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/train/exact"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/params"
)

// name is the library's name for a metric, taken apart. That of "ndcg@5-" has the kind "ndcg", the argument "5", and is strict.
type name struct {
	kind, argument string
	// strict gives a query without relevant rows 0 instead of 1.
	strict bool
}

func parse(metric string) (n name) {
	metric, n.strict = strings.CutSuffix(metric, "-")
	n.kind, n.argument, _ = strings.Cut(metric, "@")
	return n
}

// number returns the argument at the library's precision, or fallback if there is none.
func (n name) number(fallback float64) float64 {
	if value, err := strconv.ParseFloat(n.argument, 32); err == nil {
		return value
	}
	return fallback
}

// ranksQueries reports whether the metric is a mean over the queries of a set that has any.
func (n name) ranksQueries() bool {
	switch n.kind {
	case "auc", "aucpr", "ndcg", "map", "pre":
		return true
	}
	return false
}

// Known reports whether this package has a metric.
func Known(metric string) bool {
	n := parse(metric)
	return n.ranksQueries() || n.kind == "ams" || n.kind == "cox-nloglik" || rowLossOf(n, params.Values{}, &objective.Rows{}) != nil
}

// JudgesBounds reports whether a metric is for survival times with bounds. All others need labels.
func JudgesBounds(metric string) bool {
	return metric == "aft-nloglik" || metric == "interval-regression-accuracy"
}

// NeedsSweep reports whether a metric needs the whole set in the order of its scores.
func NeedsSweep(metric string, hasQueries bool) bool {
	n := parse(metric)
	return n.kind == "ams" || (n.ranksQueries() && !hasQueries)
}

// Tally is the weighted losses of some rows or queries, and their weights.
type Tally struct{ Loss, Weight exact.Sum }

// add takes the loss of a query or an event. Those may be few, so it adds what a float32 misses of the loss too.
func (t *Tally) add(loss float64, weight float32) {
	weighted := float64(loss * float64(weight))
	t.Loss.Add(float32(weighted))
	if missed := weighted - float64(float32(weighted)); math.Abs(missed) <= math.MaxFloat32 {
		t.Loss.Add(float32(missed))
	}
	t.Weight.Add(weight)
}

// Merge adds the tally of other rows.
func (t *Tally) Merge(other *Tally) {
	t.Loss.Merge(&other.Loss)
	t.Weight.Merge(&other.Weight)
}

// Value returns the metric, once the tally has all rows. It is NaN if they have no weight.
func (t *Tally) Value(metric string) float64 {
	return ValueOf(metric, t.Loss.Value(), t.Weight.Value())
}

// ValueOf returns the metric for the two totals of a Tally.
func ValueOf(metric string, loss, weight float64) float64 {
	mean := loss / weight
	if metric == "rmse" || metric == "rmsle" {
		return math.Sqrt(mean)
	}
	return mean
}

// Measure tallies one worker's predictions, which come row after row with so many outputs each. It may be a collective.
type Measure func(predictions []float32, outputs int) Tally

// MeasureOf prepares a Known metric that needs no sweep for a worker's rows of a set. It may be a collective.
func MeasureOf(metric string, p params.Values, r *objective.Rows) (Measure, error) {
	n := parse(metric)
	switch {
	case n.kind == "cox-nloglik":
		return coxMeasure(r)
	case n.ranksQueries():
		return queryMeasure(n, p, r), nil
	}
	return rowMeasure(rowLossOf(n, p, r), r), nil
}

// rowMeasure tallies a loss of each row.
func rowMeasure(loss rowLoss, r *objective.Rows) Measure {
	var weight exact.Sum // It is the same in every round.
	for row := range r.Count {
		weight.Add(r.Weight(row))
	}
	return func(predictions []float32, outputs int) Tally {
		tally := tallyOver(r.Team, r.Count, func(from, to int, t *Tally) {
			for row := from; row < to; row++ {
				t.Loss.Add(float32(loss(row, predictions[row*outputs:][:outputs]) * float64(r.Weight(row))))
			}
		})
		tally.Weight = weight
		return tally
	}
}

// tallyOver tallies n rows or queries. add, which runs on the team, takes some of them.
func tallyOver(team parallel.Team, n int, add func(from, to int, t *Tally)) Tally {
	sums := exact.Collect(team, n, 2, func(from, to int, sums []exact.Sum) {
		var t Tally
		add(from, to, &t)
		sums[0], sums[1] = t.Loss, t.Weight
	})
	return Tally{Loss: sums[0], Weight: sums[1]}
}
