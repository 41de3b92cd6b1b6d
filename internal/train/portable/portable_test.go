package portable

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestFunctionsAgreeWithPackageMath(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	between := func(low, high float64) func() float64 {
		return func() float64 { return low + (high-low)*random.Float64() }
	}
	ofAnySize := func(low, high float64) func() float64 {
		return func() float64 { return math.Exp(between(low, high)()) }
	}
	logGamma := func(x float64) float64 {
		value, _ := math.Lgamma(x)
		return value
	}
	for name, c := range map[string]struct {
		ours, theirs       func(float64) float64
		draw               func() float64
		relative, absolute float64
	}{
		"Exp":           {Exp, math.Exp, between(-708, 708), 1e-15, 0},
		"Log":           {Log, math.Log, ofAnySize(-700, 700), 1e-15, 0},
		"Log near 1":    {Log, math.Log, between(0.5, 2), 1e-15, 0},
		"Log2":          {Log2, math.Log2, between(2, 1000), 1e-15, 0},
		"Log1p":         {Log1p, math.Log1p, ofAnySize(-60, 60), 1e-15, 0},
		"Tanh":          {Tanh, math.Tanh, between(-25, 25), 1e-10, 0},
		"Tanh near 0":   {Tanh, math.Tanh, ofAnySize(-30, 0), 1e-10, 0},
		"Erf":           {Erf, math.Erf, between(-3, 3), 1e-14, 0},
		"Erf in a tail": {Erf, math.Erf, between(3, 30), 2e-16, 0},
		"CosPi":         {CosPi, func(x float64) float64 { return math.Cos(math.Pi * x) }, between(0, 1), 0, 1e-15},
		"LogGamma":      {LogGamma, logGamma, ofAnySize(-5, 20), 1e-14, 1e-10},
	} {
		for range 20_000 {
			x := c.draw()
			if got, want := c.ours(x), c.theirs(x); !(math.Abs(got-want) <= c.relative*math.Abs(want)+c.absolute) {
				t.Errorf("%s of %v is %v, want %v", name, x, got, want)
				break
			}
		}
	}
}

func TestExpEachIsRightToTheLastBitButOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 100_000 {
		x := 220*random.Float32() - 120
		got := []float32{x}
		ExpEach(got, 1)
		want := float32(math.Exp(float64(x)))
		if distance := int(math.Float32bits(got[0])) - int(math.Float32bits(want)); distance < -1 || distance > 1 {
			t.Fatalf("the exponential of %v is %v, want %v", x, got[0], want)
		}
	}
}

func TestTheEndsOfTheRanges(t *testing.T) {
	infinity, nan := math.Inf(1), math.NaN()
	each := []float32{float32(-infinity), 0, 1000, float32(nan)}
	ExpEach(each, 1)
	for i, c := range [][2]float64{
		{Exp(-infinity), 0}, {Exp(0), 1}, {Exp(1000), infinity}, {Exp(nan), nan},
		{float64(each[0]), 0}, {float64(each[1]), 1}, {float64(each[2]), infinity}, {float64(each[3]), nan},
		{Log(0), -infinity}, {Log(1), 0}, {Log(-1), nan}, {Log(infinity), infinity}, {Log(nan), nan},
		{math.Round(Log2(math.SmallestNonzeroFloat64)), -1074}, {Log1p(-1), -infinity}, {Log1p(infinity), infinity},
		{Erf(0), 0}, {Erf(infinity), 1}, {Erf(-infinity), -1}, {Tanh(-infinity), -1}, {LogGamma(0), nan},
	} {
		if c[0] != c[1] && (!math.IsNaN(c[0]) || !math.IsNaN(c[1])) {
			t.Errorf("case %d: got %v, want %v", i, c[0], c[1])
		}
	}
}
