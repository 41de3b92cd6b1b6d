// Package holdout picks the rows to validate on, in a way that does not depend on how they are split.
//
// A unit is a row, or a query. Units are numbered within their stratum, which is their class if
// they have one, and each run of consecutive ones gives a fixed number to each side. Checkpoints rest
// on these choices: do not change them.
package holdout

import (
	"math"

	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

// Rule holds out either a Fraction of the units, or one Fold of so many Folds.
type Rule struct {
	Fraction    float64
	Fold, Folds int
}

// Share returns the part of the units that is held out.
func (r Rule) Share() float64 {
	if r.Folds > 0 {
		return 1 / float64(r.Folds)
	}
	return r.Fraction
}

// Holds reports whether the n-th unit of a stratum is held out.
func (r Rule) Holds(stratum int, n int64) bool {
	// The upper bits keep these apart from the dice of rows.
	roll := func(run int64) int64 { return int64(rowhash.Of(int64(stratum+1)<<44 | run)) }
	if folds := int64(r.Folds); folds > 0 {
		return (n+roll(n/folds))%folds == int64(r.Fold)
	}
	start := func(run int64) int64 { return int64(math.Ceil(float64(run) / r.Fraction)) }
	run := int64(float64(n) * r.Fraction)
	for start(run) > n { // Rounding may be off by one.
		run--
	}
	for start(run+1) <= n {
		run++
	}
	return n == start(run)+roll(run)%(start(run+1)-start(run))
}
