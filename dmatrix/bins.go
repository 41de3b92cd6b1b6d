package dmatrix

import (
	"math"
	"math/bits"
	"slices"

	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/sorting"
)

// code is the number of a bin.
type code interface{ uint8 | uint16 }

// bins is a column that holds only the bin of each value, in narrow or in wide.
type bins struct {
	narrow []uint8
	wide   []uint16
	// values has the lower end of each bin. The code after the last bin's means missing.
	values []float32
}

// Bin replaces the values of each feature by their bins, which frees up to three
// quarters of the spool. edges is as for Reference, and must cover all values.
// The table is then good only for Quantile, with that reference.
func (t Table) Bin(edges [][]float32, threads int) {
	s := t.Spool
	if s.sparse > 0 {
		return
	}
	parallel.For(len(t.Features), threads, func(f int) {
		b, column, search := &bins{values: edges[f]}, s.columns[f], newFinder(edges[f], s.rows)
		if feature := t.Features[f]; feature.Categorical {
			b.values, search = make([]float32, feature.Categories.Len()), nil
			for i := range b.values {
				b.values[i] = float32(i)
			}
		}
		switch n := len(b.values); {
		case s.rows == 0 || n > math.MaxUint16:
			return
		case n <= math.MaxUint8 || (n == math.MaxUint8+1 && !slices.ContainsFunc(column, isMissing)):
			b.narrow = view[uint8](s, f)
			toBins(b.narrow, column, search, n)
		default:
			b.wide = view[uint16](s, f)
			toBins(b.wide, column, search, n)
		}
		s.columns[f], s.bins[f] = nil, b
		s.shrink(f, len(b.narrow)+2*len(b.wide))
		s.Rest()
	})
}

// finder finds the bins of values without a branch, which the CPU would mispredict
// half of the time. A table of the keys' upper bits leaves only a few bins to search.
type finder struct {
	// keys has those of the edges, and then some that no value reaches.
	keys  []int
	first []uint16
	shift int
	// reach is a power of two above the most edges under one entry of first.
	reach int
}

func newFinder(edges []float32, rows int) *finder {
	width := min(bits.Len(uint(rows)), 16)
	f := &finder{first: make([]uint16, 1<<width), shift: 32 - width, reach: 1}
	for _, edge := range edges {
		f.keys = append(f.keys, int(sorting.FloatKey(edge)))
	}
	bin := 0
	for entry := range f.first {
		f.first[entry] = uint16(bin)
		for bin+1 < len(edges) && f.keys[bin+1]>>f.shift == entry {
			if bin++; bin-int(f.first[entry]) == f.reach {
				f.reach *= 2
			}
		}
	}
	f.keys = append(f.keys, slices.Repeat([]int{math.MaxInt}, f.reach)...)
	return f
}

func (f *finder) find(v float32) int {
	key := int(sorting.FloatKey(v))
	bin := int(f.first[key>>(f.shift&63)])
	for step := f.reach >> 1; step > 0; step >>= 1 {
		bin += step & ^((key - f.keys[bin+step]) >> 63)
	}
	return bin
}

// toBins works in place: dst starts where values does, and stays behind it.
// Without a finder, the values are categories, and so their own bins.
func toBins[T code](dst []T, values []float32, search *finder, none int) {
	for i, v := range values {
		switch {
		case isMissing(v):
			dst[i] = T(none)
		case search == nil:
			dst[i] = T(v)
		default:
			dst[i] = T(search.find(v))
		}
	}
}

func (b *bins) at(row int) int {
	if b.narrow != nil {
		return int(b.narrow[row])
	}
	return int(b.wide[row])
}

// read returns n values of a column from a row on, with blank in place of missing ones. They may be in buffer, which it makes.
func (s *Spool) read(buffer *[]float32, column, from, n int, blank float32) []float32 {
	b := s.bins[column]
	if b == nil && isMissing(blank) {
		return s.columns[column][from:][:n]
	}
	if len(*buffer) < n {
		// The allocator aligns large buffers to pages, where all columns would fight over the same cache sets.
		skew := column % 64 * 16
		*buffer = make([]float32, skew+n)[skew:]
	}
	out := (*buffer)[:n]
	switch {
	case b == nil:
		for i, v := range s.columns[column][from:][:n] {
			if out[i] = v; isMissing(v) {
				out[i] = blank
			}
		}
	case b.narrow != nil:
		lookUp(out, b.narrow[from:], append(slices.Clip(b.values), blank))
	default:
		lookUp(out, b.wide[from:], append(slices.Clip(b.values), blank))
	}
	return out
}

func lookUp[T code](dst []float32, codes []T, values []float32) {
	for i, c := range codes[:len(dst)] {
		dst[i] = values[c]
	}
}
