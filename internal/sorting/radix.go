package sorting

import (
	"math"
	"slices"
)

// FloatKey maps floats to integers of the same order. Both zeros get one key.
func FloatKey(v float32) uint32 {
	const sign = 1 << 31
	if v == 0 {
		return sign
	}
	// Flip all bits of a negative number, and only the sign bit of a positive one.
	bits := math.Float32bits(v)
	return bits ^ (uint32(int32(bits)>>31) | sign)
}

// FloatOfKey undoes FloatKey.
func FloatOfKey(key uint32) float32 {
	return math.Float32frombits(key ^ (uint32(int32(^key)>>31) | 1<<31))
}

// Radix sorts items stably by their upper 32 bits. It uses spare, which must be as
// long, and returns whichever of the two holds the result.
func Radix(items, spare []uint64) []uint64 {
	// Each pass sorts by one digit of 11 bits, the lowest first.
	const passes, width = 3, 11
	const mask = 1<<width - 1
	var counts [passes][1 << width]int
	for _, item := range items {
		counts[0][item>>32&mask]++
		counts[1][item>>(32+width)&mask]++
		counts[2][item>>(32+2*width)&mask]++
	}
	for pass := range passes {
		// Turn the counts into the position at which the next item with each digit goes.
		next := &counts[pass]
		total := 0
		for digit, n := range next {
			next[digit] = total
			total += n
		}
		shift := uint(32+pass*width) & 63 // The mask spares the loop a check of the shift's range.
		for _, item := range items {
			digit := item >> shift & mask
			spare[next[digit]] = item
			next[digit]++
		}
		items, spare = spare, items
	}
	return items
}

// Descending orders n values, which lie stride apart, from the highest to the lowest. Equal ones keep their order.
// The lower 32 bits of each item that it returns are the number of a value. room must hold 2n items.
func Descending(values []float32, n, stride int, room []uint64) []uint64 {
	const fewestForRadix = 512
	items := room[:n]
	for i := range items {
		items[i] = uint64(^FloatKey(values[i*stride]))<<32 | uint64(i)
	}
	if n < fewestForRadix {
		slices.Sort(items)
		return items
	}
	return Radix(items, room[n:2*n])
}
