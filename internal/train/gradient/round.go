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
	// Peers holds the other rows. Threads is how many goroutines may work on these.
	Peers   exact.Peers
	Threads int
}

func (p Pairs) rows() int { return len(p.Grad) / p.Outputs }

// exponents is the number of values that the exponent of a float32 can have. The last is for infinity and NaN.
const exponents = 256

// Round makes every sum of an output's derivatives exact in a float64, which is how the library adds them up.
// It is a collective.
//
// Each derivative becomes a multiple of one unit: a power of two that is at most 2^-49 of the total
// size of those of all rows. No sum can then reach 2^53 units. Of a million derivatives, only those
// below a thirtieth of the mean lose any bits. Values that are not finite stay as they are.
func (p Pairs) Round() {
	// For each output, counts has the exponents of the first derivatives, and then those of the second.
	counts := make([]int64, p.Outputs*2*exponents)
	var mu sync.Mutex
	parallel.Spans(p.rows(), p.Threads, func(from, to int) {
		for output := range p.Outputs {
			var part [2 * exponents]int64
			for i := from*p.Outputs + output; i < to*p.Outputs; i += p.Outputs {
				part[exponentOf(p.Grad[i])]++
				part[exponents+exponentOf(p.Hess[i])]++
			}
			mu.Lock()
			for i, n := range part {
				counts[output*len(part)+i] += n
			}
			mu.Unlock()
		}
	})
	p.Peers.Sum(counts)

	rounders := make([]float64, 2*p.Outputs)
	for i := range rounders {
		rounders[i] = rounderFor(counts[i*exponents:][:exponents])
	}
	parallel.Spans(p.rows(), p.Threads, func(from, to int) {
		for output := range p.Outputs {
			forGrad, forHess := rounders[2*output], rounders[2*output+1]
			for i := from*p.Outputs + output; i < to*p.Outputs; i += p.Outputs {
				p.Grad[i] = float32(float64(p.Grad[i]) + forGrad - forGrad)
				p.Hess[i] = float32(float64(p.Hess[i]) + forHess - forHess)
			}
		}
	})
}

func exponentOf(v float32) int { return int(math.Float32bits(v) >> 23 & 0xff) }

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
