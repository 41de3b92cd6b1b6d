package metric

import (
	"math"

	"github.com/xgbrun/xgbrun/internal/sorting"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/portable"
)

// judge computes a metric from rows that it gets in batches, from the highest score to the lowest.
type judge interface {
	add(Scored)
	value() float64
}

// judgeOf returns a function that makes judges for a metric. Only ams needs to know the number of rows.
func judgeOf(n name, p params.Values, rows int64) func() judge {
	switch n.kind {
	case "auc", "aucpr":
		return func() judge { return &curve{ofPrecision: n.kind == "aucpr"} }
	case "ams":
		top := int64(float32(n.number(0)) * float32(rows))
		if top <= 0 {
			top = rows
		}
		return func() judge { return &significance{top: top, rows: rows} }
	}
	blank := rankingOf(n, p)
	return func() judge { return new(blank) }
}

// curve is the area under the ROC curve, or under that of precision and recall.
// A label is the chance that its row is positive. Without both outcomes, the area is NaN.
type curve struct {
	ofPrecision bool
	// tp and fp are the weights of the true and false positives above the current score, and area is theirs, not yet scaled.
	tp, fp, area float64
	// tiedTP and tiedFP are those of the rows so far that have the current score, whose sorting.FloatKey is key.
	tiedTP, tiedFP float64
	key            uint32
}

func (c *curve) add(rows Scored) {
	for i, score := range rows.Scores {
		if key := sorting.FloatKey(score); key != c.key {
			c.passScore()
			c.key = key
		}
		positive, weight := float64(rows.Labels[i]), rows.weight(i)
		c.tiedTP += float64(positive * weight)
		c.tiedFP += float64((1 - positive) * weight)
	}
}

// passScore lowers the threshold past the current score.
func (c *curve) passScore() {
	switch {
	case !c.ofPrecision:
		c.area += float64(c.tiedFP * (c.tp + float64(c.tiedTP/2)))
	case c.tiedTP > 0:
		c.area += precisionIntegral(c.tp, c.fp, c.tiedTP, c.tiedFP)
	}
	c.tp += c.tiedTP
	c.fp += c.tiedFP
	c.tiedTP, c.tiedFP = 0, 0
}

func (c *curve) value() float64 {
	c.passScore()
	switch {
	case c.tp <= 0 || c.fp <= 0:
		return math.NaN()
	case c.ofPrecision:
		return c.area / c.tp
	}
	return c.area / (c.tp * c.fp)
}

// precisionIntegral integrates the precision over the true positives, while both
// counts grow linearly from (tp, fp) by (dtp, dfp).
func precisionIntegral(tp, fp, dtp, dfp float64) float64 {
	limit := dtp / (dtp + dfp) // the precision among the new rows
	if tp+fp == 0 {
		return float64(limit * dtp)
	}
	surplus := tp - float64(limit*(tp+fp))
	return float64(limit * (dtp + float64(surplus*portable.Log1p((dtp+dfp)/(tp+fp)))))
}

// significance is the approximate median significance of the top rows. If those
// are all rows, it is the best at any threshold. As in libxgboost, the last row never counts.
type significance struct {
	top, rows, seen          int64
	signal, background, best float64
	lastScore                float32
}

func (s *significance) add(rows Scored) {
	for i, score := range rows.Scores {
		if s.top == s.rows && s.seen > 0 && score != s.lastScore {
			s.best = max(s.best, s.current())
		}
		switch {
		case s.seen >= min(s.top, s.rows-1):
		case rows.Labels[i] > 0.5:
			s.signal += rows.weight(i)
		default:
			s.background += rows.weight(i)
		}
		s.lastScore = score
		s.seen++
	}
}

func (s *significance) current() float64 {
	const regularization = 10
	background := s.background + regularization
	return math.Sqrt(2 * max(float64((s.signal+background)*portable.Log1p(s.signal/background))-s.signal, 0))
}

func (s *significance) value() float64 {
	if s.top == s.rows {
		return s.best
	}
	return s.current()
}
