package objective

import (
	"math"

	"github.com/xgbrun/xgbrun/internal/sorting"
	"github.com/xgbrun/xgbrun/internal/train/exact"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/portable"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

// lambdaRank is LambdaMART. Pairs of a query's rows push each other apart, the one with the higher label up,
// and the harder the more the ranking metric would change if they swapped places.
func lambdaRank(p params.Values, r *Rows) (Gradient, error) {
	starts, labels := r.QueryStarts(), r.Labels[0]
	longest := 0 // A worker may have no queries.
	for _, size := range r.Queries {
		longest = max(longest, int(size))
	}
	settings := rankerOf(p, longest)
	weightScale := r.queryWeightScale(starts)
	return func(margins, grad, hess []float32, random rowhash.Random) {
		r.Team.Spans(len(r.Queries), func(from, to int) {
			var q query
			for i := from; i < to; i++ {
				first, end := starts[i], starts[i+1]
				q.rank(margins[first:end], labels[first:end])
				var draws rowhash.Random
				if settings.samples {
					draws = random.For(uint64(r.Hashes[first]))
				}
				factor := float32(settings.pushPairs(&q, draws))
				for place, item := range q.order {
					row := first + int(uint32(item))
					grad[row] = q.grad[place] * factor * r.Weight(first) * weightScale
					hess[row] = q.hess[place] * factor * r.Weight(first) * weightScale
				}
			}
		})
	}, nil
}

// queryWeightScale returns the factor that gives the queries of all workers a mean weight of 1. It is a collective.
func (r *Rows) queryWeightScale(starts []int) float32 {
	var queries, weight exact.Sum
	for _, first := range starts[:len(r.Queries)] {
		queries.Add(1)
		weight.Add(r.Weight(first))
	}
	totals := exact.Totals(r.Peers, []exact.Sum{queries, weight})
	return float32(totals[0] / totals[1])
}

// query is the rows of one query, by their places in the model's ranking. Its slices are reused for the next.
type query struct {
	// order has the rows as sorting.Descending gives them.
	order                       []uint64
	margins, labels, grad, hess []float32
	// room and spare are for sorting by margin and by label.
	room, spare []uint64
}

// rank takes the rows of the next query.
func (q *query) rank(margins, labels []float32) {
	n := len(margins)
	if len(q.room) < 2*n {
		q.room, q.spare = make([]uint64, 2*n), make([]uint64, 2*n)
	}
	q.order = sorting.Descending(margins, n, 1, q.room)
	q.margins, q.labels, q.grad, q.hess = q.margins[:0], q.labels[:0], q.grad[:0], q.hess[:0]
	for _, item := range q.order {
		q.margins = append(q.margins, margins[uint32(item)])
		q.labels = append(q.labels, labels[uint32(item)])
		q.grad = append(q.grad, 0)
		q.hess = append(q.hess, 0)
	}
}

// byLabel returns the places from the highest label to the lowest, as sorting.Descending does.
func (q *query) byLabel() []uint64 { return sorting.Descending(q.labels, len(q.labels), 1, q.spare) }

// ranker has the settings of a ranking objective.
type ranker struct {
	// If samples is set, pairs is how many partners are drawn for each row.
	// Otherwise each row in the first so many places is paired with all below it.
	samples bool
	pairs   int
	// normalizes evens out the queries. softens weakens the pairs whose margins are far apart.
	normalizes, softens bool
	// swapCostOf prepares the change of the metric for a query.
	swapCostOf func(*query) swapCost
}

func rankerOf(p params.Values, longestQuery int) ranker {
	r := ranker{
		samples: p.SamplesPairs(), pairs: p.Pairs(), swapCostOf: equalSwapCost,
		normalizes: p.Bool("lambdarank_normalization", true), softens: p.Bool("lambdarank_score_normalization", true),
	}
	switch p.Objective() {
	case "rank:map":
		r.swapCostOf = mapSwapCost
	case "rank:ndcg":
		cutOff := r.pairs
		if r.samples {
			cutOff = longestQuery
		}
		r.swapCostOf = ndcgSwapCost(GainOf(p), cutOff, longestQuery)
	}
	return r
}

// pushPairs adds up the derivatives of a query's pairs, and returns the factor that normalizes them.
func (r ranker) pushPairs(q *query, draws rowhash.Random) float64 {
	costOf := r.swapCostOf(q)
	softens := r.softens && q.margins[0] != q.margins[len(q.margins)-1]
	var force float64
	push := func(a, b int) {
		if q.labels[a] == q.labels[b] {
			return
		}
		cost := math.Abs(costOf(min(a, b), max(a, b)))
		better, worse := a, b
		if q.labels[a] < q.labels[b] {
			better, worse = b, a
		}
		lead := q.margins[better] - q.margins[worse]
		if softens {
			cost /= math.Abs(float64(lead)) + 0.01
		}
		agreement := float64(sigmoid(lead))
		grad, hess := float32((agreement-1)*cost), float32(2*float64(max(agreement*(1-agreement), leastHessian)*cost))
		q.grad[better] += grad
		q.grad[worse] -= grad
		q.hess[better] += hess
		q.hess[worse] += hess
		force -= float64(2 * grad)
	}

	if r.samples {
		q.drawPairs(r.pairs, draws, push)
	} else {
		q.topPairs(r.pairs, push)
	}
	switch {
	case r.normalizes && r.samples:
		return 1 / float64(r.pairs)
	case r.normalizes && force > 0:
		return portable.Log2(1+force) / force
	}
	return 1
}

// topPairs visits the pairs of places of which at least one is among the first top.
func (q *query) topPairs(top int, visit func(a, b int)) {
	for a := range min(top, len(q.labels)) {
		for b := a + 1; b < len(q.labels); b++ {
			visit(a, b)
		}
	}
}

// drawPairs visits, for each place, so many partners that are drawn from those with another label.
func (q *query) drawPairs(partners int, draws rowhash.Random, visit func(a, b int)) {
	byLabel := q.byLabel()
	var drawn uint64
	for from, to := 0, 0; from < len(byLabel); from = to {
		for to < len(byLabel) && byLabel[to]>>32 == byLabel[from]>>32 { // The upper half of an item is its label.
			to++
		}
		others := len(byLabel) - (to - from)
		if others == 0 {
			return
		}
		for _, item := range byLabel[from:to] {
			for range partners {
				other := draws.For(drawn).Below(others)
				drawn++
				if other >= from {
					other += to - from
				}
				visit(int(uint32(item)), int(uint32(byLabel[other])))
			}
		}
	}
}
