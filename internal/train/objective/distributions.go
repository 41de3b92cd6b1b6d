package objective

import (
	"math"

	"github.com/xgbrun/xgbrun/internal/train/portable"
)

// distribution is one of the noises of survival:aft, at a scale of 1.
type distribution interface {
	// density returns the density at z, and its first two derivatives.
	density(z float64) (value, slope, bend float64)
	// below returns the chance of a value below z.
	below(z float64) float64
}

type normalDistribution struct{}

func (normalDistribution) density(z float64) (value, slope, bend float64) {
	square := float64(z * z)
	value = portable.Exp(-square/2) / (math.Sqrt2 * math.SqrtPi)
	return value, -z * value, (square - 1) * value
}

func (normalDistribution) below(z float64) float64 { return (1 + portable.Erf(z/math.Sqrt2)) / 2 }

type logisticDistribution struct{}

func (logisticDistribution) density(z float64) (value, slope, bend float64) {
	odds := portable.Exp(z)
	square := (1 + odds) * (1 + odds)
	if math.IsInf(square, 1) {
		return 0, 0, 0
	}
	value = odds / square
	return value, value * (1 - odds) / (1 + odds), value * (float64(odds*(odds-4)) + 1) / square
}

func (logisticDistribution) below(z float64) float64 {
	odds := portable.Exp(z)
	if math.IsInf(odds, 1) {
		return 1
	}
	return odds / (1 + odds)
}

// extremeDistribution is Gumbel's for minima, under which the times follow Weibull's.
type extremeDistribution struct{}

func (extremeDistribution) density(z float64) (value, slope, bend float64) {
	hazard := portable.Exp(z)
	if math.IsInf(hazard, 1) {
		return 0, 0, 0
	}
	value = hazard * portable.Exp(-hazard)
	return value, (1 - hazard) * value, (float64(hazard*(hazard-3)) + 1) * value
}

func (extremeDistribution) below(z float64) float64 { return 1 - portable.Exp(-portable.Exp(z)) }
