// Package cuts finds the bins of numeric features in a way that does not depend
// on how the rows are split. It takes two steps.
//
// First each worker Surveys a column, and the Profiles are merged. A column with
// few distinct values gets a bin for each, however rare.
//
// For any other, each worker Draws a sample. Whether a value is drawn depends
// only on its row's place in the whole set and on its weight, at a rate that
// suits the column, so sorted, sparse and weighted columns are all sampled evenly.
// Edges then takes quantiles of the pooled sample.
package cuts

import (
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/sorting"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

// A sample has between this many values for each bin and twice as many.
const samplePerBin = 128

// Profile summarises the values of a column that are not missing.
type Profile struct {
	Count    int64
	Weight   float64
	Min, Max float32
	// Distinct holds the maxBin+1 distinct values whose hashes are lowest: all of
	// them if there are fewer, and otherwise a fair sample in which rare values count as much as common ones.
	Distinct []float32
}

// hash is one-to-one.
func hash(key uint32) uint32 {
	key = (key ^ key>>16) * 0x7feb352d
	key = (key ^ key>>15) * 0x846ca68b
	return key ^ key>>16
}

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
	low, high, bar := uint32(math.MaxUint32), uint32(0), uint32(math.MaxUint32)
	var recent [1 << 12]uint32 // Spares the list most repeats. No value has the key 0.
	for i, v := range values {
		if math.IsNaN(float64(v)) {
			continue
		}
		if p.Count++; weights != nil {
			p.Weight += float64(weights[i])
		}
		key := sorting.FloatKey(v)
		low, high = min(low, key), max(high, key)
		h := hash(key)
		if slot := &recent[h%uint32(len(recent))]; h <= bar && *slot != key {
			*slot, p.Distinct = key, append(p.Distinct, sorting.FloatOfKey(key))
			if len(p.Distinct) > 4*maxBin {
				if p.Distinct = lowestHashes(p.Distinct, maxBin+1); len(p.Distinct) > maxBin {
					bar = hash(sorting.FloatKey(p.Distinct[maxBin]))
				}
			}
		}
	}
	if p.Count == 0 {
		return Profile{}
	}
	if weights == nil {
		p.Weight = float64(p.Count)
	}
	p.Min, p.Max, p.Distinct = sorting.FloatOfKey(low), sorting.FloatOfKey(high), lowestHashes(p.Distinct, maxBin+1)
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
	return Profile{
		Count: p.Count + q.Count, Weight: p.Weight + q.Weight, Min: min(p.Min, q.Min), Max: max(p.Max, q.Max),
		Distinct: lowestHashes(slices.Concat(p.Distinct, q.Distinct), maxBin+1),
	}
}

// Rate returns how often to draw a value of weight 1, or 0 if the column needs no
// sample. It is a power of two, so the order in which weights were added does not show.
func (p Profile) Rate(maxBin int, weighted bool) float64 {
	if len(p.Distinct) <= maxBin || p.Weight == 0 {
		return 0
	}
	// Only the fraction is rounded: with tiny weights, the whole would overflow a float32.
	fraction, exponent := math.Frexp(samplePerBin * float64(maxBin) / p.Weight)
	if float32(fraction) == 1 {
		exponent++
	}
	rate := math.Ldexp(1, exponent)
	if !weighted {
		return min(rate, 1)
	}
	return rate
}

// Draw samples part of a column. On average, each value appears weight x rate times.
func Draw(values, weights []float32, d rowhash.Hashes, rate float64) []float32 {
	if rate == 0 {
		return nil
	}
	if weights == nil && rate <= 1 {
		return drawOnce(values, d, int64(math.Ceil(rate*(1<<32))))
	}
	var sample []float32
	for i, v := range values {
		copies := rate
		if weights != nil {
			copies *= float64(weights[i])
		}
		for copies -= float64(d[i]) / (1 << 32); copies > 0 && !math.IsNaN(float64(v)); copies-- {
			sample = append(sample, v)
		}
	}
	return sample
}

// drawOnce takes the values whose dice are below bar. It has no branch for the CPU to mispredict.
func drawOnce(values []float32, d rowhash.Hashes, bar int64) []float32 {
	sample := make([]float32, 0, (int64(len(values))*bar>>32)*17/16)
	var buffer [1 << 10]float32
	for from := 0; from < len(values); from += len(buffer) {
		n := 0
		for i, v := range values[from:min(from+len(buffer), len(values))] {
			if buffer[n] = v; !math.IsNaN(float64(v)) {
				n -= int((int64(d[from+i]) - bar) >> 63)
			}
		}
		sample = append(sample, buffer[:n]...)
	}
	return sample
}
