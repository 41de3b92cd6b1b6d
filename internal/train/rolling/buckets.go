package rolling

import (
	"slices"
	"sync"

	"github.com/xgbrun/xgbrun/internal/resources/parallel"
)

// Bucket describes the rows between two edges. First and Last are their earliest and latest time, if there are any.
type Bucket struct {
	Rows        int64
	First, Last Time
}

// join returns the bucket of the rows of both.
func (b Bucket) join(other Bucket) Bucket {
	switch {
	case b.Rows == 0:
		return other
	case other.Rows == 0:
		return b
	}
	b.Rows += other.Rows
	if other.First.Before(b.First) {
		b.First = other.First
	}
	if b.Last.Before(other.Last) {
		b.Last = other.Last
	}
	return b
}

// Count returns one bucket more than there are edges, which must ascend. A time at an edge is in the bucket after it.
func Count(times, edges []Time, threads int) []Bucket {
	const rowsPerTask = 1 << 18
	all := make([]Bucket, len(edges)+1)
	var mu sync.Mutex
	parallel.For((len(times)+rowsPerTask-1)/rowsPerTask, threads, func(task int) {
		from := task * rowsPerTask
		part := countPart(times[from:min(from+rowsPerTask, len(times))], edges)
		mu.Lock()
		defer mu.Unlock()
		Merge(all, part)
	})
	return all
}

func countPart(times, edges []Time) []Bucket {
	buckets := make([]Bucket, len(edges)+1)
	at := 0
	for _, t := range times {
		// Rows are often in the order of their times, and then mostly in the bucket of the row before.
		if (at > 0 && t.Before(edges[at-1])) || (at < len(edges) && !t.Before(edges[at])) {
			var isEdge bool
			if at, isEdge = slices.BinarySearchFunc(edges, t, Time.Compare); isEdge {
				at++
			}
		}
		buckets[at] = buckets[at].join(Bucket{Rows: 1, First: t, Last: t})
	}
	return buckets
}

// Merge adds to total the buckets that Count gave for other rows, and the same edges.
func Merge(total, more []Bucket) {
	for i, b := range more {
		total[i] = total[i].join(b)
	}
}

// Counter is Count for the rows of all workers.
type Counter func(edges []Time) ([]Bucket, error)

// sorted returns times as edges: ascending, and each once.
func sorted(times []Time) []Time {
	slices.SortFunc(times, Time.Compare)
	return slices.Compact(times)
}
