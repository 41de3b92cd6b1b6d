package dmatrix

import (
	"errors"
	"slices"

	"github.com/xgbrun/xgbrun/cgo"
)

// The library does work for each batch in proportion to the number of bins.
const batchRows = 1 << 16

// Table is encoded rows with their meaning.
type Table struct {
	// Spool's first columns are the Features.
	Spool    *Spool
	Features []cgo.Feature
	// Fields gives the columns of the Spool that make up each field.
	Fields map[cgo.Field][]int
	// Groups, for ranking, gives the number of rows in each query. A query's weight is that of its first row.
	Groups []uint32
}

// Quantile builds the matrix to train on, which stores the categories. ref comes
// from Reference; without one, the library sketches the cuts.
func (t Table) Quantile(thread *cgo.Thread, maxBin int, ref *cgo.Matrix) (*cgo.Matrix, error) {
	rows := t.Spool.Rows()
	matrix, err := thread.NewQuantileMatrix(cgo.Quantile{
		Batches: max(1, (rows+batchRows-1)/batchRows), MaxBin: maxBin, Ref: ref,
		Batch: func(i int) (cgo.Batch, error) {
			from, to := i*batchRows, min((i+1)*batchRows, rows)
			batch := cgo.Batch{Columns: t.columns(from, to)}
			for j, feature := range t.Features {
				batch.Columns[j].Categories = feature.Categories
			}
			if weight := t.Fields[cgo.Weight]; weight != nil && ref == nil {
				batch.Weights = t.Spool.Column(weight[0])[from:to]
			}
			return batch, nil
		},
	})
	return t.describe(matrix, err)
}

// Plain builds a matrix to evaluate on. It keeps the exact values, so metrics
// agree with later predictions, and it may have no rows.
func (t Table) Plain(thread *cgo.Thread) (*cgo.Matrix, error) {
	return t.describe(thread.NewMatrix(t.columns(0, t.Spool.Rows())))
}

func (t Table) columns(from, to int) []cgo.Column {
	columns := make([]cgo.Column, len(t.Features))
	for i, feature := range t.Features {
		columns[i] = cgo.Column{Values: t.Spool.Column(i)[from:to], Categorical: feature.Categorical}
	}
	return columns
}

// describe sets fields on the finished matrix, since groups that are set on batches end with each batch.
func (t Table) describe(matrix *cgo.Matrix, err error) (*cgo.Matrix, error) {
	if err != nil {
		return nil, err
	}
	fields := map[cgo.Field]cgo.Dense{}
	for field, columns := range t.Fields {
		values := t.Spool.Column(columns[0])
		for _, column := range columns[1:] {
			values = slices.Concat(values, t.Spool.Column(column))
		}
		fields[field] = cgo.Dense{Values: values, Columns: len(columns)}
	}
	if len(t.Groups) > 0 {
		if weights, ok := fields[cgo.Weight]; ok {
			perQuery, row := make([]float32, len(t.Groups)), 0
			for i, size := range t.Groups {
				perQuery[i], row = weights.Values[row], row+int(size)
			}
			fields[cgo.Weight] = cgo.Dense{Values: perQuery, Columns: 1}
		}
		err = matrix.SetGroups(t.Groups)
	}
	if err = errors.Join(err, matrix.Set(fields)); err != nil {
		matrix.Close()
		return nil, err
	}
	return matrix, nil
}

// Reference returns a matrix whose cuts are given. edges holds, for each numeric
// feature, the ascending lower ends of at most maxBin bins. The library makes one
// bin of each distinct value when there are so few, and offers no other way to set
// cuts. Call it before the thread joins a group.
func Reference(thread *cgo.Thread, features []cgo.Feature, edges [][]float32, maxBin int) (*cgo.Matrix, error) {
	rows := 1
	for _, values := range edges {
		rows = max(rows, len(values))
	}
	columns := make([]cgo.Column, len(features))
	for i, feature := range features {
		columns[i] = cgo.Column{Values: slices.Repeat([]float32{missing}, rows), Categorical: feature.Categorical}
		if feature.Categorical { // It gets a bin for each code up to the highest.
			columns[i].Values[0] = float32(feature.Categories.Len() - 1)
		} else {
			copy(columns[i].Values, edges[i])
		}
	}
	return thread.NewQuantileMatrix(cgo.Quantile{
		Batches: 1, MaxBin: maxBin,
		Batch: func(int) (cgo.Batch, error) { return cgo.Batch{Columns: columns}, nil },
	})
}
