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

// split makes a training and a validation set of the rows that were read. It keeps those only if there are folds.
func (w *worker) split(request protocol.SplitRequest) (protocol.SplitReply, error) {
	w.stopLibrary()
	data := w.dataset
	if data.whole == nil {
		data.whole = data.sets[0]
	}
	whole := data.whole
	train, valid := whole.withoutRows(), whole.withoutRows()
	for i := range valid.columns { // The sets share their dictionaries, whose unseen values must count only once.
		valid.columns[i].Dictionary = nil
	}

	held := make([]bool, 0, whole.Spool.Rows())
	nextUnit := slices.Clone(request.Before)
	whole.eachUnit(request.ByClass, func(stratum, rows int) {
		holds := request.Rule.Holds(stratum, nextUnit[stratum])
		nextUnit[stratum]++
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

	lastSplit := request.Rule.Folds == 0
	spools, err := whole.Spool.Split(held, lastSplit, data.spools, data.plan.Worker.Threads)
	if err != nil {
		return protocol.SplitReply{}, err
	}
	if lastSplit {
		data.whole = nil
	}
	train.Spool, valid.Spool = spools[0], spools[1]
	data.sets = []*set{train, valid}
	return protocol.SplitReply{TrainRows: int64(train.Spool.Rows()), ValidRows: int64(valid.Spool.Rows())}, nil
}

// withoutRows returns a set with the same columns, and no spool.
func (s *set) withoutRows() *set {
	return &set{Table: dmatrix.Table{Features: s.Features, Fields: s.Fields}, columns: slices.Clone(s.columns), sparse: s.sparse}
}
