package model

import (
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/train/branchless"
)

// predictor scores dense rows, as a *cgo.Booster does.
type predictor interface {
	Predict(rows, baseMargin cgo.Dense, kind cgo.Prediction) ([]float32, error)
}

// predictorFor returns the fastest way to get one kind of result from a booster of the model. All give the same bits.
func (m *Model) predictorFor(booster *cgo.Booster, kind cgo.Prediction) predictor {
	hasCategories := slices.ContainsFunc(m.features, func(f cgo.Feature) bool { return f.Categorical })
	if !hasCategories || (kind != cgo.Value && kind != cgo.Margin) {
		return booster
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.predictors[booster] == nil {
		m.predictors[booster] = m.compile(booster)
	}
	return m.predictors[booster]
}

// compile returns a forestPredictor if it can make one, and otherwise the booster.
// The booster gives the same scores, so an error here is no reason to refuse a model.
func (m *Model) compile(booster *cgo.Booster) predictor {
	saved, err := booster.Save(cgo.UBJSON)
	if err != nil {
		return booster
	}
	forest, withoutTrees := branchless.Compile(saved, len(m.features))
	if forest == nil {
		return booster
	}
	treeless, _, err := m.thread.LoadBooster(withoutTrees)
	if err != nil {
		return booster
	}
	p := &forestPredictor{model: m, forest: forest, treeless: treeless}
	p.intercepts, err = treeless.Predict(m.blankRow(), cgo.Dense{}, cgo.Margin)
	// Another release of the library may give a model without trees other intercepts. Any row would show that.
	if err != nil || !sameMargins(p, booster, m.blankRow()) {
		treeless.Close()
		return booster
	}
	return p
}

// sameMargins reports whether two predictors both score some rows, and agree on them.
func sameMargins(a, b predictor, rows cgo.Dense) bool {
	ofA, errA := a.Predict(rows, cgo.Dense{}, cgo.Margin)
	ofB, errB := b.Predict(rows, cgo.Dense{}, cgo.Margin)
	return errA == nil && errB == nil && slices.Equal(ofA, ofB)
}

// blankRow returns one row in which every feature is missing.
func (m *Model) blankRow() cgo.Dense {
	return cgo.Dense{Values: slices.Repeat([]float32{float32(math.NaN())}, len(m.features)), Columns: len(m.features)}
}

// forestPredictor gives values and margins. It adds up the trees itself, and leaves the objective to the library.
type forestPredictor struct {
	model  *Model
	forest *branchless.Forest
	// treeless is the model without its trees. It takes the sums as base margins.
	treeless *cgo.Booster
	// intercepts has the margin that each output starts from, unless there are base margins.
	intercepts []float32
}

func (p *forestPredictor) Predict(rows, baseMargin cgo.Dense, kind cgo.Prediction) ([]float32, error) {
	margins := slices.Clone(baseMargin.Values)
	if baseMargin.Columns == 0 {
		for _, intercept := range p.intercepts {
			margins = append(margins, slices.Repeat([]float32{intercept}, len(rows.Values)/rows.Columns)...)
		}
	}
	p.model.forestTurn.Lock()
	p.forest.AddTo(margins, rows.Values, p.model.threads)
	p.model.forestTurn.Unlock()
	return p.treeless.Predict(rows, cgo.Dense{Values: margins, Columns: len(p.intercepts)}, kind)
}
