package rowhash

import (
	"math"
	"slices"
	"testing"
)

func TestRollIsSplitMix64(t *testing.T) {
	// The upper halves of that generator's first outputs for the seed 0.
	if got, want := Range(0, 3), (Hashes{0xe220a839, 0x6e789e6a, 0x06c45d18}); !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

func TestFingerprintsAddUpOverAnySplit(t *testing.T) {
	values := []float32{1, 0, float32(math.NaN()), -2.5, 7}
	whole := Range(0, 5).Fingerprint(values)
	for at := range 6 {
		if sum := Range(0, at).Fingerprint(values[:at]) + Range(int64(at), 5-at).Fingerprint(values[at:]); sum != whole {
			t.Errorf("split at %d gives %x, want %x", at, sum, whole)
		}
	}
}

func TestFingerprintsTellColumnsApartButNotNaNs(t *testing.T) {
	nan, otherNaN := math.Float32frombits(0x7fc00000), math.Float32frombits(0xffc00001)
	seen := map[uint64]bool{}
	for _, values := range [][]float32{{1, 2}, {2, 1}, {1, 2, 0}, {1, nan}, {1, 0}, {1, float32(math.Inf(1))}} {
		sum := Range(0, len(values)).Fingerprint(values)
		if seen[sum] {
			t.Errorf("%v has the fingerprint of another column", values)
		}
		seen[sum] = true
	}
	if !seen[Range(0, 2).Fingerprint([]float32{1, otherNaN})] {
		t.Error("the form of a NaN shows")
	}
}
