package metric

import (
	"math"
	"strconv"
	"strings"
)

// This file has metrics that libxgboost lacks. They are not Known, but a Sweep takes them.

// Outcome is what comes of taking the rows with a score of at least Threshold as positive.
type Outcome struct {
	Threshold float32
	// TP and FP are the weights of the true and the false positives.
	TP, FP float64
	// Rows counts those rows, and Scores is the weighted sum of their scores.
	Rows   int64
	Scores float64
}

// Precision returns the share of those rows that are positive indeed.
func (o Outcome) Precision() float64 { return o.TP / (o.TP + o.FP) }

// Descent lowers a threshold through rows that come in the order of their scores. It skips those without weight.
type Descent struct {
	// Visit is called for each distinct score.
	Visit func(Outcome)
	now   Outcome
}

// Add takes the next rows.
func (d *Descent) Add(rows Scored) {
	for i, score := range rows.Scores {
		weight := rows.weight(i)
		if weight == 0 {
			continue
		}
		if score != d.now.Threshold && d.now.Rows > 0 {
			d.Visit(d.now)
		}
		positive := float64(rows.Labels[i])
		d.now.Threshold = score
		d.now.TP += float64(positive * weight)
		d.now.FP += float64((1 - positive) * weight)
		d.now.Scores += float64(float64(score) * weight)
		d.now.Rows++
	}
}

// End visits the lowest score, and returns its outcome, which has all rows.
func (d *Descent) End() Outcome {
	if d.now.Rows > 0 {
		d.Visit(d.now)
	}
	return d.now
}

// averagePrecision is the mean, over the positive rows, of the precision at their scores. Unlike aucpr, it does not interpolate.
type averagePrecision struct {
	descent Descent
	tp, sum float64
}

func newAveragePrecision() *averagePrecision {
	a := &averagePrecision{}
	a.descent.Visit = func(o Outcome) {
		a.sum += float64((o.TP - a.tp) * o.Precision())
		a.tp = o.TP
	}
	return a
}

func (a *averagePrecision) add(rows Scored) { a.descent.Add(rows) }

func (a *averagePrecision) value() float64 {
	a.descent.End()
	return a.sum / a.tp
}

// SeeksThreshold reports whether a metric is about the threshold for a wanted precision or recall.
func SeeksThreshold(metric string) bool {
	switch parse(metric).kind {
	case "threshold-for-precision", "recall-at-precision", "threshold-for-recall", "precision-at-recall":
		return true
	}
	return false
}

// thresholdSearch finds the lowest threshold with a wanted precision, or the highest with a wanted recall.
type thresholdSearch struct {
	descent Descent
	kind    string
	// found has no Rows until a threshold has done.
	found Outcome
}

func newThresholdSearch(n name, positives float64) *thresholdSearch {
	// Weights are added with rounding. That must not decide whether 9 of 10 is 0.9, or whether a recall is 1.
	const slack = 1 - 1e-11
	wanted, _ := strconv.ParseFloat(n.argument, 64)
	wanted *= slack

	s := &thresholdSearch{kind: n.kind}
	if strings.HasSuffix(n.kind, "-precision") {
		s.descent.Visit = func(o Outcome) {
			if o.Precision() >= wanted {
				s.found = o
			}
		}
		return s
	}
	s.descent.Visit = func(o Outcome) {
		// It follows the true positives until they are enough. So it ends at the last of them even if they add up to a little less.
		if s.found.Rows == 0 || (s.found.TP < wanted*positives && o.TP > s.found.TP) {
			s.found = o
		}
	}
	return s
}

func (s *thresholdSearch) add(rows Scored) { s.descent.Add(rows) }

func (s *thresholdSearch) value() float64 {
	all := s.descent.End()
	switch {
	case all.TP == 0:
		return math.NaN()
	case s.kind == "recall-at-precision": // It is 0 if no threshold has that precision.
		return s.found.TP / all.TP
	case s.found.Rows == 0:
		return math.NaN()
	case s.kind == "precision-at-recall":
		return s.found.Precision()
	}
	return float64(s.found.Threshold)
}
