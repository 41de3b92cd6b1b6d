package rolling

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/fault"
)

// findStarts returns the first time of each stretch but the first. It cuts the rows into ever finer buckets,
// but only where that is needed to place a boundary.
func (a Axis) findStarts(folds int, count Counter) ([]Time, error) {
	var edges []Time
	for {
		buckets, err := count(edges)
		if err != nil {
			return nil, err
		}
		buckets = slices.DeleteFunc(buckets, func(b Bucket) bool { return b.Rows == 0 })
		starts, tooCoarse := placeStarts(buckets, folds+1)
		switch {
		case len(tooCoarse) > 0:
			edges = finerEdges(buckets, tooCoarse)
		case starts == nil:
			return nil, fault.File("", a.column, "%d folds need at least %d distinct times, but %q has %d; "+
				"use fewer folds, or a finer time", folds, folds+1, a.column, len(buckets))
		default:
			return starts, nil
		}
	}
}

// placeStarts cuts buckets, of which none is empty, into stretches. It returns either their starts, or the buckets
// that must be divided first. It returns neither if each bucket has one time, and they are too few.
func placeStarts(buckets []Bucket, stretches int) (starts []Time, tooCoarse []Bucket) {
	size := stretchSize(buckets, stretches)
	var total int64
	for _, b := range buckets {
		total += min(b.Rows, size)
		if b.Rows > size && b.First != b.Last {
			tooCoarse = append(tooCoarse, b)
		}
	}
	if len(tooCoarse) > 0 || size == 0 {
		return nil, tooCoarse
	}

	// The first stretch gets the rows that are left over. Each boundary then moves to the nearer end of the time
	// that it falls in. Two never meet, since they are size apart, and no time counts for more than that.
	boundary := total - int64(stretches-1)*size
	var from int64
	for i, b := range buckets {
		to := from + min(b.Rows, size)
		if boundary < to {
			if boundary > from && b.First != b.Last {
				tooCoarse = append(tooCoarse, b)
			}
			if boundary-from <= to-boundary {
				starts = append(starts, b.First)
			} else {
				starts = append(starts, buckets[i+1].First)
			}
			boundary += size
		}
		from = to
	}
	return starts, tooCoarse
}

// stretchSize returns the rows that a stretch should have. A bucket with more than that is as good as a stretch
// of its own, and the other stretches share the other rows.
func stretchSize(buckets []Bucket, stretches int) int64 {
	var rows int64
	sizes := make([]int64, len(buckets))
	for i, b := range buckets {
		rows += b.Rows
		sizes[i] = b.Rows
	}
	slices.Sort(sizes)
	left := int64(stretches)
	for _, size := range slices.Backward(sizes) {
		if size <= rows/left {
			break
		}
		rows -= size
		left--
	}
	return rows / left
}

// finerEdges returns edges that keep all buckets apart, and divide some of them into parts of equal length.
func finerEdges(buckets, divide []Bucket) []Time {
	// Finer parts mean fewer passes over the rows, but longer messages.
	const newEdges, fewestParts = 4096, 16
	parts := max(newEdges/len(divide), fewestParts)
	var edges []Time
	for _, b := range buckets {
		edges = append(edges, b.First)
	}
	for _, b := range divide {
		edges = append(edges, b.Last) // Whatever rounding does to the others, this one divides the bucket.
		for part := 1; part < parts; part++ {
			edges = append(edges, between(b.First, b.Last, float64(part)/float64(parts)))
		}
	}
	return sorted(edges)
}

// between returns an edge at about a fraction of the way from one time to another. Where exactly does not change the folds.
func between(first, last Time, fraction float64) Time {
	if first.High == last.High {
		return Time{High: first.High, Low: first.Low*(1-fraction) + last.Low*fraction}
	}
	return Time{High: first.High*(1-fraction) + last.High*fraction}
}
