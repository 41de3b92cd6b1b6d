package worker

import (
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/protocol"
)

// eachUnit visits the queries of a set if it has any, and otherwise its rows.
func (s *set) eachUnit(byClass bool, visit func(stratum, rows int)) {
	switch {
	case len(s.Groups) > 0:
		for _, size := range s.Groups {
			visit(0, int(size))
		}
	case byClass:
		for _, label := range s.field(cgo.Label)[0] {
			visit(int(math.Round(float64(label))), 1)
		}
	default:
		for range s.Spool.Rows() {
			visit(0, 1)
		}
	}
}

// countStrata counts the rows or queries in each stratum.
func (w *worker) countStrata(request protocol.CountStrataRequest) (protocol.CountStrataReply, error) {
	var counts []int64
	w.dataset.sets[0].eachUnit(request.ByClass, func(stratum, _ int) {
		for len(counts) <= stratum {
			counts = append(counts, 0)
		}
		counts[stratum]++
	})
	return protocol.CountStrataReply{Counts: counts}, nil
}

// split makes the sets of the next build. The rows as they were read stay only if more builds may follow.
func (w *worker) split(request protocol.SplitRequest) (reply protocol.SplitReply, err error) {
	data := w.dataset
	whole := data.scanned()
	data.whole = whole
	if data.plan.Slots == 0 {
		data.whole = nil
	}
	if request.Rule.Share() == 0 {
		data.sets, err = data.copySets(whole)
		return reply, err
	}
	if data.sets, err = data.holdOut(whole[0], request); err != nil {
		return reply, err
	}
	return protocol.SplitReply{TrainRows: int64(data.sets[0].Spool.Rows()), ValidRows: int64(data.sets[1].Spool.Rows())}, nil
}

// copySets returns copies of some sets, for a build to use up.
func (data *dataset) copySets(sets []*set) ([]*set, error) {
	var copies []*set
	for _, s := range sets {
		spools, err := s.Spool.Split(make([]bool, s.Spool.Rows()), false, data.spools, data.plan.Worker.Threads)
		if err != nil {
			return nil, err
		}
		copied := s.withoutRows()
		copied.Spool, copied.Groups, copied.Hashes = spools[0], s.Groups, slices.Clone(s.Hashes)
		copies = append(copies, copied)
	}
	return copies, nil
}

// holdOut returns a training and a validation set, made of the rows of whole.
func (data *dataset) holdOut(whole *set, request protocol.SplitRequest) ([]*set, error) {
	train, valid := whole.withoutRows(), whole.withoutRows()
	for i := range valid.columns { // The sets share their dictionaries, whose unseen values must count only once.
		valid.columns[i].Dictionary = nil
	}

	held, leftOut := make([]bool, 0, whole.Spool.Rows()), make([]bool, whole.Spool.Rows())
	nextUnit := slices.Clone(request.Before)
	whole.eachUnit(request.ByClass, func(stratum, rows int) {
		var holds bool
		if request.Rule.Time == "" {
			holds = request.Rule.Holds(stratum, nextUnit[stratum])
			nextUnit[stratum]++
		} else {
			at := data.times[len(held)]
			holds = request.Window.Validates(at)
			if !holds && !request.Window.Trains(at) {
				for range rows {
					leftOut[len(held)] = true
					held = append(held, false)
				}
				return
			}
		}
		side := train
		if holds {
			side = valid
		}
		if data.plan.Ranks {
			side.Groups = append(side.Groups, uint32(rows))
		}
		for range rows {
			side.Hashes = append(side.Hashes, whole.Hashes[len(held)])
			held = append(held, holds)
		}
	})

	spools, err := whole.Spool.SplitExcept(held, leftOut, data.plan.Slots == 0, data.spools, data.plan.Worker.Threads)
	if err != nil {
		return nil, err
	}
	train.Spool, valid.Spool = spools[0], spools[1]
	sets := []*set{train, valid}
	keepCategories(sets, request.Categories, data.plan.Worker.Threads)
	return sets, nil
}

// withoutRows returns a set with the same columns, and no spool.
func (s *set) withoutRows() *set {
	return &set{Table: dmatrix.Table{Features: s.Features, Fields: s.Fields}, columns: slices.Clone(s.columns), sparse: s.sparse}
}
