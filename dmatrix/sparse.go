package dmatrix

import (
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/cgo"
)

// SparsePlaces maps the number that sparse rows give a feature to that feature's position in a list of features.
type SparsePlaces map[int32]uint32

// PlacesOf maps 0 to the position of "f0" in names, 1 to that of "f1", and so on. It ignores other names.
func PlacesOf(names []string) SparsePlaces {
	places := SparsePlaces{}
	for i, name := range names {
		n, err := strconv.ParseInt(strings.TrimPrefix(name, "f"), 10, 32)
		if err == nil && name == "f"+strconv.Itoa(int(n)) {
			places[int32(n)] = uint32(i)
		}
	}
	return places
}

// Rows converts a column of layout.SparseType to rows that are features wide. It leaves out the features that p lacks.
func (p SparsePlaces) Rows(column arrow.Array, features int) cgo.Sparse {
	rows := column.(*array.Map)
	keys, values := rows.Keys().(*array.Int32), rows.Items().(*array.Float32)
	s := cgo.Sparse{Starts: make([]uint64, 1, rows.Len()+1), Columns: features}
	for row := range rows.Len() {
		from, to := rows.ValueOffsets(row)
		for i := int(from); i < int(to); i++ {
			if place, ok := p[keys.Value(i)]; ok {
				s.Indices = append(s.Indices, place)
				s.Values = append(s.Values, values.Value(i))
			}
		}
		s.Starts = append(s.Starts, uint64(len(s.Values)))
	}
	return s
}

// sparseRun is some rows of a sparse table.
type sparseRun struct {
	cgo.Sparse
	// places has the number of each row in the whole table, or nowhere.
	places []uint32
}

// nowhere is the place of a row that is left out.
const nowhere = ^uint32(0)

// transposed returns the transpose of the table that runs make up. rows and columns are the size of the result.
func transposed(runs []sparseRun, rows, columns int) cgo.Sparse {
	eachValue := func(visit func(place, index uint32, value float32)) {
		for _, run := range runs {
			for row, place := range run.places {
				if place == nowhere {
					continue
				}
				for i := run.Starts[row]; i < run.Starts[row+1]; i++ {
					visit(place, run.Indices[i], run.Values[i])
				}
			}
		}
	}
	// A first pass counts the values of each new row, which gives its start. A second puts them there.
	t := cgo.Sparse{Starts: make([]uint64, rows+1), Columns: columns}
	eachValue(func(_, index uint32, _ float32) { t.Starts[index+1]++ })
	for i := range rows {
		t.Starts[i+1] += t.Starts[i]
	}
	next := slices.Clone(t.Starts)
	t.Indices = make([]uint32, t.Starts[rows])
	t.Values = make([]float32, t.Starts[rows])
	eachValue(func(place, index uint32, value float32) {
		t.Indices[next[index]], t.Values[next[index]] = place, value
		next[index]++
	})
	return t
}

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

// sparseBatches is denseBatches for sparse features. It takes them out of the spool, so that they are in memory only once.
func (t Table) sparseBatches(size int) func(i int) cgo.Batch {
	all := t.Spool.byRow()
	t.Spool.byColumn = cgo.Sparse{}
	return func(i int) cgo.Batch {
		starts := slices.Clone(all.Starts[i*size : min((i+1)*size, t.Spool.rows)+1])
		from, to := starts[0], starts[len(starts)-1]
		for row := range starts {
			starts[row] -= from
		}
		rows := cgo.Sparse{Starts: starts, Indices: all.Indices[from:to], Values: all.Values[from:to], Columns: all.Columns}
		return cgo.Batch{Sparse: &rows}
	}
}
