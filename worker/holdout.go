package worker

import (
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/cgo"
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

func (s *set) strata(byClass bool) (strata protocol.Strata) {
	s.eachUnit(byClass, func(stratum, _ int) {
		for len(strata.Counts) <= stratum {
			strata.Counts = append(strata.Counts, 0)
		}
		strata.Counts[stratum]++
	})
	return strata
}

// holdOut makes a training and a validation set of the rows that were read.
func (t *trainer) holdOut(whole *set, request protocol.Split) error {
	t.sets, t.plan.Params = make([]*set, 2), request.Params
	for side := range t.sets {
		s := &set{Table: whole.Table, columns: slices.Clone(whole.columns), sparse: whole.sparse}
		s.Groups, t.sets[side] = nil, s
	}
	for i := range t.sets[1].columns { // What a dictionary has not seen is counted once.
		t.sets[1].columns[i].Dictionary = nil
	}
	held, next := make([]bool, 0, whole.Spool.Rows()), slices.Clone(request.Before)
	whole.eachUnit(t.agreed.ByClass, func(stratum, rows int) {
		holds, s := request.Rule.Holds(stratum, next[stratum]), t.sets[0]
		if next[stratum]++; holds {
			s = t.sets[1]
		}
		if t.plan.Ranks {
			s.Groups = append(s.Groups, uint32(rows))
		}
		for range rows {
			s.dice = append(s.dice, whole.dice[len(held)])
			held = append(held, holds)
		}
	})
	spools, err := whole.Spool.Split(held, request.Rule.Folds == 0, t.spools, t.plan.Worker.Threads)
	t.sets[0].Spool, t.sets[1].Spool = spools[0], spools[1]
	if request.Rule.Folds == 0 {
		*whole = set{}
	}
	return err
}
