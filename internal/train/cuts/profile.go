// Package cuts finds the bins of numeric features in a way that does not depend
// on how the rows are split. It takes two steps.
//
// First each worker calls ProfileOf on its part of a column, and the Profiles are
// merged. A column with few distinct values gets a bin for each, however rare.
//
// For any other, each worker calls Draw for a sample. Whether a value is drawn depends
// only on its row's place in the whole set and on its weight, at a rate that
// suits the column, so sorted, sparse and weighted columns are all sampled evenly.
// Edges then takes quantiles of the pooled sample.
package cuts

import (
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/sorting"
	"github.com/xgbrun/xgbrun/internal/train/exact"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

// A sample has between this many values for each bin and twice as many.
const samplePerBin = 128

// Profile summarises the values of a column that are not missing.
type Profile struct {
	Count int64
	// Weight is the total of their weights, or nil if all are 1.
	Weight   *exact.Sum
	Min, Max float32
	// Distinct holds the maxBin+1 distinct values whose hashes are lowest: all of
	// them if there are fewer, and otherwise a fair sample in which rare values count as much as common ones.
	Distinct []float32
}

// hash mixes the bits of a key. No two keys have the same hash.
func hash(key uint32) uint32 {
	key = (key ^ key>>16) * 0x7feb352d
	key = (key ^ key>>15) * 0x846ca68b
	return key ^ key>>16
}

// lowestHashes returns up to n distinct values, in the order of their hashes. It overwrites values.
func lowestHashes(values []float32, n int) []float32 {
	items := make([]uint64, len(values))
	for i, v := range values {
		items[i] = uint64(hash(sorting.FloatKey(v)))<<32 | uint64(sorting.FloatKey(v))
	}
	slices.Sort(items)
	items = slices.Compact(items)
	values = values[:min(len(items), n)]
	for i := range values {
		values[i] = sorting.FloatOfKey(uint32(items[i]))
	}
	return values
}

// ProfileOf profiles part of a column. weights may be nil.
func ProfileOf(values, weights []float32, maxBin int) Profile {
	var p Profile
	var weight exact.Sum
	low, high := uint32(math.MaxUint32), uint32(0) // the keys of Min and Max
	// A value with a hash above this cannot be among the lowest maxBin+1.
	highestHash := uint32(math.MaxUint32)
	// recent is a cache of keys that are in Distinct already. No value has the key 0, so it starts out empty.
	var recent [1 << 12]uint32
	for i, v := range values {
		if math.IsNaN(float64(v)) {
			continue
		}
		p.Count++
		if weights != nil {
			weight.Add(weights[i])
		}
		key := sorting.FloatKey(v)
		low, high = min(low, key), max(high, key)
		h := hash(key)
		slot := &recent[h%uint32(len(recent))]
		if h > highestHash || *slot == key {
			continue
		}
		*slot = key
		p.Distinct = append(p.Distinct, sorting.FloatOfKey(key))
		if len(p.Distinct) > 4*maxBin {
			p.Distinct = lowestHashes(p.Distinct, maxBin+1)
			if len(p.Distinct) > maxBin {
				highestHash = hash(sorting.FloatKey(p.Distinct[maxBin]))
			}
		}
	}
	if p.Count == 0 {
		return Profile{}
	}
	if weights != nil {
		p.Weight = new(weight)
	}
	p.Min, p.Max = sorting.FloatOfKey(low), sorting.FloatOfKey(high)
	p.Distinct = lowestHashes(p.Distinct, maxBin+1)
	return p
}

// Merge returns the profile of two parts together.
func (p Profile) Merge(q Profile, maxBin int) Profile {
	if p.Count == 0 {
		return q
	}
	if q.Count == 0 {
		return p
	}
	both := Profile{
		Count: p.Count + q.Count, Min: min(p.Min, q.Min), Max: max(p.Max, q.Max),
		Distinct: lowestHashes(slices.Concat(p.Distinct, q.Distinct), maxBin+1),
	}
	if p.Weight != nil {
		both.Weight = new(*p.Weight)
		both.Weight.Merge(q.Weight)
	}
	return both
}

// Rate returns how often to draw a value of weight 1, or 0 if the column needs no sample.
func (p Profile) Rate(maxBin int) float64 {
	weight := float64(p.Count)
	if p.Weight != nil {
		weight = p.Weight.Value()
	}
	if len(p.Distinct) <= maxBin || weight == 0 {
		return 0
	}
	// Round up to a power of two, at the precision of a float32. Stored checkpoints depend on that, as on all of the bins.
	// Only the fraction is converted: with tiny weights, the whole number would overflow a float32.
	fraction, exponent := math.Frexp(samplePerBin * float64(maxBin) / weight)
	if float32(fraction) == 1 {
		exponent++
	}
	rate := math.Ldexp(1, exponent)
	if p.Weight == nil {
		return min(rate, 1)
	}
	return rate
}

// Draw samples part of a column. On average, each value appears weight x rate times. hashes has one entry for each value.
func Draw(values, weights []float32, hashes rowhash.Hashes, rate float64) []float32 {
	if rate == 0 {
		return nil
	}
	if weights == nil && rate <= 1 {
		return drawOnce(values, hashes, int64(math.Ceil(rate*(1<<32))))
	}
	var sample []float32
	for i, v := range values {
		if math.IsNaN(float64(v)) {
			continue
		}
		copies := rate
		if weights != nil {
			copies *= float64(weights[i])
		}
		// The row's hash, as a number from 0 to 1, decides whether a fraction of a copy counts.
		copies -= float64(float64(hashes[i]) / (1 << 32))
		for ; copies > 0; copies-- {
			sample = append(sample, v)
		}
	}
	return sample
}

// drawOnce takes the values whose hashes are below limit. That choice has no branch for the CPU to mispredict.
func drawOnce(values []float32, hashes rowhash.Hashes, limit int64) []float32 {
	sample := make([]float32, 0, sampleCapacity(len(values), limit))
	var buffer [1 << 10]float32
	for from := 0; from < len(values); from += len(buffer) {
		n := 0
		for i, v := range values[from:min(from+len(buffer), len(values))] {
			// Every value is written, but n moves on only if it is taken: the shift gives -1 then, and otherwise 0.
			buffer[n] = v
			if !math.IsNaN(float64(v)) {
				n -= int((int64(hashes[from+i]) - limit) >> 63)
			}
		}
		sample = append(sample, buffer[:n]...)
	}
	return sample
}

// sampleCapacity returns a little more than the number of rows whose hashes are expected below limit.
func sampleCapacity(rows int, limit int64) int {
	expected := float64(rows) * float64(limit) / (1 << 32) // As an int64, the product overflows from 2^31 rows on.
	return int(expected * 17 / 16)
}
