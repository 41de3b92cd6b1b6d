package evaluation

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/job"
)

// This file has what the terminal and the report both say about a result.

// FormatValue writes a metric's value. A threshold has all its digits, so that it selects the same rows when it is used.
func FormatValue(name string, value float64) string {
	switch {
	case math.IsNaN(value):
		return "–"
	case strings.HasPrefix(name, "threshold-"):
		return strconv.FormatFloat(value, 'g', -1, 32)
	}
	return strings.TrimSuffix(fmt.Sprintf("%#.5g", value), ".")
}

// FormatDifference writes a difference, and its interval.
func FormatDifference(d job.Difference) (value, interval string) {
	value, interval = "–", "–"
	if !math.IsNaN(d.Value) {
		value = fmt.Sprintf("%+.3g", d.Value)
	}
	if !math.IsNaN(d.Low) {
		interval = fmt.Sprintf("%+.3g to %+.3g", d.Low, d.High)
	}
	return value, interval
}

// FormatWeight writes a count of rows in full, and any other weight to six digits.
func FormatWeight(weight float64) string {
	if weight == math.Trunc(weight) || weight >= 1e6 {
		return strconv.FormatFloat(weight, 'f', 0, 64)
	}
	return strconv.FormatFloat(weight, 'g', 6, 64)
}

// FormatSegment writes the value of a segment.
func FormatSegment(s job.Segment) string {
	const missing = "(missing)"
	switch value := s.Value.(type) {
	case nil:
		return missing
	case float64:
		if value == math.Trunc(value) && math.Abs(value) < 1e15 {
			return strconv.FormatFloat(value, 'f', 0, 64)
		}
	case string:
		if value == "" || value == missing {
			return strconv.Quote(value)
		}
	}
	return fmt.Sprint(s.Value)
}

// Verdict says whether a difference shows the model to be "better" or "worse", or is "unclear" because its interval has 0.
// It is empty if there is no interval, or if neither direction of the metric is better.
func Verdict(name string, d job.Difference) string {
	better := definitions[kindOf(name)].better
	if better == asInTraining {
		better = lower
		if (metric.Stopping{Metric: name}).Maximizes() {
			better = higher
		}
	}
	switch {
	case better == neither || math.IsNaN(d.Low):
		return ""
	case d.Low == 0 && d.High == 0:
		return "same"
	case d.Low <= 0 && 0 <= d.High:
		return "unclear"
	case (d.Low > 0) == (better == higher):
		return "better"
	}
	return "worse"
}

// ClassRates returns the precision and the recall of a class, from a confusion matrix.
func ClassRates(confusion [][]float64, class int) (precision, recall float64) {
	var given, actual float64
	for other := range confusion {
		given += confusion[other][class]
		actual += confusion[class][other]
	}
	return confusion[class][class] / given, confusion[class][class] / actual
}
