package metric

import (
	"math"

	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/portable"
)

// ByTime returns what a Sorter starts from, for a Sweep to compute cox-nloglik. That is for workers without a ring,
// which the collectives of MeasureOf need. The scores are the times, and each label is the row's hazard, negated if it is censored.
func ByTime(hazards []float32, r *objective.Rows) (scores []float32, rows *objective.Rows) {
	scores = make([]float32, r.Count)
	signed := make([]float32, r.Count)
	for row, label := range r.Labels[0] {
		scores[row], signed[row] = label, hazards[row]
		if label <= 0 {
			scores[row], signed[row] = -label, -hazards[row]
		}
	}
	return scores, &objective.Rows{Count: r.Count, Labels: [][]float32{signed}}
}

// partialLikelihood is the judge of rows from ByTime. A weight says how often its row counts.
type partialLikelihood struct {
	time float32
	// risk is the hazard of the rows that last at least until time, and tied counts the events at that time.
	risk, tied   float64
	loss, events float64
}

func (p *partialLikelihood) add(rows Scored) {
	for i, time := range rows.Scores {
		weight := rows.weight(i)
		if weight == 0 {
			continue
		}
		if time != p.time {
			p.passTime()
			p.time = time
		}
		signed := float64(rows.Labels[i])
		p.risk += float64(math.Abs(signed) * weight)
		if !math.Signbit(signed) {
			p.tied += weight
			p.loss -= float64(portable.Log(signed) * weight)
		}
	}
}

// passTime judges the events at the current time, now that all rows at risk are known.
func (p *partialLikelihood) passTime() {
	if p.tied > 0 {
		p.loss += float64(p.tied * portable.Log(p.risk))
		p.events += p.tied
		p.tied = 0
	}
}

func (p *partialLikelihood) value() float64 {
	p.passTime()
	return p.loss / p.events
}
