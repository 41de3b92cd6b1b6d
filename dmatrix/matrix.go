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
	// ClassWeights, if set, multiplies the weight of each row by that of its label, which must be the number of a class.
	ClassWeights []float64
	// Hashes, if set, has a number for each row, which Order moves with the row.
	Hashes []uint32
	// Twins names the features that the matrices get a second time, to hide their missing values from the library.
	Twins densify.Plan
	// Pages, if set, keeps the matrix on disk, in pages of PageRows.
	Pages    *scratch.Alias
	PageRows int
}

// RowWeights returns the weight of each row, with that of its class, or nil if all are 1. Do not change it.
func (t Table) RowWeights() []float32 {
	var own []float32
	if columns := t.Fields[cgo.Weight]; columns != nil {
		own = t.Spool.Column(columns[0])
	}
	if t.ClassWeights == nil {
		return own
	}
	weights := make([]float32, t.Spool.Rows())
	for row, label := range t.Spool.Column(t.Fields[cgo.Label][0]) {
		weight := t.ClassWeights[int(label)]
		if own != nil {
			weight *= float64(own[row])
		}
		weights[row] = float32(weight)
	}
	return weights
}

// Quantile builds the matrix to train on, which stores the categories. ref comes
// from Reference; without one, the library sketches the cuts.
func (t Table) Quantile(thread *cgo.Thread, maxBin int, ref *cgo.Matrix) (*cgo.Matrix, error) {
	features := t.Twins.Extend(t.Features)
	var weights []float32
	if ref == nil { // Only the library's sketch reads the weights of batches.
		weights = t.RowWeights()
	}
	size := t.batchRows()
	count, batchAt := t.batches(size)
	q := cgo.Quantile{MaxBin: maxBin, Ref: ref, Batches: count}
	q.Batch = func(i int) (cgo.Batch, error) {
		batch, err := batchAt(i)
		if err != nil {
			return batch, err
		}
		for f := range batch.Columns {
			batch.Columns[f].Categories = features[f].Categories
		}
		if weights != nil {
			batch.Weights = weights[i*size:][:batch.Rows()]
		}
		return batch, nil
	}
	if t.Pages != nil {
		q.Pages = t.Pages.Folder
	}
	return t.finish(thread.NewQuantileMatrix(q))
}

// Plain builds a matrix to evaluate on. It keeps the exact values, so metrics
// agree with later predictions, and it may have no rows.
func (t Table) Plain(thread *cgo.Thread) (*cgo.Matrix, error) {
	if t.Pages != nil && t.Spool.Rows() > 0 {
		count, batch := t.batches(t.batchRows())
		return t.finish(thread.NewPagedMatrix(t.Pages.Folder, count, batch))
	}
	_, batch := t.batches(max(t.Spool.Rows(), 1))
	all, err := batch(0)
	if err != nil {
		return nil, err
	}
	if all.Sparse != nil {
		return t.finish(thread.NewSparseMatrix(*all.Sparse))
	}
	return t.finish(thread.NewMatrix(all.Columns))
}

// batchRows keeps a batch in the CPU's cache, yet long enough to pay for the work that the library does on each.
func (t Table) batchRows() int {
	const cachedValues, fewestRows, mostRows = 1 << 21, 1 << 10, 1 << 16
	switch {
	case t.Pages != nil:
		return t.PageRows
	case t.Spool.sparse > 0:
		return mostRows
	}
	return min(max(cachedValues/len(t.Features), fewestRows), mostRows)
}

// batches cuts the table into at least one batch. Each is valid until the next is asked for.
func (t Table) batches(size int) (count int, batch func(i int) (cgo.Batch, error)) {
	var batchAt func(i int) cgo.Batch
	if t.Spool.sparse > 0 {
		batchAt = t.sparseBatches(size)
	} else {
		batchAt = t.denseBatches(size)
	}
	count = max(1, (t.Spool.rows+size-1)/size)
	return count, func(i int) (cgo.Batch, error) {
		if t.Pages != nil {
			if err := t.Pages.Adopt(); err != nil {
				return cgo.Batch{}, err
			}
		}
		t.Spool.Rest()
		return batchAt(i), nil
	}
}

// denseBatches returns a function that gives the i-th batch of the features and their twins.
func (t Table) denseBatches(size int) func(i int) cgo.Batch {
	type source struct {
		column    int
		ifMissing float32
	}
	sources := make([]source, len(t.Features))
	for f := range sources {
		sources[f] = source{f, missing}
	}
	for _, twin := range t.Twins.Twins {
		sources[twin.Feature].ifMissing = twin.High
		sources = append(sources, source{twin.Feature, twin.Low})
	}
	buffers := make([][]float32, len(sources))
	return func(i int) cgo.Batch {
		from := i * size
		n := min(size, t.Spool.rows-from)
		columns := make([]cgo.Column, len(sources))
		for f, s := range sources {
			columns[f] = cgo.Column{
				Values:      t.Spool.read(&buffers[f], s.column, from, n, s.ifMissing),
				Categorical: t.Features[s.column].Categorical,
			}
		}
		return cgo.Batch{Columns: columns}
	}
}

// finish takes the results of building a matrix, and gives the matrix its fields and groups.
// They are not set on the batches, because the library would end a query with each batch.
func (t Table) finish(matrix *cgo.Matrix, err error) (*cgo.Matrix, error) {
	if err != nil {
		return nil, err
	}
	if t.Pages != nil { // If there was just one batch, the library has made its file only after that.
		err = t.Pages.Adopt()
	}
	if len(t.Groups) > 0 {
		err = errors.Join(err, matrix.SetGroups(t.Groups))
	}
	if err := errors.Join(err, matrix.Set(t.fieldValues())); err != nil {
		matrix.Close()
		return nil, err
	}
	return matrix, nil
}

// fieldValues returns the labels, weights and base margins as the library takes them.
func (t Table) fieldValues() map[cgo.Field]cgo.Dense {
	fields := map[cgo.Field]cgo.Dense{}
	for field, columns := range t.Fields {
		values := t.Spool.Column(columns[0])
		for _, column := range columns[1:] {
			values = slices.Concat(values, t.Spool.Column(column))
		}
		fields[field] = cgo.Dense{Values: values, Columns: len(columns)}
	}
	if t.ClassWeights != nil {
		fields[cgo.Weight] = cgo.Dense{Values: t.RowWeights(), Columns: 1}
	}
	if weights, ok := fields[cgo.Weight]; ok && len(t.Groups) > 0 {
		perQuery := make([]float32, len(t.Groups))
		row := 0
		for i, size := range t.Groups {
			perQuery[i] = weights.Values[row]
			row += int(size)
		}
		fields[cgo.Weight] = cgo.Dense{Values: perQuery, Columns: 1}
	}
	return fields
}

// Reference returns a matrix whose cuts are given. edges holds, for each numeric
// feature, the ascending lower ends of at most maxBin bins. The library makes one
// bin of each distinct value when there are so few, and offers no other way to set
// cuts. Call it before the thread joins a group.
func Reference(thread *cgo.Thread, features []cgo.Feature, edges [][]float32, maxBin int) (*cgo.Matrix, error) {
	// Each feature's edges are a column of the matrix. Most features may have few, so it is sparse.
	// The columns are collected one after the other, and then transposed into rows.
	columns := sparseRun{Sparse: cgo.Sparse{Starts: []uint64{0}}}
	rows := 1
	for f, feature := range features {
		values := edges[f]
		if feature.Categorical { // It gets a bin for each code up to the highest.
			values = []float32{float32(feature.Categories.Len() - 1)}
		}
		for row := range values {
			columns.Indices = append(columns.Indices, uint32(row))
		}
		columns.Values = append(columns.Values, values...)
		columns.Starts = append(columns.Starts, uint64(len(columns.Values)))
		columns.places = append(columns.places, uint32(f))
		rows = max(rows, len(values))
	}
	batch := cgo.Batch{Sparse: new(transposed([]sparseRun{columns}, rows, len(features))), Columns: make([]cgo.Column, len(features))}
	for f, feature := range features {
		batch.Columns[f].Categorical = feature.Categorical
	}
	return thread.NewQuantileMatrix(cgo.Quantile{Batches: 1, MaxBin: maxBin, Batch: func(int) (cgo.Batch, error) { return batch, nil }})
}
