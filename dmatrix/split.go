package dmatrix

import (
	"errors"
	"slices"

	"github.com/xgbrun/xgbrun/internal/resources/parallel"
)

// Split copies the rows into two new spools: first those that are not held out, then those that are.
// If last is set it closes s, a column at a time, so that the rows are never there twice.
func (s *Spool) Split(held []bool, last bool, options SpoolOptions, threads int) (parts [2]*Spool, err error) {
	return s.SplitExcept(held, nil, last, options, threads)
}

// SplitExcept is Split, but copies the rows that are left out to neither spool. leftOut may be nil.
func (s *Spool) SplitExcept(held, leftOut []bool, last bool, options SpoolOptions, threads int) (parts [2]*Spool, err error) {
	// For each side, places has where each row of s goes in that part, or nowhere.
	var places [2][]uint32
	var counts [2]int
	for side := range places {
		places[side] = slices.Repeat([]uint32{nowhere}, len(held))
	}
	for row, isHeld := range held {
		if leftOut == nil || !leftOut[row] {
			side := zeroOrOne(isHeld)
			places[side][row] = uint32(counts[side])
			counts[side]++
		}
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
			if place := places[side][row]; place != nowhere {
				parts[side].columns[c][place] = v
			}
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
