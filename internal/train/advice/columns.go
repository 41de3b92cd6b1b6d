package advice

import (
	"fmt"
	"math"
	"regexp"
)

// FewestForID is the fewest values in which a column can look like an id.
const FewestForID = 100

// idName matches id, user_id, userId, customerid, order_no and the like, but neither paid nor price_index.
var idName = regexp.MustCompile(`(^|[^\pL])(?i:id|uid|key)$|\p{Ll}(Id|ID|Key)$|^(?i:id[^\pL]|index$|idx$)|` +
	`(?i:(account|client|customer|invoice|item|order|patient|product|record|row|session|transaction|user)[ _]?(id|no|nr|number))$`)

// share returns the part of the sample that passes a test.
func (v Values) share(test func(Slot) bool) float64 {
	var passed, all float64
	for _, slot := range v.Sample {
		if slot.Times > 0 {
			all++
			if test(slot) {
				passed++
			}
		}
	}
	return passed / max(all, 1)
}

// LooksLikeID reports whether an integer column seems to name rows, and not to measure something.
// Amounts of money are often all distinct too, but they do not fill their range, or go up in small or equal steps.
func (v Values) LooksLikeID(name string) bool {
	if v.Count < FewestForID || v.Repeats {
		return false
	}
	distinct := v.share(func(s Slot) bool { return s.Times == 1 })
	step := (v.High - v.Low) / float64(v.Count-1)
	countsUp := float64(v.Rises) >= 0.95*float64(v.Count) && (step < 20 || step == math.Trunc(step))
	fillsRange := v.High-v.Low < 2*float64(v.Count)
	return (distinct >= 0.5 && idName.MatchString(name)) || (distinct == 1 && (countsUp || fillsRange))
}

// Merged describes the loss if float32 makes one value of several for much of a column, and otherwise returns "".
// For fractions and times that is usual, so it counts only if fewer values are left than there are bins by default.
func (v Values) Merged() string {
	isMerged := func(s Slot) bool { return s.Least != s.Most }
	if v.share(isMerged) < 0.25 {
		return ""
	}
	if v.share(func(s Slot) bool { return s.Fraction }) > 0 && v.Fine() {
		return ""
	}
	lowest := float32(math.Inf(1))
	for _, slot := range v.Sample {
		if isMerged(slot) {
			lowest = min(lowest, slot.Value)
		}
	}
	return fmt.Sprintf("several become %.12g, for example", lowest)
}

// Fine reports whether about 256 distinct float32 values or more are left.
// With four for each slot, the mean of the lowest hashes is a quarter of their range.
func (v Values) Fine() bool {
	var sum float64
	for _, slot := range v.Sample {
		if slot.Times == 0 {
			sum++
		} else {
			sum += float64(slot.Hash) / math.MaxUint32
		}
	}
	return sum/sampleSize <= 0.25
}
