package cgo

// #include "shim.h"
import "C"

import (
	"slices"
	"unsafe"
)

// Prediction is a kind of result.
type Prediction int

// The kinds of prediction, and what each gives for a row.
const (
	Value    Prediction = 0 // one number for each output; multi:softmax gives only the class
	Margin   Prediction = 1 // one number for each output
	Contribs Prediction = 2 // for each output, one number for each feature and then the bias
	Leaf     Prediction = 6 // one node for each tree

	ApproxContribs     Prediction = 3 // as Contribs
	Interactions       Prediction = 4 // for each output, a square of the features and the bias, row after row
	ApproxInteractions Prediction = 5 // as Interactions
)

// PredictMatrix scores a matrix, row after row. Values and margins come from the
// booster's cache, so after each round they cost only the new trees.
func (b *Booster) PredictMatrix(m *Matrix, kind Prediction) (scores []float32, err error) {
	err = b.do(func(args *arguments) error {
		matrix, err := m.handleFor(b.thread)
		if err != nil {
			return err
		}
		scores, err = b.predictMatrix(args, matrix, kind)
		return err
	})
	return scores, err
}

// ReadMargins is PredictMatrix for margins, without a copy. They lie in the library's memory, so
// read must not keep them or use the booster. With training set, dropout draws its trees for the next round.
func (b *Booster) ReadMargins(m *Matrix, training bool, read func(margins []float32) error) error {
	var margins []float32
	err := b.do(func(args *arguments) error {
		matrix, err := m.handleFor(b.thread)
		if err != nil {
			return err
		}
		margins, err = b.viewPrediction(args, matrix, Margin, training)
		return err
	})
	if err != nil {
		return err
	}
	return read(margins)
}

func (b *Booster) predictMatrix(args *arguments, matrix C.handle, kind Prediction) ([]float32, error) {
	scores, err := b.viewPrediction(args, matrix, kind, false)
	return slices.Clone(scores), err
}

// viewPrediction scores a matrix. The booster's next call overwrites the result.
func (b *Booster) viewPrediction(args *arguments, matrix C.handle, kind Prediction, training bool) ([]float32, error) {
	var r predictionBuffer
	config := args.textf(`{"type":%d,"training":%t,"iteration_begin":0,"iteration_end":0,"strict_shape":false}`, kind, training)
	return r.view(C.xr_XGBoosterPredictFromDMatrix(b.handle, matrix, config, &r.shape, &r.dims, &r.values))
}

// Predict scores rows, whose categories are the model's own codes, and returns
// the results row after row. baseMargin may be empty. Do not call it in a group.
func (b *Booster) Predict(rows, baseMargin Dense, kind Prediction) (scores []float32, err error) {
	err = b.do(func(args *arguments) error {
		data, err := args.dense(rows)
		if err != nil {
			return err
		}
		// Only values and margins can be computed in place. Then the matrix is a
		// proxy that carries the base margin, and cannot be used twice.
		inPlace := (kind == Value || kind == Margin) && !b.linear
		var matrix C.handle
		if inPlace {
			err = check(C.xr_XGProxyDMatrixCreate(&matrix))
		} else {
			err = check(C.xr_XGDMatrixCreateFromDense(data, b.thread.matrixConfig(args), &matrix))
		}
		if err != nil {
			return err
		}
		defer b.thread.ownMatrix(matrix).release()
		if baseMargin.Columns > 0 {
			if err := setField(args, matrix, BaseMargin, baseMargin); err != nil {
				return err
			}
		}
		if !inPlace {
			scores, err = b.predictMatrix(args, matrix, kind)
			return err
		}
		var r predictionBuffer
		config := args.textf(`{"type":%d,"missing":NaN,"iteration_begin":0,"iteration_end":0,"strict_shape":false}`, kind)
		scores, err = r.view(C.xr_XGBoosterPredictFromDense(b.handle, data, config, matrix, &r.shape, &r.dims, &r.values))
		scores = slices.Clone(scores)
		return err
	})
	return scores, err
}

// predictionBuffer points to a prediction in memory that the library's next call overwrites.
type predictionBuffer struct {
	shape  *C.uint64_t
	dims   C.uint64_t
	values *C.float
}

// view takes the message of the call that filled r, and returns its error or the scores.
func (r *predictionBuffer) view(message *C.char) ([]float32, error) {
	if err := check(message); err != nil {
		return nil, err
	}
	n := 1
	for _, size := range unsafe.Slice(r.shape, r.dims) {
		n *= int(size)
	}
	return unsafe.Slice((*float32)(unsafe.Pointer(r.values)), n), nil
}
