package cgo

// #include "shim.h"
import "C"

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
)

// Categories names the codes 0, 1, 2 and so on, by text or by integer. Len returns their number.
//
//	struct {
//		Text []string
//		Ints []int64
//	}
type Categories = signature.Categories

// Column is the values of one feature. NaN is missing.
type Column struct {
	Values []float32
	// Categorical says that the values are codes.
	Categorical bool
	// Categories names the codes, for a model to store. The library neither merges
	// nor compares them, so they must be equal in every batch and on every rank.
	// A rank without rows must leave them out.
	Categories Categories
}

// Dense is a table that is stored one column after the other. NaN is missing.
type Dense struct {
	Values  []float32
	Columns int
}

// Field is a kind of information about a matrix's rows.
type Field = signature.Field

// The fields of a matrix. Label and BaseMargin may have several columns. With
// groups, Weight has one value for each group.
const (
	Label      Field = signature.Label
	LabelLower Field = signature.LabelLower
	LabelUpper Field = signature.LabelUpper
	Weight     Field = signature.Weight
	BaseMargin Field = signature.BaseMargin
)

// Matrix is one of the library's DMatrix objects.
type Matrix struct {
	*object
	// targets counts the columns of its labels.
	targets int
}

func (t *Thread) ownMatrix(handle C.handle) *Matrix {
	return &Matrix{object: t.own(handle, func(h C.handle) *C.char { return C.xr_XGDMatrixFree(h) })}
}

// NewMatrix copies columns into a plain matrix, which keeps the exact values.
func (t *Thread) NewMatrix(columns []Column) (m *Matrix, err error) {
	err = t.do(func(args *arguments) error {
		data, err := args.columns(columns)
		if err != nil {
			return err
		}
		var handle C.handle
		if err := check(C.xr_XGDMatrixCreateFromColumnar(data, t.matrixConfig(args), &handle)); err != nil {
			return err
		}
		m = t.ownMatrix(handle)
		return setTypes(args, handle, columns)
	})
	return m, err
}

func (t *Thread) matrixConfig(args *arguments) C.text {
	return args.textf(`{"missing":NaN,"nthread":%d}`, t.options.Threads)
}

// setTypes marks the categorical columns. Without that, the library splits category codes as if they were numbers.
func setTypes(args *arguments, matrix C.handle, columns []Column) error {
	types := make([]string, len(columns))
	for i, column := range columns {
		types[i] = featureType(column.Categorical)
	}
	values, n := args.texts(types)
	return check(C.xr_XGDMatrixSetStrFeatureInfo(matrix, args.text("feature_type"), values, n))
}

// Set copies fields into the matrix. Do so before a booster sees it.
func (m *Matrix) Set(fields map[Field]Dense) error {
	return m.do(func(args *arguments) error {
		for _, field := range slices.Sorted(maps.Keys(fields)) {
			if err := setField(args, m.handle, field, fields[field]); err != nil {
				return err
			}
		}
		if labels, ok := fields[Label]; ok {
			m.targets = labels.Columns
		}
		return nil
	})
}

func setField(args *arguments, matrix C.handle, field Field, d Dense) error {
	data, err := args.dense(d)
	if err != nil {
		return fmt.Errorf("%s: %w", field, err)
	}
	if d.Columns == 1 {
		data = args.text(vector(args, "<f4", d.Values))
	}
	return check(C.xr_XGDMatrixSetInfoFromInterface(matrix, args.text(string(field)), data))
}

// SetFeatureWeights gives each column of a training matrix its weight in the draws of colsample_bytree and the like.
// All ranks must give the same weights. The library does not check that there is one for each column.
func (m *Matrix) SetFeatureWeights(weights []float32) error {
	return m.Set(map[Field]Dense{"feature_weights": {Values: weights, Columns: 1}})
}

// SetGroups divides the rows into consecutive queries of the given sizes.
func (m *Matrix) SetGroups(sizes []uint32) error {
	var rows uint64
	for _, size := range sizes {
		rows += uint64(size)
	}
	if rows > math.MaxUint32 { // The library adds them up in 32 bits.
		return fmt.Errorf("libxgboost: the queries have %d rows, but a matrix with queries can have at most %d", rows, math.MaxUint32)
	}
	return m.do(func(args *arguments) error {
		// The library ignores an empty list of sizes, and then counts the lack of rows as one perfect query.
		if len(sizes) == 0 {
			return check(C.xr_XGDMatrixSetInfoFromInterface(m.handle, args.text("qid"), args.text(vector(args, "<u4", sizes))))
		}
		return check(C.xr_XGDMatrixSetInfoFromInterface(m.handle, args.text("group"), args.text(vector(args, "<u4", sizes))))
	})
}

// Close frees the matrix. Close the boosters that use it first.
func (m *Matrix) Close() { m.close() }

// handleFor returns the handle, if the matrix is open and belongs to t. Call it on t's OS thread.
func (m *Matrix) handleFor(t *Thread) (C.handle, error) {
	switch {
	case m.thread != t:
		return nil, errOtherThread
	case m.handle == nil:
		return nil, errClosed
	}
	return m.handle, nil
}
