package metric

import (
	"math"

	"github.com/xgbrun/xgbrun/internal/sorting"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/params"
)

// queryMeasure judges each query by itself, for a model of one output.
func queryMeasure(n name, p params.Values, r *objective.Rows) Measure {
	starts := r.QueryStarts()
	newJudge := judgeOf(n, p, 0)
	return func(predictions []float32, _ int) Tally {
		return tallyOver(r.Team, len(r.Queries), func(from, to int, t *Tally) {
			var sorter Sorter
			for q := from; q < to; q++ {
				first, end := starts[q], starts[q+1]
				rows := Scored{Scores: predictions[first:end], Labels: r.Labels[0][first:end]}
				var value float64
				if n.kind == "auc" {
					value = sorter.pairsInOrder(rows)
				} else {
					j := newJudge()
					j.add(sorter.sort(rows))
					value = j.value()
				}
				switch weight := r.Weight(first); {
				case n.kind != "auc" && n.kind != "aucpr":
					t.add(value, weight)
				case !math.IsNaN(value) && weight > 0: // libxgboost counts the areas that exist equally.
					t.add(value, 1)
				}
			}
		})
	}
}

// pairsInOrder is libxgboost's AUC of a query: the share of all pairs of rows in which the one with the
// higher label, or else the earlier one, has the higher score. It is NaN for fewer than three rows.
func (s *Sorter) pairsInOrder(rows Scored) float64 {
	n := len(rows.Scores)
	if n < 3 {
		return math.NaN()
	}
	byLabel := sorting.Descending(rows.Labels, n, 1, s.roomFor(n))
	var halves int64
	for i, better := range byLabel {
		for _, worse := range byLabel[i+1:] {
			switch a, b := rows.Scores[uint32(better)], rows.Scores[uint32(worse)]; {
			case a > b:
				halves += 2
			case a == b:
				halves++
			}
		}
	}
	return float64(halves) / (float64(n) * float64(n-1))
}
