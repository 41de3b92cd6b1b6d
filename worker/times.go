package worker

import (
	"iter"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/train/rolling"
)

// timeColumn returns the column that reads the time of each of so many rows. Those stay out of the spool, whose float32s
// would merge times that are minutes apart.
func (data *dataset) timeColumn(rows int) dmatrix.Column {
	name, refused := data.plan.Holdout.Time, data.missing.OutsideFeatures()
	data.times = make([]rolling.Time, rows)
	return dmatrix.Column{Name: name, Divert: func(values arrow.Array, rows iter.Seq2[int, int]) error {
		if row := refused.First(values); row >= 0 {
			return fault.Cell(name, row, "time %q is %s, which --missing makes a missing value; drop or fill such rows",
				name, values.ValueStr(row))
		}
		return rolling.Read(data.times, name, values, rows)
	}}
}

// keepQueriesWhole gives all rows of a query its latest time. So no fold trains on a row that is later than it may be.
func keepQueriesWhole(times []rolling.Time, sizes []uint32) {
	for _, size := range sizes {
		latest := slices.MaxFunc(times[:size], rolling.Time.Compare)
		for row := range size {
			times[row] = latest
		}
		times = times[size:]
	}
}

// countTimes counts the rows between some times.
func (w *worker) countTimes(request protocol.CountTimesRequest) (protocol.CountTimesReply, error) {
	return protocol.CountTimesReply{Buckets: rolling.Count(w.dataset.times, request.Edges, w.dataset.plan.Worker.Threads)}, nil
}

// findCategories tells which categories the training rows of a rolling fold have.
func (w *worker) findCategories(request protocol.FindCategoriesRequest) (protocol.FindCategoriesReply, error) {
	data := w.dataset
	whole := data.scanned()[0]
	used := make([][]bool, len(whole.Features))
	parallel.For(len(used), data.plan.Worker.Threads, func(f int) {
		if !whole.Features[f].Categorical {
			return
		}
		defer whole.Spool.Rest()
		used[f] = make([]bool, whole.Features[f].Categories.Len())
		for row, code := range whole.Spool.Column(f) {
			if !math.IsNaN(float64(code)) && request.Window.Trains(data.times[row]) {
				used[f][int(code)] = true
			}
		}
	})
	return protocol.FindCategoriesReply{Used: used}, nil
}

// keepCategories leaves the sets of a fold only the categories that are used, and makes the values of the others missing.
// The fold then gives what a model that was trained at its time would: that could not know of later categories.
func keepCategories(sets []*set, used [][]bool, threads int) {
	features := slices.Clone(sets[0].Features)
	parallel.For(len(used), threads, func(f int) {
		if !slices.Contains(used[f], false) {
			return
		}
		all := features[f].Categories
		kept := cgo.Categories{Text: onlyUsed(all.Text, used[f]), Ints: onlyUsed(all.Ints, used[f])}
		from, to := dmatrix.DictionaryOf(all), dmatrix.DictionaryOf(kept)
		for _, s := range sets {
			from.Recode(s.Spool.Column(f), to)
			s.Spool.Rest()
		}
		if kept.Len() == 0 { // The library cannot store a feature without categories.
			kept.Ints = []int64{0}
		}
		features[f].Categories = kept
	})
	for _, s := range sets {
		s.Features = features
	}
}

func onlyUsed[T any](names []T, used []bool) (kept []T) {
	for code, name := range names {
		if used[code] {
			kept = append(kept, name)
		}
	}
	return kept
}
