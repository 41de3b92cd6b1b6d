// Package portable has mathematical functions that give the same bits on every machine.
//
// Those of package math do not: math.Exp picks its code by the CPU, and for some targets the compiler fuses
// a multiplication with the addition that follows it, which rounds once instead of twice. A conversion such as
// float64(a*b) forbids that. So code that shapes a model uses this package, and converts every product that is added.
// A test checks the compiler's output for both. The results are within about 1e-14 of the true values.
package portable

import "math"

// mulAdd returns a*b+c, with the product rounded.
func mulAdd(a, b, c float64) float64 { return float64(a*b) + c }

// Exp divides each doubling into expSteps steps.
const expStepBits, expSteps = 10, 1 << 10

// stepPowers has 2 to the power of i/expSteps, from the Taylor series of the exponential.
var stepPowers = func() (powers [expSteps]float64) {
	for i := range powers {
		x := float64(i) * (math.Ln2 / expSteps)
		for n := 20.0; n > 0; n-- {
			powers[i] = mulAdd(powers[i], x/n, 1)
		}
	}
	return powers
}()

// rounder rounds a number to a whole one, if it is added and then subtracted.
const rounder = 3 << 51

// Exp returns e to the power of x. It is 0 below -708, and infinite above 708.
func Exp(x float64) float64 {
	if !(math.Abs(x) <= 708) {
		return extremeExp(x)
	}
	// The width of a step, in two parts. The first has so few bits that its multiples are exact.
	const stepHigh = 0x1.62e42fep-1 / expSteps
	const stepLow = math.Ln2/expSteps - stepHigh

	steps := mulAdd(x, expSteps/math.Ln2, rounder) - rounder
	rest := mulAdd(steps, -stepLow, mulAdd(steps, -stepHigh, x))
	square := rest * rest
	series := mulAdd(square, mulAdd(rest, 1.0/6, 0.5), rest)
	power := powerAt(int64(steps))
	return mulAdd(power, series, power)
}

// ExpEach replaces each value x by the exponential of factor times x.
// It is several times as fast as Exp, and exact only to the last bit of a float32.
func ExpEach(values []float32, factor float32) {
	const step = math.Ln2 / expSteps
	for i, x := range values {
		x *= factor
		// This is one comparison for x <= -512, x >= 512 and NaN.
		if math.Float32bits(x)<<1 >= math.Float32bits(512)<<1 {
			values[i] = float32(extremeExp(float64(x)))
			continue
		}
		steps := float64(float64(x) * (1 / step))
		shifted := steps + rounder // Its lower bits are the whole steps.
		rest := steps - (shifted - rounder)
		series := mulAdd(rest, mulAdd(rest, step*step/2, step), 1)
		values[i] = float32(powerAt(int64(math.Float64bits(shifted))) * series)
	}
}

// powerAt returns 2 to the power of steps/expSteps. The whole doublings are added to the bits of the exponent,
// so only the lower 22 bits of steps count.
func powerAt(steps int64) float64 {
	return math.Float64frombits(math.Float64bits(stepPowers[steps&(expSteps-1)]) + uint64(steps>>expStepBits)<<52)
}

func extremeExp(x float64) float64 {
	if x < 0 {
		return 0
	}
	return x * math.Inf(1) // NaN stays NaN.
}

// Log returns the natural logarithm.
func Log(x float64) float64 {
	const smallestNormal = 0x1p-1022
	if !(x >= smallestNormal && x <= math.MaxFloat64) {
		return extremeLog(x)
	}
	// Split x into a power of two and a fraction between √½ and √2.
	bits := math.Float64bits(x)
	exponent := int64(bits-math.Float64bits(math.Sqrt2/2)) >> 52
	fraction := math.Float64frombits(bits - uint64(exponent)<<52)

	// The logarithm of the fraction is twice the series s + s³/3 + s⁵/5 + ... Its two halves are computed side by side.
	s := (fraction - 1) / (fraction + 1)
	s2 := s * s
	s4 := s2 * s2
	even := mulAdd(s4, mulAdd(s4, mulAdd(s4, mulAdd(s4, 2.0/17, 2.0/13), 2.0/9), 2.0/5), 2)
	odd := mulAdd(s4, mulAdd(s4, mulAdd(s4, mulAdd(s4, 2.0/19, 2.0/15), 2.0/11), 2.0/7), 2.0/3)
	return mulAdd(float64(exponent), math.Ln2, float64(s*mulAdd(s2, odd, even)))
}

func extremeLog(x float64) float64 {
	switch {
	case x == 0:
		return math.Inf(-1)
	case x < 0:
		return math.NaN()
	case x < 1:
		return Log(x*0x1p64) - 64*math.Ln2
	}
	return x // It is infinite, or NaN.
}

// Log2 returns the binary logarithm.
func Log2(x float64) float64 { return Log(x) / math.Ln2 }

// Log1p returns the logarithm of 1+x, and stays accurate where x is tiny.
func Log1p(x float64) float64 {
	sum := 1 + x
	if sum == 1 || math.IsInf(x, 1) {
		return x
	}
	return float64(Log(sum) * (x / (sum - 1))) // The factor undoes the rounding of the sum.
}

// Tanh returns the hyperbolic tangent, to within 1e-11 of its value.
func Tanh(x float64) float64 {
	if math.Abs(x) < 1e-5 {
		return x
	}
	e := Exp(-2 * math.Abs(x))
	return math.Copysign((1-e)/(1+e), x)
}

// Erf returns the error function.
func Erf(x float64) float64 {
	const seriesBelow = 2.5
	square := float64(x * x)
	bell := Exp(-square) / math.SqrtPi
	if math.Abs(x) < seriesBelow { // The terms are x, 2x³/3, 4x⁵/15 and so on.
		sum := x
		for term, n := x, 3.0; math.Abs(term) > 1e-17*math.Abs(sum); n += 2 {
			term = float64(term * (2 * square / n))
			sum += term
		}
		return float64(2 * bell * sum)
	}
	// In the tails, a continued fraction gives the distance from 1.
	denominator := math.Abs(x)
	for n := 24.0; n > 0; n -= 0.5 {
		denominator = math.Abs(x) + n/denominator
	}
	return math.Copysign(1-bell/denominator, x)
}

// LogGamma returns the logarithm of the gamma function for x above 0, to within 1e-10.
func LogGamma(x float64) float64 {
	const stirlingFrom = 10
	if x <= 0 {
		return math.NaN()
	}
	product := 1.0
	for ; x < stirlingFrom; x++ {
		product *= x
	}
	const halfLogTwoPi = 0.9189385332046727
	inverseSquare := 1 / (x * x)
	correction := mulAdd(mulAdd(inverseSquare, 1.0/1260, -1.0/360), inverseSquare, 1.0/12) / x
	return mulAdd(x-0.5, Log(x), -x) + halfLogTwoPi + correction - Log(product)
}

// CosPi returns the cosine of π times x, for x from 0 to 1.
func CosPi(x float64) float64 {
	// That is the sine of an angle of at most π/2, whose Taylor series is summed from its small end.
	angle := math.Pi * (0.5 - x)
	series := 1.0
	for n := 23.0; n > 1; n -= 2 {
		series = mulAdd(series, -angle*angle/(n*(n-1)), 1)
	}
	return float64(angle * series)
}
