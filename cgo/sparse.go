package cgo

// #include "shim.h"
import "C"

import (
	"errors"
	"slices"
)

// Sparse is rows of numbers that list only the values which they have.
type Sparse struct {
	// Starts has where each row starts in Indices and Values, and then where the last one ends.
	Starts  []uint64
	Indices []uint32
	Values  []float32
	Columns int
}

// check refuses rows that would make the library read or write out of bounds.
func (s Sparse) check() error {
	n := len(s.Starts)
	startsFit := n > 0 && s.Starts[0] == 0 && slices.IsSorted(s.Starts) && s.Starts[n-1] == uint64(len(s.Values))
	outOfRange := func(index uint32) bool { return int(index) >= s.Columns }
	if !startsFit || len(s.Indices) != len(s.Values) || slices.ContainsFunc(s.Indices, outOfRange) {
		return errors.New("libxgboost: the starts, indices and values of sparse rows do not fit together")
	}
	return nil
}

func (a *arguments) sparse(s Sparse) (starts, indices, values C.text) {
	return a.text(vector(a, "<u8", s.Starts)), a.text(vector(a, "<u4", s.Indices)), a.text(vector(a, "<f4", s.Values))
}

// NewSparseMatrix is NewMatrix for sparse rows.
func (t *Thread) NewSparseMatrix(rows Sparse) (m *Matrix, err error) {
	err = t.do(func(args *arguments) error {
		if err := rows.check(); err != nil {
			return err
		}
		var handle C.handle
		starts, indices, values := args.sparse(rows)
		config := t.matrixConfig(args)
		if err := check(C.xr_XGDMatrixCreateFromCSR(starts, indices, values, C.uint64_t(rows.Columns), config, &handle)); err != nil {
			return err
		}
		m = t.ownMatrix(handle)
		return nil
	})
	return m, err
}

// PredictSparse is Predict for sparse rows.
func (b *Booster) PredictSparse(rows Sparse, baseMargin Dense, kind Prediction) ([]float32, error) {
	m, err := b.thread.NewSparseMatrix(rows)
	if err != nil {
		return nil, err
	}
	defer m.Close()
	if baseMargin.Columns > 0 {
		if err := m.Set(map[Field]Dense{BaseMargin: baseMargin}); err != nil {
			return nil, err
		}
	}
	return b.PredictMatrix(m, kind)
}
