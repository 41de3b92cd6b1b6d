package console

import (
	"fmt"

	"github.com/xgbrun/xgbrun/internal/train/evaluation"
	"github.com/xgbrun/xgbrun/job"
)

// mostClasses is the most for which a confusion matrix is shown.
const mostClasses = 12

// Evaluation shows a model's metrics, its confusion matrix, and the segments of some columns.
func Evaluation(result *job.EvalResult, by []string) string {
	text := metricsTable(result)
	if n := len(result.Confusion); n > 0 && n <= mostClasses {
		text += "\n" + confusionTable(result)
	}
	for _, column := range by {
		text += "\n" + segmentsTable(result, column)
	}
	return text
}

func metricsTable(result *job.EvalResult) string {
	rows := [][]any{{"metric", "value"}}
	if result.Against != nil {
		rows[0] = []any{"metric", "model", "against", "difference", "95% interval", ""}
	}
	for _, name := range result.MetricNames {
		row := []any{name, evaluation.FormatValue(name, result.Metrics[name])}
		if against := result.Against; against != nil {
			difference, interval := evaluation.FormatDifference(against.Difference[name])
			row = append(row, evaluation.FormatValue(name, against.Metrics[name]), difference, interval,
				evaluation.Verdict(name, against.Difference[name]))
		}
		rows = append(rows, row)
	}
	return grid(rows)
}

func confusionTable(result *job.EvalResult) string {
	rows := [][]any{{result.Labels[0]}}
	for _, class := range result.Classes {
		rows[0] = append(rows[0], "predicted "+class)
	}
	rows[0] = append(rows[0], "precision", "recall")
	for class, weights := range result.Confusion {
		row := []any{result.Classes[class]}
		for _, weight := range weights {
			row = append(row, evaluation.FormatWeight(weight))
		}
		precision, recall := evaluation.ClassRates(result.Confusion, class)
		rows = append(rows, append(row, evaluation.FormatValue("precision", precision), evaluation.FormatValue("recall", recall)))
	}
	return grid(rows)
}

// segmentsTable has a line for each segment, and in a comparison another for the other model.
func segmentsTable(result *job.EvalResult, column string) string {
	rows := [][]any{{column, "rows"}}
	for _, name := range result.MetricNames {
		rows[0] = append(rows[0], name)
	}
	addLine := func(title string, count any, values job.MetricValues) {
		row := []any{title, count}
		for _, name := range result.MetricNames {
			row = append(row, evaluation.FormatValue(name, values[name]))
		}
		rows = append(rows, row)
	}
	segments := result.By[column]
	for _, segment := range segments[:min(len(segments), mostLines)] {
		addLine(evaluation.FormatSegment(segment), segment.Rows, segment.Metrics)
		if result.Against != nil {
			addLine("  against", "", segment.Against)
		}
	}
	if len(segments) > mostLines {
		return grid(rows) + fmt.Sprintf("and %d more segments; --json has all\n", len(segments)-mostLines)
	}
	return grid(rows)
}
