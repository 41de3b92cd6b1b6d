package sorting

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestKeysKeepOrderAndValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	values := []float32{0, math.SmallestNonzeroFloat32, 1, math.MaxFloat32, float32(math.Inf(1))}
	for range 200 {
		values = append(values, math.Float32frombits(random.Uint32N(0x7f800000)))
	}
	for _, v := range values {
		values = append(values, -v)
	}
	for _, a := range values {
		if FloatOfKey(FloatKey(a)) != a {
			t.Fatalf("%v came back as %v", a, FloatOfKey(FloatKey(a)))
		}
		for _, b := range values {
			if cmp.Compare(FloatKey(a), FloatKey(b)) != cmp.Compare(a, b) {
				t.Fatalf("%v and %v have the keys %x and %x", a, b, FloatKey(a), FloatKey(b))
			}
		}
	}
}

func TestSortIsStable(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, n := range []int{0, 1, 2, 5000} {
		for _, keyBits := range []uint64{0, 0x80200401, 0xffffffff} {
			items := make([]uint64, n)
			for i := range items {
				items[i] = random.Uint64() & (keyBits<<32 | 0xffffffff)
			}
			want := slices.SortedStableFunc(slices.Values(items), func(a, b uint64) int { return cmp.Compare(a>>32, b>>32) })
			if !slices.Equal(Radix(items, make([]uint64, n)), want) {
				t.Errorf("%d items with the key bits %x are out of order", n, keyBits)
			}
		}
	}
}
