package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/train/evaluation"
	"github.com/xgbrun/xgbrun/job"
)

// Evaluation is what the page about judging a model shows. The result must have its Details.
type Evaluation struct {
	Job job.EvalJob
	*job.EvalResult
	Origin
}

// Page returns the HTML.
func (e Evaluation) Page() ([]byte, error) { return render("evaluation.html", e) }

// Subcommand names the command that takes the run's job file.
func (Evaluation) Subcommand() string { return "eval" }

// MetricRow is one metric of the whole set. All but its Name and Value are for a comparison.
type MetricRow struct{ Name, Value, Against, Difference, Interval, Verdict string }

// MetricRows returns them in the order of the job.
func (e Evaluation) MetricRows() (rows []MetricRow) {
	for _, name := range e.MetricNames {
		row := MetricRow{Name: name, Value: evaluation.FormatValue(name, e.Metrics[name])}
		if e.Against != nil {
			row.Against = evaluation.FormatValue(name, e.Against.Metrics[name])
			row.Difference, row.Interval = evaluation.FormatDifference(e.Against.Difference[name])
			row.Verdict = evaluation.Verdict(name, e.Against.Difference[name])
		}
		rows = append(rows, row)
	}
	return rows
}

// Curves returns the plots of a classifier.
func (e Evaluation) Curves() []Plot {
	curves := slices.Concat(e.Details.Curves, e.Details.AgainstCurves)
	if len(curves) == 0 {
		return nil
	}
	unit := func(title string) Axis { return Axis{Title: title, High: 1} }
	roc := Plot{Title: "ROC", X: unit("false positive rate"), Y: unit("recall"), Diagonal: true}
	precision := Plot{Title: "Precision and recall", X: unit("recall"), Y: unit("precision")}
	calibration := Plot{Title: "Calibration", Diagonal: true}
	var highest float64 // of the calibration, whose probabilities may all be small
	for i, curve := range curves {
		line := Series{Name: curve.Class, Colour: i, Line: true}
		if i >= len(e.Details.Curves) {
			line.Name = "against"
		} else if len(e.Details.AgainstCurves) > 0 {
			line.Name = "model"
		}
		rates, precisions, bins := line, line, line
		rates.Points = []Point{{}}
		for _, p := range curve.Points {
			rates.Points = append(rates.Points, Point{X: p.FalsePositiveRate, Y: p.Recall})
			precisions.Points = append(precisions.Points, Point{X: p.Recall, Y: p.Precision})
		}
		bins.Radius = 3
		for _, bin := range curve.Calibration {
			note := fmt.Sprintf("predicted %.3g, observed %.3g", bin.Predicted, bin.Observed)
			bins.Points = append(bins.Points, Point{X: bin.Predicted, Y: bin.Observed, Note: note})
			highest = max(highest, bin.Predicted, bin.Observed)
		}
		roc.Series = append(roc.Series, rates)
		precision.Series = append(precision.Series, precisions)
		calibration.Series = append(calibration.Series, bins)
	}
	plots := []Plot{roc, precision}
	if highest > 0 {
		high := max(min(1.1*highest, 1), highest)
		calibration.X, calibration.Y = Axis{Title: "predicted", High: high}, Axis{Title: "observed", High: high}
		plots = append(plots, calibration)
	}
	if len(e.Details.Curves) == 1 {
		plots = append(plots, byThreshold(e.Details.Curves[0]))
	}
	return plots
}

// byThreshold shows what each threshold would give.
func byThreshold(curve job.Curve) Plot {
	precision, recall := Series{Name: "precision", Colour: 2, Line: true}, Series{Name: "recall", Colour: 3, Line: true}
	for _, p := range curve.Points {
		precision.Points = append(precision.Points, Point{X: p.Threshold, Y: p.Precision})
		recall.Points = append(recall.Points, Point{X: p.Threshold, Y: p.Recall})
	}
	return Plot{Title: "The model by threshold", X: Axis{Title: "threshold"}, Y: Axis{High: 1}, Series: []Series{precision, recall}}
}

// Residuals returns the plots of a regression.
func (e Evaluation) Residuals() []Plot {
	sample := e.Details.Residuals
	if len(sample) == 0 {
		return nil
	}
	dots := Series{Radius: 1.5}
	residuals := make([]float64, len(sample))
	for i, r := range sample {
		dots.Points = append(dots.Points, Point{X: r.Prediction, Y: r.Residual})
		residuals[i] = r.Residual
	}
	const residual = "label less prediction"
	return []Plot{
		{Title: "Residuals", X: Axis{Title: "prediction"}, Y: Axis{Title: residual}, Series: []Series{dots}, Horizontal: []float64{0}},
		{
			Title: "Their distribution", X: Axis{Title: residual}, Y: Axis{Title: "rows", Whole: true},
			Series: histogram(residuals), Vertical: []float64{0},
		},
	}
}

// histogram returns the outline of the bars for some values.
func histogram(values []float64) []Series {
	const bars = 40
	low := slices.Min(values)
	width := cmp.Or(slices.Max(values)-low, 1) / bars
	var counts [bars]float64
	for _, v := range values {
		counts[min(int((v-low)/width), bars-1)]++
	}
	outline := Series{Line: true, Points: []Point{{X: low}}}
	for bar, count := range counts {
		from := low + float64(bar)*width
		outline.Points = append(outline.Points, Point{X: from, Y: count}, Point{X: from + width, Y: count})
	}
	outline.Points = append(outline.Points, Point{X: low + bars*width})
	return []Series{outline}
}

// ClassRow is one true class in the confusion matrix.
type ClassRow struct {
	Class             string
	Cells             []ClassCell
	Precision, Recall float64
}

// ClassCell is the rows of a class that were given one class, and their Share of it.
type ClassCell struct {
	Weight string
	Share  float64
}

// ClassRows returns the confusion matrix, unless it is too large to read.
func (e Evaluation) ClassRows() (rows []ClassRow) {
	const mostClasses = 30
	if len(e.Confusion) > mostClasses {
		return nil
	}
	for class, weights := range e.Confusion {
		row := ClassRow{Class: e.Classes[class]}
		row.Precision, row.Recall = evaluation.ClassRates(e.Confusion, class)
		var all float64
		for _, weight := range weights {
			all += weight
		}
		for _, weight := range weights {
			row.Cells = append(row.Cells, ClassCell{Weight: evaluation.FormatWeight(weight), Share: weight / cmp.Or(all, 1)})
		}
		rows = append(rows, row)
	}
	return rows
}

// SegmentTable is the segments of one column.
type SegmentTable struct {
	Column string
	Rows   []SegmentRow
}

// SegmentRow is one segment. Its Cells have each metric.
type SegmentRow struct {
	Value string
	Rows  int64
	Cells []SegmentCell
}

// SegmentCell is a metric of the model, and of any other. Length is the size of the first, as a fraction of the largest in its column.
type SegmentCell struct {
	Value, Against string
	Length         float64
}

// SegmentTables returns one for each column of the job.
func (e Evaluation) SegmentTables() (tables []SegmentTable) {
	for _, column := range e.Job.By {
		segments := e.By[column]
		table := SegmentTable{Column: column}
		for _, segment := range segments {
			table.Rows = append(table.Rows, SegmentRow{Value: evaluation.FormatSegment(segment), Rows: segment.Rows})
		}
		for _, name := range e.MetricNames {
			var largest float64
			for _, segment := range segments {
				largest = max(largest, sizeOf(segment.Metrics[name]))
			}
			for i, segment := range segments {
				value := segment.Metrics[name]
				cell := SegmentCell{Value: evaluation.FormatValue(name, value), Length: sizeOf(value) / cmp.Or(largest, 1)}
				if e.Against != nil {
					cell.Against = evaluation.FormatValue(name, segment.Against[name])
				}
				table.Rows[i].Cells = append(table.Rows[i].Cells, cell)
			}
		}
		tables = append(tables, table)
	}
	return tables
}

func sizeOf(v float64) float64 {
	if !finite(v) {
		return 0
	}
	return math.Abs(v)
}

// SHAPBar is a feature in the chart of SHAP values. Length is a fraction of the longest bar.
type SHAPBar struct {
	job.Importance
	Length float64
}

// SHAPBars returns the features, or of very many those that matter most.
func (e Evaluation) SHAPBars() (bars []SHAPBar) {
	const most = 200
	all := e.Details.Importance
	for _, feature := range all[:min(len(all), most)] {
		bars = append(bars, SHAPBar{feature, feature.SHAP / cmp.Or(all[0].SHAP, 1)})
	}
	return bars
}
