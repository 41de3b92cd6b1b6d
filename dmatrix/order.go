package dmatrix

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/sorting"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

const (
	// minRowsToOrder is where ordering starts to pay. Fewer rows stay in the CPU's cache in any order.
	minRowsToOrder = 1 << 17
	// sampledRows is how many rows are looked at to choose the sort key.
	sampledRows = 1 << 16
	// quantileBits is the most bits that one feature gives to the sort key. They number its 16 quantiles.
	quantileBits = 4
)

// Order moves rows together that trees will tend to keep together. The library
// then reads fewer cache lines for a node, and mispredicts fewer branches. Call it
// after Bin. The new order follows from the table alone. Queries keep their rows.
//
// The sort key takes one bit at a time from the quantiles of the feature that says
// most about the label. Each further bit of a feature is taken to say a quarter as much.
func (t Table) Order(threads int) {
	s := t.Spool
	labels := slices.Concat(t.Fields[cgo.Label], t.Fields[cgo.LabelLower])
	if s.rows < minRowsToOrder || s.sparse > 0 || len(t.Groups) > 0 || len(labels) == 0 {
		return
	}
	order := s.sortRows(t.chooseSortKey(s.columns[labels[0]], threads))
	permute(t.Hashes, order)
	parallel.For(len(s.columns), threads, func(c int) {
		permute(s.columns[c], order)
		if b := s.bins[c]; b != nil {
			permute(b.narrow, order)
			permute(b.wide, order)
		}
		s.Rest()
	})
}

// chooseSortKey returns each feature's part of the sort key, which is the upper half of a uint64.
func (t Table) chooseSortKey(labels []float32, threads int) []keyPart {
	s := t.Spool
	parts := make([]keyPart, len(t.Features))
	sample := rowhash.Range(0, sampledRows)
	parallel.For(len(parts), threads, func(f int) {
		if b := s.bins[f]; b != nil {
			parts[f] = newKeyPart(b, labels, sample, t.Features[f].Categorical)
			s.Rest()
		}
	})
	// The key gets as many bits as it takes to number the rows.
	for bit := range min(bits.Len(uint(s.rows)), 32) {
		best := &parts[0]
		for f := range parts {
			if parts[f].gain > best.gain {
				best = &parts[f]
			}
		}
		best.addBit(63 - bit)
	}
	return parts
}

// sortRows returns an item for each row, in the order of their keys. An item's lower 32 bits are its row.
func (s *Spool) sortRows(parts []keyPart) []uint64 {
	items := make([]uint64, 2*s.rows) // The second half is the sort's spare room.
	for row := range s.rows {
		items[row] = uint64(row)
	}
	for f, part := range parts {
		if part.bitsUsed > 0 {
			addKeys(items, s.bins[f].narrow, part.keys)
			addKeys(items, s.bins[f].wide, part.keys)
		}
	}
	return sorting.Radix(items[:s.rows], items[s.rows:])
}

// keyPart is one feature's part of the sort key.
type keyPart struct {
	// gain is how much of the label's variance the feature's next bit explains.
	gain float64
	// quantiles has the quantile that each bin lies in.
	quantiles []uint8
	// keys has, for each bin, the first bitsUsed bits of its quantile, each at its position in the sort key.
	keys     []uint64
	bitsUsed int
}

// labelSum counts some rows, and adds up their labels.
type labelSum struct{ rows, sum float64 }

func (a labelSum) plus(b labelSum) labelSum { return labelSum{a.rows + b.rows, a.sum + b.sum} }
func (a labelSum) mean() float64            { return a.sum / max(a.rows, 1) }

// newKeyPart finds a feature's quantiles, and how well they explain the labels, from one row for each hash in sample.
func newKeyPart(b *bins, labels []float32, sample rowhash.Hashes, categorical bool) keyPart {
	byBin := make([]labelSum, len(b.lowerEnds)+1) // The last is for missing values.
	var all labelSum
	step := len(labels) / len(sample)
	for i, hash := range sample {
		// Take a random row of each stretch. Rows at equal steps could all be of one kind.
		row := i*step + int(hash)%step
		one := labelSum{1, float64(labels[row])}
		bin := b.at(row)
		byBin[bin] = byBin[bin].plus(one)
		all = all.plus(one)
	}

	ascending := make([]int, len(byBin))
	for bin := range ascending {
		ascending[bin] = bin
	}
	if categorical { // Categories go by their mean label, as they do when the library splits them.
		slices.SortStableFunc(ascending, func(a, b int) int { return cmp.Compare(byBin[a].mean(), byBin[b].mean()) })
	}

	part := keyPart{quantiles: make([]uint8, len(byBin)), keys: make([]uint64, len(byBin))}
	var byQuantile [1 << quantileBits]labelSum
	var rowsBefore float64
	for _, bin := range ascending {
		middle := (rowsBefore + byBin[bin].rows/2) / all.rows
		quantile := min(int(middle*float64(len(byQuantile))), len(byQuantile)-1)
		part.quantiles[bin] = uint8(quantile)
		byQuantile[quantile] = byQuantile[quantile].plus(byBin[bin])
		rowsBefore += byBin[bin].rows
	}
	for _, q := range byQuantile {
		part.gain += q.rows * (q.mean() - all.mean()) * (q.mean() - all.mean())
	}
	return part
}

// addBit puts the next bit of the feature's quantiles, from the highest down, at a position in the key.
func (p *keyPart) addBit(position int) {
	if p.gain == 0 {
		return
	}
	p.bitsUsed++
	for bin, quantile := range p.quantiles {
		p.keys[bin] |= uint64(quantile>>(quantileBits-p.bitsUsed)&1) << position
	}
	p.gain /= 4
	if p.bitsUsed == quantileBits {
		p.gain = 0
	}
}

// addKeys sets, in each row's item, the bits that the row's bin has in keys.
func addKeys[T binCode](items []uint64, codes []T, keys []uint64) {
	for row, c := range codes {
		items[row] |= keys[c]
	}
}

// permute puts values into the order that sortRows returned.
func permute[T float32 | uint32 | binCode](values []T, order []uint64) {
	old := slices.Clone(values)
	for i := range values {
		values[i] = old[uint32(order[i])]
	}
}
