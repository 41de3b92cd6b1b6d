package holdout

import (
	"math"
	"slices"
	"testing"
)

// held lists the units that a rule holds out among the first of a stratum.
func held(r Rule, stratum int, units int64) []int64 {
	var list []int64
	for n := range units {
		if r.Holds(stratum, n) {
			list = append(list, n)
		}
	}
	return list
}

func TestEveryPrefixHasItsFractionHeldOut(t *testing.T) {
	for _, fraction := range []float64{0.001, 0.1, 0.15, 0.25, 1.0 / 3, 0.7, 0.99} {
		rule := Rule{Fraction: fraction}
		// Far from the start, rounding has more effect.
		for _, first := range []int64{0, 1 << 36} {
			var count float64
			for i := range int64(5000) {
				if rule.Holds(1, first+i) {
					count++
				}
				if want := float64(i+1) * rule.Share(); math.Abs(count-want) >= 2 {
					t.Fatalf("%v: %v of %d units from %d are held out", fraction, count, i+1, first)
				}
			}
		}
	}
}

func TestWholeRunsGiveTheExactNumber(t *testing.T) {
	for fraction, want := range map[float64]int{0.15: 30, 0.2: 40, 0.25: 50, 0.5: 100} {
		if got := len(held(Rule{Fraction: fraction}, 0, 200)); got != want {
			t.Errorf("%v of 200 gave %d, want %d", fraction, got, want)
		}
	}
}

func TestEachUnitIsInOneFoldAndFoldsAreEqual(t *testing.T) {
	for _, folds := range []int{2, 3, 7} {
		units := int64(40 * folds)
		var all []int64
		for fold := range folds {
			rule := Rule{Fold: fold, Folds: folds}
			list := held(rule, 2, units)
			if len(list) != 40 || rule.Share() != 1/float64(folds) {
				t.Errorf("fold %d of %d has %d units, and the share %v", fold, folds, len(list), rule.Share())
			}
			all = append(all, list...)
		}
		slices.Sort(all)
		if distinct := len(slices.Compact(all)); distinct != int(units) {
			t.Errorf("%d folds hold %d of %d units", folds, distinct, units)
		}
	}
}

// Data with a period, such as one row for each weekday, must not have the same day held out every time.
func TestTheChoiceFollowsNoPattern(t *testing.T) {
	for _, rule := range []Rule{{Fraction: 0.2}, {Fold: 1, Folds: 5}} {
		var places [5]int
		for _, n := range held(rule, 0, 5000) {
			places[n%5]++
		}
		// Each place expects 200, with a standard deviation of 13.
		if slices.Min(places[:]) < 150 || slices.Max(places[:]) > 250 {
			t.Errorf("%+v holds out the places of a run %v times", rule, places)
		}
		if slices.Equal(held(rule, 0, 100), held(rule, 1, 100)) {
			t.Errorf("%+v holds out the same units of two strata", rule)
		}
	}
}
