package objective

import (
	"math"
	"math/bits"
	"slices"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/exact"
)

// maxEventTimes is the most distinct times of events in a set that several workers share. In each round they exchange 16 bytes for each.
const maxEventTimes = 1 << 22

// Timeline is the distinct times at which the rows of all workers have events. A label above 0 is the
// time of an event. Any other is the negated time at which its row was censored.
type Timeline struct {
	peers exact.Peers
	// events counts those at each time, from the earliest on.
	events []int64
	// reached has, for each of this worker's rows, how many of the times are not after its own.
	reached []uint32
	// precision is the bits that a hazard keeps, so that those of all rows can be added in an int64.
	precision int
}

// NewTimeline finds the times of the events. It is a collective.
func NewTimeline(r *Rows) (*Timeline, error) { return newTimeline(r, maxEventTimes) }

func newTimeline(r *Rows, limit int) (*Timeline, error) {
	// Times are compared by their bits, which are in the same order for numbers that are not negative.
	timeOf := func(label float32) int64 { return int64(math.Float32bits(label) &^ (1 << 31)) }
	var own []int64
	for _, label := range r.Labels[0] {
		if label > 0 {
			own = append(own, timeOf(label))
		}
	}
	times, fits := unite(r.Peers, distinct(own), limit)
	if !fits {
		return nil, fault.Input("Cox regression on several workers takes at most %d distinct times of events in a set; "+
			"round the times, or use one worker", limit)
	}

	t := &Timeline{peers: r.Peers, events: make([]int64, len(times)), reached: make([]uint32, r.Count)}
	for row, label := range r.Labels[0] {
		reached, _ := slices.BinarySearch(times, timeOf(label)+1)
		t.reached[row] = uint32(reached)
		if label > 0 {
			t.events[reached-1]++
		}
	}
	r.Peers.Sum(t.events)
	rows := []int64{int64(r.Count)}
	r.Peers.Sum(rows)
	t.precision = 63 - bits.Len64(uint64(rows[0]))
	return t, nil
}

func distinct(values []int64) []int64 {
	slices.Sort(values)
	return slices.Compact(values)
}

// unite returns the distinct values of all workers in ascending order, or false if several workers have more than limit.
func unite(peers exact.Peers, own []int64, limit int) (all []int64, fits bool) {
	place, places := peers.Place()
	if places == 1 {
		return own, true
	}
	counts := make([]int64, places)
	counts[place] = int64(len(own))
	peers.Sum(counts)
	for sender, count := range counts {
		if count < 0 || count > int64(limit) {
			return nil, false
		}
		values := make([]int64, count) // The others add zeros to the sender's values.
		if sender == place {
			copy(values, own)
		}
		peers.Sum(values)
		all = distinct(append(all, values...))
		if len(all) > limit {
			return nil, false
		}
	}
	return all, true
}

// Reached returns how many of the times are not after that of a row.
func (t *Timeline) Reached(row int) int { return int(t.reached[row]) }

// Risks returns, for each time, the total hazard of the rows of all workers that last at least until then. It is a collective.
//
// The hazards of the rows that leave between two times are added as whole numbers, in
// a unit that suits the largest of them. So the late risks stay precise, however small they are.
func (t *Timeline) Risks(hazards []float64) []float64 {
	// Index 0 is for the rows that leave before the first event.
	largest := make([]int64, len(t.events)+1)
	for row, hazard := range hazards {
		k := t.reached[row]
		largest[k] = max(largest[k], int64(math.Float64bits(hazard)))
	}
	t.peers.Max(largest)
	unitExponent := func(k int) int {
		_, exponent := math.Frexp(math.Float64frombits(uint64(largest[k])))
		return exponent - t.precision
	}

	units := make([]int64, len(largest))
	for row, hazard := range hazards {
		if k := t.Reached(row); isFinite(hazard) {
			units[k] += int64(math.Ldexp(hazard, -unitExponent(k)))
		}
	}
	t.peers.Sum(units)

	risks := make([]float64, len(t.events))
	var risk float64
	for k := len(risks); k > 0; k-- {
		if top := math.Float64frombits(uint64(largest[k])); isFinite(top) {
			risk += math.Ldexp(float64(units[k]), unitExponent(k))
		} else {
			risk += top
		}
		risks[k-1] = risk
	}
	return risks
}
