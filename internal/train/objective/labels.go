package objective

import (
	"fmt"
	"math"
	"strings"

	"github.com/xgbrun/xgbrun/internal/train/params"
)

// MaxClasses is the most classes that a label may have.
const MaxClasses = params.MaxOutputs

// MayClassify reports whether an objective has classes, or is empty because it waits for their number.
func MayClassify(name string) bool { return name == "" || IsBinary(name) || IsMulticlass(name) }

// IsMulticlass reports whether an objective picks one of several classes.
func IsMulticlass(name string) bool { return strings.HasPrefix(name, "multi:") }

// IsBinary reports whether an objective picks one of two classes.
func IsBinary(name string) bool { return strings.HasPrefix(name, "binary:") || name == "reg:logistic" }

// IsRanking reports whether an objective orders the rows of queries.
func IsRanking(name string) bool { return strings.HasPrefix(name, "rank:") }

// LabelCheck returns the test for numeric labels, as dmatrix.Column takes it.
// The library's own names no row, and is skipped for validation sets.
func LabelCheck(p params.Values) func(float32) string {
	name := p.Objective()
	valid, need := labelRange(p)
	return func(v float32) string {
		switch {
		case math.IsInf(float64(v), 0):
			return "labels must be finite as a float32"
		case !valid(float64(v)):
			return name + " needs " + need
		}
		return ""
	}
}

// labelRange returns the test for the objective's labels, and what it asks for in words.
func labelRange(p params.Values) (valid func(float64) bool, need string) {
	name := p.Objective()
	switch {
	case name == "binary:hinge", name == "rank:map":
		return wholeBelow(2), "labels of 0 or 1"
	case IsBinary(name):
		return isProbability, "labels between 0 and 1"
	case IsMulticlass(name):
		classes := p.Float("num_class", MaxClasses)
		return wholeBelow(classes), fmt.Sprintf("text, or whole numbers from 0 to %.0f", classes-1)
	case name == "rank:ndcg" && p.Bool("ndcg_exp_gain", true):
		return wholeBelow(32), "whole numbers from 0 to 31, unless ndcg_exp_gain=false"
	case name == "rank:ndcg", name == "count:poisson", name == "reg:tweedie":
		return func(v float64) bool { return v >= 0 }, "labels of 0 or more"
	case name == "reg:gamma":
		return func(v float64) bool { return v > 0 }, "labels above 0"
	case name == "reg:squaredlogerror":
		return func(v float64) bool { return v > -1 }, "labels above -1"
	}
	return func(float64) bool { return true }, ""
}

func wholeBelow(n float64) func(float64) bool {
	return func(v float64) bool { return v >= 0 && v < n && v == math.Trunc(v) }
}

func isProbability(v float64) bool { return v >= 0 && v <= 1 }

// MetricCheck returns the test for the labels of rows that the metrics are computed on. With a label that fails it,
// the library would end the job after its first round, or report a number that means nothing.
func MetricCheck(p params.Values, metrics []string, hasQueries bool) func(float32) string {
	type rule struct {
		valid   func(float64) bool
		message string
	}
	var rules []rule
	for _, metric := range metrics {
		if valid, need := metricRange(p, metric, hasQueries); valid != nil {
			rules = append(rules, rule{valid, "the metric " + metric + " needs " + need + "; set another eval_metric"})
		}
	}
	return func(v float32) string {
		for _, r := range rules {
			if !r.valid(float64(v)) {
				return r.message
			}
		}
		return ""
	}
}

// metricRange is labelRange for a metric. valid is nil if the metric takes any label.
func metricRange(p params.Values, metric string, hasQueries bool) (valid func(float64) bool, need string) {
	name, _, _ := strings.Cut(strings.TrimSuffix(metric, "-"), "@")
	switch {
	case IsMulticlass(p.Objective()):
		return nil, ""
	case name == "map", name == "pre":
		return wholeBelow(2), "labels of 0 or 1"
	case name == "ndcg" && p.Bool("ndcg_exp_gain", true):
		return wholeBelow(32), "whole numbers from 0 to 31, unless ndcg_exp_gain=false"
	case name == "logloss", name == "error", name == "aucpr", name == "auc" && !hasQueries:
		return isProbability, "labels between 0 and 1"
	case name == "rmsle":
		return func(v float64) bool { return v > -1 }, "labels above -1"
	}
	return nil, ""
}
