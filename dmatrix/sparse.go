package dmatrix

import (
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/cgo"
)

// SparsePlaces finds features by the numbers that sparse rows give them.
type SparsePlaces map[int32]uint32

// PlacesOf takes the features named f0, f1 and so on for those numbers.
func PlacesOf(names []string) SparsePlaces {
	places := SparsePlaces{}
	for i, name := range names {
		if n, err := strconv.ParseInt(name[min(1, len(name)):], 10, 32); err == nil && name == "f"+strconv.Itoa(int(n)) {
			places[int32(n)] = uint32(i)
		}
	}
	return places
}

// Rows returns a column of layout.SparseType as rows of so many features. It leaves out those that have no place.
func (p SparsePlaces) Rows(column arrow.Array, features int) cgo.Sparse {
	rows := column.(*array.Map)
	keys, values := rows.Keys().(*array.Int32), rows.Items().(*array.Float32)
	s := cgo.Sparse{Starts: make([]uint64, 1, rows.Len()+1), Columns: features}
	for row := range rows.Len() {
		from, to := rows.ValueOffsets(row)
		for i := int(from); i < int(to); i++ {
			if place, ok := p[keys.Value(i)]; ok {
				s.Indices, s.Values = append(s.Indices, place), append(s.Values, values.Value(i))
			}
		}
		s.Starts = append(s.Starts, uint64(len(s.Values)))
	}
	return s
}

// sparseRun is some rows of a sparse table, and the place of each in the whole.
type sparseRun struct {
	cgo.Sparse
	places []uint32
}

// transposed returns the columns of some runs as rows, of so many columns.
func transposed(runs []sparseRun, rows, columns int) cgo.Sparse {
	t := cgo.Sparse{Starts: make([]uint64, rows+1), Columns: columns}
	each := func(visit func(place, index uint32, value float32)) {
		for _, run := range runs {
			for row, place := range run.places {
				for i := run.Starts[row]; place != nowhere && i < run.Starts[row+1]; i++ {
					visit(place, run.Indices[i], run.Values[i])
				}
			}
		}
	}
	each(func(_, index uint32, _ float32) { t.Starts[index+1]++ })
	for i := range rows {
		t.Starts[i+1] += t.Starts[i]
	}
	next := slices.Clone(t.Starts)
	t.Indices, t.Values = make([]uint32, t.Starts[rows]), make([]float32, t.Starts[rows])
	each(func(place, index uint32, value float32) {
		t.Indices[next[index]], t.Values[next[index]] = place, value
		next[index]++
	})
	return t
}

// nowhere is the place of a row that is left out.
const nowhere = ^uint32(0)

// byRow returns the sparse features of a spool, row after row.
func (s *Spool) byRow() cgo.Sparse {
	all := sparseRun{s.byColumn, make([]uint32, s.sparse)}
	for i := range all.places {
		all.places[i] = uint32(i)
	}
	return transposed([]sparseRun{all}, s.rows, s.sparse)
}

// Present returns the values that a column holds. If it is sparse, it also gives their rows, in any order.
func (s *Spool) Present(column int) (values []float32, rows []uint32, sparse bool) {
	if column >= s.sparse {
		return s.columns[column], nil, false
	}
	from, to := s.byColumn.Starts[column], s.byColumn.Starts[column+1]
	return s.byColumn.Values[from:to], s.byColumn.Indices[from:to], true
}

// sparseBatches is batches for sparse features.
func (t Table) sparseBatches(size int) func(i int) cgo.Batch {
	all := t.Spool.byRow()
	t.Spool.byColumn = cgo.Sparse{}
	return func(i int) cgo.Batch {
		starts := slices.Clone(all.Starts[i*size : min((i+1)*size, t.Spool.rows)+1])
		from, to := starts[0], starts[len(starts)-1]
		for row := range starts {
			starts[row] -= from
		}
		return cgo.Batch{Sparse: &cgo.Sparse{Starts: starts, Indices: all.Indices[from:to], Values: all.Values[from:to], Columns: all.Columns}}
	}
}
