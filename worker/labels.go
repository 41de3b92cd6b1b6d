package worker

import (
	"cmp"
	"fmt"
	"math"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/objective"
)

// earlyLabelCheck returns the test for numeric labels as they are read. It passes those that may yet become
// the numbers of classes, which settleLabels decides once the labels of all workers are known.
func earlyLabelCheck(plan protocol.ScanRequest) func(float32) string {
	if plan.LabelsAreNames {
		const exact = 1 << 24 // Above it, two classes could be one float32.
		return require("classes must be text, or whole numbers of at most 7 digits", func(v float32) bool {
			return float64(v) == math.Trunc(float64(v)) && -exact < v && v < exact
		})
	}
	check := objective.LabelCheck(plan.Params)
	name := plan.Params.Objective()
	return func(v float32) string {
		need := check(v)
		isWhole := float64(v) == math.Trunc(float64(v)) && !math.IsInf(float64(v), 0)
		switch {
		case need == "" || !isWhole:
		case objective.IsBinary(name) && v == -1:
			return ""
		case objective.IsBinary(name):
			need += "; if the label has two other values, name one with --positive"
		case objective.IsMulticlass(name):
			need += "; to make a class of each of its values, give it to --categorical"
		}
		return need
	}
}

// settleLabels turns numeric labels into the numbers of their classes, if the job has such, and checks that they suit
// the objective. If metrics will be computed on the rows, the labels must suit those too.
func (s *set) settleLabels(plan protocol.ScanRequest, agreed protocol.EncodeRequest, evaluated bool) error {
	defer s.Spool.Rest()
	var metrics []string
	if evaluated {
		metrics = agreed.Metrics
	}
	checkObjective, checkMetrics := objective.LabelCheck(agreed.Params), objective.MetricCheck(agreed.Params, metrics, plan.Ranks)
	classOf := map[float32]float32{}
	for class, value := range agreed.ClassValues {
		classOf[value] = float32(class)
	}
	for _, column := range s.Fields[cgo.Label] {
		labels := s.Spool.Column(column)
		for row, label := range labels {
			if len(classOf) > 0 {
				class, known := classOf[label]
				if !known {
					return s.badCell(column, row, fmt.Sprintf("is %v, which is not a class of the training data", label))
				}
				labels[row] = class
			}
			if need := cmp.Or(checkObjective(labels[row]), checkMetrics(labels[row])); need != "" {
				return s.badCell(column, row, fmt.Sprintf("is %v, but %s", label, need))
			}
		}
	}
	return nil
}
