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

// Of returns the number of one row. It is the upper half of SplitMix64.
func Of(row int64) uint32 {
	z := (uint64(row) + 1) * 0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return uint32((z ^ z>>31) >> 32)
}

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
