package dmatrix

import (
	"errors"

	"github.com/xgbrun/xgbrun/internal/resources/parallel"
)

// Split copies the rows into two new spools: first those that are not held out, then those that are.
// If last is set it closes s, a column at a time, so that the rows are never there twice.
func (s *Spool) Split(held []bool, last bool, options SpoolOptions, threads int) (parts [2]*Spool, err error) {
	// For each side, places has where each row of s goes in that part, or nowhere.
	var places [2][]uint32
	var counts [2]int
	for _, isHeld := range held {
		side := zeroOrOne(isHeld)
		places[side] = append(places[side], uint32(counts[side]))
		places[1-side] = append(places[1-side], nowhere)
		counts[side]++
	}
	options.Sparse = s.sparse
	for side := range parts {
		var failed error
		parts[side], failed = NewSpool(counts[side], len(s.columns), options)
		err = errors.Join(err, failed)
	}
	if err != nil {
		return parts, err
	}
	if s.sparse > 0 {
		rows := s.byRow()
		for side, part := range parts {
			part.byColumn = transposed([]sparseRun{{rows, places[side]}}, s.sparse, part.rows)
		}
	}
	parallel.For(len(s.columns), threads, func(c int) {
		for row, v := range s.columns[c] {
			side := zeroOrOne(held[row])
			parts[side].columns[c][places[side][row]] = v
		}
		if last && c >= s.sparse {
			s.shrink(c, 0)
		}
		for _, each := range []*Spool{s, parts[0], parts[1]} {
			each.Rest()
		}
	})
	if last {
		s.Close()
	}
	return parts, nil
}
