package worker

import (
	"math"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/train/objective"
)

// paddingMatrix returns the training matrix of a worker whose rows are all held out, or too late for a fold.
//
// It has one row, since libxgboost refuses an empty matrix with categories, and draws other random numbers for one.
// That row changes no tree: it has no values, and its gradients are 0.
func (data *dataset) paddingMatrix(thread *cgo.Thread, empty dmatrix.Table, maxBin int, reference *cgo.Matrix) (*cgo.Matrix, error) {
	padding := dmatrix.Table{Features: empty.Twins.Extend(empty.Features), Fields: map[cgo.Field][]int{}}
	values := make([]float32, len(padding.Features))
	for f := range values {
		values[f] = float32(math.NaN())
	}
	addColumn := func(field cgo.Field, value float32) {
		padding.Fields[field] = append(padding.Fields[field], len(values))
		values = append(values, value)
	}
	for field, columns := range empty.Fields {
		for range columns {
			addColumn(field, 1) // That is a valid label for every objective.
		}
	}
	if data.plan.Ranks {
		padding.Groups = []uint32{1}
	}
	// Where the library computes the gradients, the weight makes them 0. A query of one row has none anyway.
	if !objective.IsRanking(data.plan.Params.Objective()) {
		delete(padding.Fields, cgo.Weight)
		addColumn(cgo.Weight, 0)
	}

	var options dmatrix.SpoolOptions
	if data.plan.Sets[0].Sparse {
		options.Sparse = len(padding.Features)
	}
	var err error
	if padding.Spool, err = dmatrix.NewSpool(1, len(values), options); err != nil {
		return nil, err
	}
	defer padding.Spool.Close()
	for c, value := range values {
		copy(padding.Spool.Column(c), []float32{value}) // A sparse column has no room, and needs none.
	}
	padding.Pages, padding.PageRows = empty.Pages, 1
	return padding.Quantile(thread, maxBin, reference)
}
