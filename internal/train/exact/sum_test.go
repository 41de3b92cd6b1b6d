package exact_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/train/exact"
	"github.com/xgbrun/xgbrun/internal/train/exact/exacttest"
)

func sumOf(terms ...float32) float64 {
	var s exact.Sum
	for _, term := range terms {
		s.Add(term)
	}
	return s.Value()
}

func TestASumIsTheTrueOneOnAnyWorkersAndThreads(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 50 {
		terms := make([]float32, 1+random.IntN(2000))
		truth := new(big.Float).SetPrec(400)
		lowest, spread := random.Uint32N(255), random.Uint32N(255)
		for i := range terms {
			exponent := min(lowest+random.Uint32N(spread+1), 254)
			terms[i] = math.Float32frombits(random.Uint32()&^(0xff<<23) | exponent<<23)
			truth.Add(truth, big.NewFloat(float64(terms[i])))
		}
		want, _ := truth.Float64()
		workers, threads := 1+random.IntN(5), 1+random.IntN(3)
		exacttest.Run(workers, func(place int, peers exact.Peers) {
			own := terms[place*len(terms)/workers : (place+1)*len(terms)/workers]
			sums := exact.Collect(parallel.Goroutines(threads), len(own), 1, func(from, to int, sums []exact.Sum) {
				for _, term := range own[from:to] {
					sums[0].Add(term)
				}
			})
			if got := exact.Totals(peers, sums)[0]; got != want {
				t.Errorf("%d workers found %v, want %v", workers, got, want)
			}
		})
	}
}

func TestSmallTermsSurviveBesideLargeOnes(t *testing.T) {
	if got := sumOf(math.MaxFloat32, math.SmallestNonzeroFloat32, -math.MaxFloat32); got != math.SmallestNonzeroFloat32 {
		t.Errorf("got %v", got)
	}
}

func TestADigitDoesNotOverflow(t *testing.T) {
	const terms = 1 << 25
	widest := math.Float32frombits(16<<23 | (1<<23 - 1)) // It adds almost 2^39 to its digit.
	var s exact.Sum
	for range terms {
		s.Add(widest)
	}
	if got, want := s.Value(), terms*float64(widest); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTermsThatAreNotFiniteAddAsFloatsDo(t *testing.T) {
	infinity, nan := float32(math.Inf(1)), float32(math.NaN())
	if !math.IsInf(sumOf(1, infinity), 1) || !math.IsInf(sumOf(-infinity, 1), -1) {
		t.Error("an infinity was lost")
	}
	if !math.IsNaN(sumOf(infinity, -infinity)) || !math.IsNaN(sumOf(nan, 1)) {
		t.Error("want NaN")
	}
}
