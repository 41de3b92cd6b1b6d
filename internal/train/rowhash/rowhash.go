// Package rowhash gives each row of a data set a random number that depends only on
// the row's place in the whole set. What is built on it cannot depend on the split.
//
// Models and the fingerprints in stored checkpoints depend on these numbers: do not change them.
package rowhash

import "math"

// Hashes holds the numbers of some consecutive rows.
type Hashes []uint32

// Range returns the numbers of n rows from first on.
func Range(first int64, n int) Hashes {
	hashes := make(Hashes, n)
	for i := range hashes {
		hashes[i] = Of(first + int64(i))
	}
	return hashes
}

// Of returns the number of one row.
func Of(row int64) uint32 { return uint32(Random(0).For(uint64(row)) >> 32) }

// Random is a random number from which any number of others follow, in no order.
// A job's seed gives one for each round, that gives one for each tree, and that one for the hash of each row.
type Random uint64

// For returns the number that follows for a key. It is that output of SplitMix64.
func (r Random) For(key uint64) Random {
	z := uint64(r) + (key+1)*0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return Random(z ^ z>>31)
}

// Fraction returns r as a number that is at least 0, and below 1.
func (r Random) Fraction() float64 { return float64(int64(r>>11)) / (1 << 53) }

// Below returns r as a whole number below n, which must fit in 32 bits.
func (r Random) Below(n int) int { return int(uint64(r>>32) * uint64(n) >> 32) }

// Fingerprint condenses one value for each row. The fingerprint of a whole column
// is the sum of those of its parts. It detects accidents, not forgery.
func (h Hashes) Fingerprint(values []float32) uint64 {
	const sign, infinity = 1 << 31, 0x7f800000
	var sum uint64
	for i, v := range values[:len(h)] {
		bits := math.Float32bits(v)
		if bits&^sign > infinity { // NaNs come in many forms.
			bits = math.MaxUint32
		}
		sum += (uint64(bits) + 1) * (uint64(h[i]) | 1)
	}
	return sum
}
