// Package exact adds up numbers without rounding, so that a total does not depend on
// the order of its terms, or on how they are divided among threads and workers.
package exact

import (
	"math"
	"math/big"
)

const (
	// A Sum counts in units of the smallest float32, which is 2^unitExponent.
	unitExponent = -149
	digitBits    = 16
	// Any float32 fits in 18 digits. Two more, of which the last is unbounded, take the carries.
	digits = 20
	// carryAt is the size from which a digit is carried over. It leaves room to add two such digits.
	carryAt = 1 << 61
)

// The places in a Sum, after its digits, that count the terms which are not finite.
const (
	nans = digits + iota
	positiveInfinities
	negativeInfinities
	sumLength
)

// Sum is a total of float32 terms, as one long fixed-point number. The zero value is 0.
type Sum [sumLength]int64

// Add adds a term.
func (s *Sum) Add(term float32) {
	bits := math.Float32bits(term)
	exponent, mantissa := bits>>23&0xff, int64(bits&(1<<23-1))
	switch exponent {
	case 0xff:
		s.addNotFinite(term)
		return
	case 0: // Zero and the subnormal numbers have no leading 1.
	default:
		mantissa |= 1 << 23
		exponent--
	}
	sign := 1 - 2*int64(bits>>31)
	digit := &s[exponent/digitBits]
	*digit += sign * mantissa << (exponent % digitBits)
	if *digit > carryAt || *digit < -carryAt {
		s.carry()
	}
}

func (s *Sum) addNotFinite(term float32) {
	switch {
	case term > 0:
		s[positiveInfinities]++
	case term < 0:
		s[negativeInfinities]++
	default:
		s[nans]++
	}
}

// carry brings every digit but the last into its range.
func (s *Sum) carry() {
	for i := range digits - 1 {
		s[i+1] += s[i] >> digitBits
		s[i] &= 1<<digitBits - 1
	}
}

// Merge adds the terms of another sum.
func (s *Sum) Merge(other *Sum) {
	for i := range s {
		s[i] += other[i]
	}
	s.carry()
}

// Value returns the float64 that is nearest to the total.
func (s *Sum) Value() float64 {
	switch {
	case s[nans] > 0, s[positiveInfinities] > 0 && s[negativeInfinities] > 0:
		return math.NaN()
	case s[positiveInfinities] > 0:
		return math.Inf(1)
	case s[negativeInfinities] > 0:
		return math.Inf(-1)
	}
	var units, digit big.Int
	for i := digits - 1; i >= 0; i-- {
		units.Lsh(&units, digitBits)
		units.Add(&units, digit.SetInt64(s[i]))
	}
	value, _ := units.Float64()
	return math.Ldexp(value, unitExponent)
}
