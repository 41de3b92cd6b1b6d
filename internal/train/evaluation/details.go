package evaluation

import (
	"cmp"
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/train/exact"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/job"
)

const (
	// sampleRows is about how many rows the residuals and the importance are taken from.
	sampleRows = 2000
	// mostCurves is how many classes or labels get a curve.
	mostCurves = 8
	// curveBins is how many bins the calibration of a curve has.
	curveBins = 20
)

// sampler returns a function that tells whether the row with a number is in a sample of about some size, out of so many rows.
func sampler(seed int64, purpose uint64, size int, rows int64) func(row int64) bool {
	random, share := randomFor(seed, purpose), float64(size)/float64(rows)
	return func(row int64) bool { return random.For(uint64(row)).Fraction() < share }
}

// ImportanceSample tells the rows, by their numbers in a set of so many, whose SHAP values are computed.
// If each row has very many values, the sample is smaller.
func ImportanceSample(seed, rows int64, valuesPerRow int) func(row int64) bool {
	const fewestRows, mostValues = 100, 5_000_000
	return sampler(seed, forImportance, min(max(mostValues/valuesPerRow, fewestRows), sampleRows), rows)
}

// ImportanceOf ranks the features by the sums of their absolute SHAP values, of which there are so many terms each.
func ImportanceOf(features []string, sums []exact.Sum, terms int64) []job.Importance {
	all := make([]job.Importance, len(features))
	for i, name := range features {
		all[i] = job.Importance{Feature: name, SHAP: sums[i].Value() / float64(terms)}
	}
	slices.SortStableFunc(all, func(a, b job.Importance) int { return cmp.Compare(b.SHAP, a.SHAP) })
	return all
}

// residuals returns those of the share's rows in the sample, if the job wants them. Of several quantiles it takes the middle one.
func (s *Share) residuals(all int64) (residuals []job.Residual) {
	m := s.Spec.Models[0]
	regresses := m.Scale == Value || m.Params.Objective() == "reg:logistic"
	if !s.Spec.Details || !regresses {
		return nil
	}
	output := len(m.Levels) / 2 * m.Targets
	isSampled := sampler(s.Spec.Seed, forResiduals, sampleRows, all)
	for row, label := range s.Rows.Labels[0] {
		prediction := float64(s.Predictions[0][row*m.Outputs+output])
		if isSampled(s.FirstRow+int64(row)) && isFinite(prediction) {
			residuals = append(residuals, job.Residual{Prediction: prediction, Residual: float64(label) - prediction})
		}
	}
	return residuals
}

// tracer keeps enough of one output's thresholds to draw its curves.
type tracer struct {
	class   string
	descent metric.Descent
	// kept has the outcomes at which the true or the false positives have grown by a small factor, since their totals are not yet known.
	kept []metric.Outcome
	// binEnds has the outcomes that end a bin of binRows. binRows is 0 if the scores are no probabilities.
	binEnds []metric.Outcome
	binRows int64
}

// tracers returns one for each of the first outputs of a classifier, if the job wants them.
func (s Spec) tracers(model int, rows int64) (tracers []*tracer) {
	m, first := s.Models[model], s.Models[0]
	if !s.Details || (!first.isBinary() && first.Scale != ClassShares) || (model > 0 && m.Outputs > 1) {
		return nil
	}
	classes := s.classNames()
	switch {
	case classes == nil:
		classes = s.Truth.Labels
	case first.isBinary():
		classes = classes[1:]
	}
	for _, class := range classes[:min(len(classes), mostCurves)] {
		t := &tracer{class: class}
		if hasProbabilities(m) {
			t.binRows = (rows + curveBins - 1) / curveBins
		}
		t.descent.Visit = t.visit
		tracers = append(tracers, t)
	}
	return tracers
}

func lastOf(outcomes []metric.Outcome) metric.Outcome {
	if len(outcomes) == 0 {
		return metric.Outcome{}
	}
	return outcomes[len(outcomes)-1]
}

func (t *tracer) visit(o metric.Outcome) {
	const growth = 1.002
	if last := lastOf(t.kept); o.TP > growth*last.TP || o.FP > growth*last.FP {
		t.kept = append(t.kept, o)
	}
	if t.binRows > 0 && o.Rows/t.binRows > lastOf(t.binEnds).Rows/t.binRows {
		t.binEnds = append(t.binEnds, o)
	}
}

// curvesOf ends the tracers, and returns the curves of those that have had both positive and negative rows.
func curvesOf(tracers []*tracer) (curves []job.Curve) {
	for _, t := range tracers {
		if all := t.descent.End(); all.TP > 0 && all.FP > 0 {
			curves = append(curves, job.Curve{Class: t.class, Points: t.points(all), Calibration: t.bins(all)})
		}
	}
	return curves
}

// points thins out the kept outcomes to those that a reader can tell apart.
func (t *tracer) points(all metric.Outcome) (points []job.CurvePoint) {
	const step, precisionStep = 1.0 / 200, 1.0 / 50
	for _, o := range endingWith(t.kept, all) {
		p := job.CurvePoint{
			Threshold: float64(o.Threshold), Precision: o.Precision(), Recall: o.TP / all.TP, FalsePositiveRate: o.FP / all.FP,
		}
		if len(points) > 0 && o != all {
			last := points[len(points)-1]
			moved := max(p.Recall-last.Recall, p.FalsePositiveRate-last.FalsePositiveRate)
			if moved < step && math.Abs(p.Precision-last.Precision) < precisionStep {
				continue
			}
		}
		if isFinite(p.Threshold) {
			points = append(points, p)
		}
	}
	return points
}

// bins returns the calibration, from the lowest probabilities to the highest.
func (t *tracer) bins(all metric.Outcome) (bins []job.CalibrationBin) {
	if t.binRows == 0 {
		return nil
	}
	above := metric.Outcome{Threshold: 1}
	for _, o := range endingWith(t.binEnds, all) {
		if weight := (o.TP - above.TP) + (o.FP - above.FP); weight > 0 {
			bins = append(bins, job.CalibrationBin{
				Low: float64(o.Threshold), High: float64(above.Threshold),
				Weight: weight, Predicted: (o.Scores - above.Scores) / weight, Observed: (o.TP - above.TP) / weight,
			})
		}
		above = o
	}
	slices.Reverse(bins)
	return bins
}

func endingWith(outcomes []metric.Outcome, last metric.Outcome) []metric.Outcome {
	if lastOf(outcomes) == last {
		return outcomes
	}
	return append(outcomes, last)
}
