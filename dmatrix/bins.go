package dmatrix

import (
	"math"
	"math/bits"
	"slices"

	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/sorting"
)

// binCode is the number of a bin.
type binCode interface{ uint8 | uint16 }

// bins is a column that holds only the bin of each value.
type bins struct {
	// Only one of these is set: narrow if all codes fit in a byte.
	narrow []uint8
	wide   []uint16
	// lowerEnds has the lowest value of each bin. The code after the last bin's means missing.
	lowerEnds []float32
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
		if t.Features[f].Categorical {
			s.binColumn(f, categoryCodes(t.Features[f].Categories.Len()), nil)
		} else {
			s.binColumn(f, edges[f], newBinFinder(edges[f], s.rows))
		}
	})
}

// categoryCodes returns 0, 1, 2 and so on: each category has a bin of its own.
func categoryCodes(n int) []float32 {
	codes := make([]float32, n)
	for i := range codes {
		codes[i] = float32(i)
	}
	return codes
}

// binColumn replaces a column by its bins, unless they are too many for 16 bits. finder is nil for categories.
func (s *Spool) binColumn(column int, lowerEnds []float32, finder *binFinder) {
	values := s.columns[column]
	count := len(lowerEnds)
	if s.rows == 0 || count > math.MaxUint16 {
		return
	}
	b := &bins{lowerEnds: lowerEnds}
	// 256 bins fit in a byte only if no code is needed for missing values.
	if count < 256 || (count == 256 && !slices.ContainsFunc(values, isMissing)) {
		b.narrow = view[uint8](s, column)
		toBins(b.narrow, values, finder, count)
	} else {
		b.wide = view[uint16](s, column)
		toBins(b.wide, values, finder, count)
	}
	s.columns[column] = nil
	s.bins[column] = b
	s.shrink(column, len(b.narrow)+2*len(b.wide))
	s.Rest()
}

// binFinder finds the bin of a value without a branch, which the CPU would mispredict half of the time.
// It looks up the upper bits of the value's sorting.FloatKey in a table, and searches the few bins from there on.
type binFinder struct {
	// keys has the keys of the edges, and then padding that is above every value.
	keys []int
	// first gives, for each key>>shift, the bin at which the search starts.
	first []uint16
	shift int
	// window is how many bins the search covers: a power of two, and more than the edges under any one entry of first.
	window int
}

func newBinFinder(edges []float32, rows int) *binFinder {
	tableBits := min(bits.Len(uint(rows)), 16) // A table much longer than the column would not pay for itself.
	f := &binFinder{first: make([]uint16, 1<<tableBits), shift: 32 - tableBits, window: 1}
	for _, edge := range edges {
		f.keys = append(f.keys, int(sorting.FloatKey(edge)))
	}
	bin := 0
	for entry := range f.first {
		f.first[entry] = uint16(bin)
		for bin+1 < len(edges) && f.keys[bin+1]>>f.shift == entry {
			bin++
			if bin-int(f.first[entry]) == f.window {
				f.window *= 2
			}
		}
	}
	f.keys = append(f.keys, slices.Repeat([]int{math.MaxInt}, f.window)...)
	return f
}

func (f *binFinder) find(v float32) int {
	key := int(sorting.FloatKey(v))
	bin := int(f.first[key>>(f.shift&63)])
	for step := f.window >> 1; step > 0; step >>= 1 {
		// This adds step if key >= keys[bin+step]: the shift spreads the sign of the difference over all bits.
		bin += step & ^((key - f.keys[bin+step]) >> 63)
	}
	return bin
}

// toBins writes the bin of each value to dst, which may start at the same address: it is narrower, so it
// overwrites only values that have been read. Without a finder, the values are categories, and so their own bins.
func toBins[T binCode](dst []T, values []float32, finder *binFinder, missingCode int) {
	for i, v := range values {
		switch {
		case isMissing(v):
			dst[i] = T(missingCode)
		case finder == nil:
			dst[i] = T(v)
		default:
			dst[i] = T(finder.find(v))
		}
	}
}

// at returns the bin of a row.
func (b *bins) at(row int) int {
	if b.narrow != nil {
		return int(b.narrow[row])
	}
	return int(b.wide[row])
}

// read returns n values of a column, from a row on, with ifMissing in place of missing ones. For a binned column they
// are the lower ends of the bins. The result points into the spool or into buffer, which is allocated when needed.
func (s *Spool) read(buffer *[]float32, column, from, n int, ifMissing float32) []float32 {
	b := s.bins[column]
	if b == nil && isMissing(ifMissing) {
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
			out[i] = v
			if isMissing(v) {
				out[i] = ifMissing
			}
		}
	case b.narrow != nil:
		fromBins(out, b.narrow[from:], append(slices.Clip(b.lowerEnds), ifMissing))
	default:
		fromBins(out, b.wide[from:], append(slices.Clip(b.lowerEnds), ifMissing))
	}
	return out
}

// fromBins fills dst with the value that each code stands for.
func fromBins[T binCode](dst []float32, codes []T, values []float32) {
	for i, c := range codes[:len(dst)] {
		dst[i] = values[c]
	}
}
