// Package holdout picks the rows to validate on, in a way that does not depend on how they are split.
//
// A unit is a row, or a query. Units are numbered within their stratum, which is their class if they
// have one. Consecutive units form runs, and one unit of each run is held out: for a fraction of 0.2,
// or for five folds, one in every five. Stored checkpoints depend on which: do not change that.
package holdout

import (
	"math"

	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

// Rule holds out either a Fraction of the units, or one Fold of so many Folds.
type Rule struct {
	Fraction    float64
	Fold, Folds int
	// Time and Gap are as in job.CVJob. With a Time, package rolling picks the rows, and Holds does not apply.
	Time, Gap string
}

// Share returns the part of the units that is held out.
func (r Rule) Share() float64 {
	if r.Time != "" && r.Folds > 0 { // The first stretch is only trained on.
		return 1 / float64(r.Folds+1)
	}
	if r.Folds > 0 {
		return 1 / float64(r.Folds)
	}
	return r.Fraction
}

// Holds reports whether the n-th unit of a stratum is held out.
func (r Rule) Holds(stratum int, n int64) bool {
	// The stratum goes into the upper bits, so that these numbers differ from the hashes of rows.
	random := func(run int64) int64 { return int64(rowhash.Of(int64(stratum+1)<<44 | run)) }
	if r.Folds > 0 {
		// Each run has one unit for each fold, in an order that is rotated at random.
		folds := int64(r.Folds)
		return (n+random(n/folds))%folds == int64(r.Fold)
	}
	start := func(run int64) int64 { return int64(math.Ceil(float64(run) / r.Fraction)) }
	run := int64(float64(n) * r.Fraction)
	for start(run) > n { // Rounding may be off by one.
		run--
	}
	for start(run+1) <= n {
		run++
	}
	length := start(run+1) - start(run)
	return n == start(run)+random(run)%length
}
