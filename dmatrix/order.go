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
	// Fewer rows stay in the CPU's cache in any order.
	fewestToOrder = 1 << 17
	pilotRows     = 1 << 16
	// A feature is known by the quantile of each bin, to this many bits.
	rankBits = 4
)

// Order moves rows together that trees will tend to keep together. The library
// then reads fewer cache lines for a node, and mispredicts fewer branches. Call it
// after Bin. The new order follows from the table alone. Queries keep their rows.
//
// The sort key takes one bit at a time from the quantiles of the feature that says
// most about the label. Each further bit of a feature is taken to say a quarter as much.
func (t Table) Order(threads int) {
	s, labels := t.Spool, slices.Concat(t.Fields[cgo.Label], t.Fields[cgo.LabelLower])
	if s.rows < fewestToOrder || s.sparse > 0 || len(t.Groups) > 0 || len(labels) == 0 {
		return
	}
	pilots, sample := make([]pilot, len(t.Features)), rowhash.Range(0, pilotRows)
	parallel.For(len(pilots), threads, func(f int) {
		if b := s.bins[f]; b != nil {
			pilots[f] = newPilot(b, s.columns[labels[0]], sample, t.Features[f].Categorical)
			s.Rest()
		}
	})
	for bit := range min(bits.Len(uint(s.rows)), 32) {
		best := &pilots[0]
		for f := range pilots {
			if pilots[f].worth > best.worth {
				best = &pilots[f]
			}
		}
		best.give(63 - bit)
	}

	items := make([]uint64, 2*s.rows)
	for row := range s.rows {
		items[row] = uint64(row)
	}
	for f, p := range pilots {
		if p.given > 0 {
			addKeys(items, s.bins[f].narrow, p.keys)
			addKeys(items, s.bins[f].wide, p.keys)
		}
	}
	order := sorting.Radix(items[:s.rows], items[s.rows:])
	parallel.For(len(s.columns), threads, func(c int) {
		if permute(s.columns[c], order); s.bins[c] != nil {
			permute(s.bins[c].narrow, order)
			permute(s.bins[c].wide, order)
		}
		s.Rest()
	})
}

// pilot is what a sample of rows shows of one feature.
type pilot struct {
	// worth is the label's variance that the feature's next bit explains.
	worth float64
	// ranks has the quantile of each bin, and keys its part of the sort key, of which given bits are set.
	ranks []uint8
	keys  []uint64
	given int
}

type tally struct{ rows, sum float64 }

func (t tally) plus(u tally) tally { return tally{t.rows + u.rows, t.sum + u.sum} }
func (t tally) mean() float64      { return t.sum / max(t.rows, 1) }

func newPilot(b *bins, labels []float32, sample rowhash.Hashes, categorical bool) pilot {
	tallies, sequence := make([]tally, len(b.values)+1), make([]int, len(b.values)+1)
	var all, before tally
	step := len(labels) / len(sample)
	for i, die := range sample {
		row := i*step + int(die)%step // At equal steps, it could keep meeting the same kind of row.
		one, bin := tally{1, float64(labels[row])}, b.at(row)
		tallies[bin], all = tallies[bin].plus(one), all.plus(one)
	}
	for bin := range sequence {
		sequence[bin] = bin
	}
	if categorical { // The library splits them in this order too.
		slices.SortStableFunc(sequence, func(a, b int) int { return cmp.Compare(tallies[a].mean(), tallies[b].mean()) })
	}
	p := pilot{ranks: make([]uint8, len(tallies)), keys: make([]uint64, len(tallies))}
	var quantiles [1 << rankBits]tally
	for _, bin := range sequence {
		rank := min(int((before.rows+tallies[bin].rows/2)/all.rows*float64(len(quantiles))), len(quantiles)-1)
		p.ranks[bin], quantiles[rank], before = uint8(rank), quantiles[rank].plus(tallies[bin]), before.plus(tallies[bin])
	}
	for _, q := range quantiles {
		p.worth += q.rows * (q.mean() - all.mean()) * (q.mean() - all.mean())
	}
	return p
}

// give puts the next bit of the feature's quantiles at a place in the key.
func (p *pilot) give(place int) {
	if p.worth == 0 {
		return
	}
	p.given++
	for bin, rank := range p.ranks {
		p.keys[bin] |= uint64(rank>>(rankBits-p.given)&1) << place
	}
	if p.worth /= 4; p.given == rankBits {
		p.worth = 0
	}
}

func addKeys[T code](items []uint64, codes []T, keys []uint64) {
	for row, c := range codes {
		items[row] |= keys[c]
	}
}

// permute takes the row for each place from the lower half of order.
func permute[T float32 | code](values []T, order []uint64) {
	old := slices.Clone(values)
	for i := range values {
		values[i] = old[uint32(order[i])]
	}
}
