package dmatrix

import (
	"errors"
	"slices"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/storage/scratch"
	"github.com/xgbrun/xgbrun/internal/train/densify"
)

// Table is encoded rows with their meaning.
type Table struct {
	// Spool's first columns are the Features.
	Spool    *Spool
	Features []cgo.Feature
	// Fields gives the columns of the Spool that make up each field.
	Fields map[cgo.Field][]int
	// Groups, for ranking, gives the number of rows in each query. A query's weight is that of its first row.
	Groups []uint32
	// Twins adds features to the matrices.
	Twins densify.Plan
	// Pages, if set, keeps the matrix on disk, in pages of PageRows.
	Pages    *scratch.Alias
	PageRows int
}

// Quantile builds the matrix to train on, which stores the categories. ref comes
// from Reference; without one, the library sketches the cuts.
func (t Table) Quantile(thread *cgo.Thread, maxBin int, ref *cgo.Matrix) (*cgo.Matrix, error) {
	q, features := cgo.Quantile{MaxBin: maxBin, Ref: ref}, t.Twins.Extend(t.Features)
	if t.Pages != nil {
		q.Pages = t.Pages.Folder
	}
	size := t.batchRows()
	count, batch := t.batches(size)
	q.Batches, q.Batch = count, func(i int) (cgo.Batch, error) {
		b, err := batch(i)
		for f := range b.Columns {
			b.Columns[f].Categories = features[f].Categories
		}
		if weight := t.Fields[cgo.Weight]; weight != nil && ref == nil && err == nil {
			b.Weights = t.Spool.Column(weight[0])[i*size:][:b.Rows()]
		}
		return b, err
	}
	return t.describe(thread.NewQuantileMatrix(q))
}

// Plain builds a matrix to evaluate on. It keeps the exact values, so metrics
// agree with later predictions, and it may have no rows.
func (t Table) Plain(thread *cgo.Thread) (*cgo.Matrix, error) {
	if t.Pages != nil && t.Spool.Rows() > 0 {
		count, batch := t.batches(t.batchRows())
		return t.describe(thread.NewPagedMatrix(t.Pages.Folder, count, batch))
	}
	_, batch := t.batches(max(t.Spool.Rows(), 1))
	all, err := batch(0)
	if err != nil {
		return nil, err
	}
	if all.Sparse != nil {
		return t.describe(thread.NewSparseMatrix(*all.Sparse))
	}
	return t.describe(thread.NewMatrix(all.Columns))
}

// batchRows keeps a batch in the CPU's cache, yet long enough to pay for the work that the library does on each.
func (t Table) batchRows() int {
	switch {
	case t.Pages != nil:
		return t.PageRows
	case t.Spool.sparse > 0:
		return 1 << 16
	}
	return min(max(1<<21/len(t.Features), 1<<10), 1<<16)
}

// batches cuts the table into at least one batch. Each is valid until the next is asked for.
func (t Table) batches(size int) (count int, batch func(i int) (cgo.Batch, error)) {
	cut := t.denseBatches
	if t.Spool.sparse > 0 {
		cut = t.sparseBatches
	}
	get := cut(size)
	return max(1, (t.Spool.rows+size-1)/size), func(i int) (cgo.Batch, error) {
		if t.Pages != nil {
			if err := t.Pages.Adopt(); err != nil {
				return cgo.Batch{}, err
			}
		}
		t.Spool.Rest()
		return get(i), nil
	}
}

func (t Table) denseBatches(size int) func(i int) cgo.Batch {
	type source struct {
		column int
		blank  float32
	}
	sources := make([]source, len(t.Features))
	for f := range sources {
		sources[f] = source{f, missing}
	}
	for _, twin := range t.Twins.Twins {
		sources[twin.Feature].blank = twin.High
		sources = append(sources, source{twin.Feature, twin.Low})
	}
	buffers := make([][]float32, len(sources))
	return func(i int) cgo.Batch {
		columns, from, n := make([]cgo.Column, len(sources)), i*size, min(size, t.Spool.rows-i*size)
		for f, s := range sources {
			columns[f] = cgo.Column{Values: t.Spool.read(&buffers[f], s.column, from, n, s.blank), Categorical: t.Features[s.column].Categorical}
		}
		return cgo.Batch{Columns: columns}
	}
}

// describe sets fields on the finished matrix, since groups that are set on batches end with each batch.
func (t Table) describe(matrix *cgo.Matrix, err error) (*cgo.Matrix, error) {
	if err != nil {
		return nil, err
	}
	if t.Pages != nil { // With one batch, the file is only there now.
		err = t.Pages.Adopt()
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
		err = errors.Join(err, matrix.SetGroups(t.Groups))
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
	// Each feature's edges are a column. Most features may have few, so it is sparse.
	rows, columns := 1, sparseRun{Sparse: cgo.Sparse{Starts: []uint64{0}}}
	for f, feature := range features {
		values := edges[f]
		if feature.Categorical { // It gets a bin for each code up to the highest.
			values = []float32{float32(feature.Categories.Len() - 1)}
		}
		for row := range values {
			columns.Indices = append(columns.Indices, uint32(row))
		}
		rows, columns.Values = max(rows, len(values)), append(columns.Values, values...)
		columns.Starts, columns.places = append(columns.Starts, uint64(len(columns.Values))), append(columns.places, uint32(f))
	}
	batch := cgo.Batch{Sparse: new(transposed([]sparseRun{columns}, rows, len(features))), Columns: make([]cgo.Column, len(features))}
	for f, feature := range features {
		batch.Columns[f].Categorical = feature.Categorical
	}
	return thread.NewQuantileMatrix(cgo.Quantile{Batches: 1, MaxBin: maxBin, Batch: func(int) (cgo.Batch, error) { return batch, nil }})
}
