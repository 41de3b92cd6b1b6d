// Package gradient prepares the gradients of a round for libxgboost, so that its trees do not
// depend on how the rows are divided or ordered. It samples rows, and rounds.
package gradient

import (
	"math"
	"sync"

	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/train/exact"
)

// Pairs is the first and second derivatives of one worker's rows, row after row.
type Pairs struct {
	Grad, Hess []float32
	Outputs    int
	// Peers holds the other rows. Team works on these.
	Peers exact.Peers
	Team  parallel.Team
}

func (p Pairs) rows() int { return len(p.Grad) / p.Outputs }

// exponents is the number of values that the exponent of a float32 can have. The last is for infinity and NaN.
const exponents = 256

// Round makes every sum of an output's derivatives exact in a float64, which is how the library adds them up.
// It is a collective.
//
// Each derivative becomes a multiple of one unit: a power of two that is at most 2^-49 of the total
// size of those of all rows. No sum can then reach 2^53 units. Of a million derivatives, only those
// below about a fiftieth of the mean lose any bits. Values that are not finite stay as they are.
func (p Pairs) Round() {
	// Each output has two columns: its first derivatives, and its second. counts has the exponents of each column.
	columns := 2 * p.Outputs
	counts := make([]int64, columns*exponents)
	var mu sync.Mutex
	p.Team.Spans(p.rows(), func(from, to int) {
		for c := range columns {
			part := countExponents(p.column(c, from, to), p.Outputs)
			mu.Lock()
			for exponent, n := range part {
				counts[c*exponents+exponent] += int64(n)
			}
			mu.Unlock()
		}
	})
	p.Peers.Sum(counts)

	rounders := make([]float64, columns)
	for c := range rounders {
		rounders[c] = rounderFor(counts[c*exponents:][:exponents])
	}
	p.Team.Spans(p.rows(), func(from, to int) {
		for c, rounder := range rounders {
			round(p.column(c, from, to), p.Outputs, rounder)
		}
	})
}

// column returns the values from a column's first in some rows on. Those of the column lie p.Outputs apart.
func (p Pairs) column(c, from, to int) []float32 {
	values := p.Grad
	if c%2 == 1 {
		values = p.Hess
	}
	return values[from*p.Outputs+c/2 : to*p.Outputs]
}

func countExponents(values []float32, stride int) (counts [exponents]uint32) {
	// Neighbours often have one exponent. In a single table, each count would wait for the one before.
	var tables [4][exponents]uint32
	at := func(i int) uint8 { return uint8(math.Float32bits(values[i]) >> 23) }
	i := 0
	for ; i+3*stride < len(values); i += 4 * stride {
		tables[0][at(i)]++
		tables[1][at(i+stride)]++
		tables[2][at(i+2*stride)]++
		tables[3][at(i+3*stride)]++
	}
	for ; i < len(values); i += stride {
		tables[0][at(i)]++
	}
	for exponent := range counts {
		counts[exponent] = tables[0][exponent] + tables[1][exponent] + tables[2][exponent] + tables[3][exponent]
	}
	return counts
}

func round(values []float32, stride int, rounder float64) {
	for i := 0; uint(i) < uint(len(values)); i += stride { // An unsigned test spares the check of the index.
		values[i] = float32(float64(values[i]) + rounder - rounder)
	}
}

// rounderFor returns a number whose last bit is the unit for values with these exponents. Adding it to
// a value and subtracting it again rounds that to the unit.
func rounderFor(counts []int64) float64 {
	var bound float64 // It is above the total size of the values, by a factor of at most 2.
	for exponent, n := range counts[:exponents-1] {
		if n > 0 {
			bound += math.Ldexp(float64(n), exponent-126)
		}
	}
	_, power := math.Frexp(bound)
	return math.Ldexp(3, power)
}
