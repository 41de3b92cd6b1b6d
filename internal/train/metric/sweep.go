package metric

import (
	"sort"

	"github.com/xgbrun/xgbrun/internal/sorting"
	"github.com/xgbrun/xgbrun/internal/train/params"
)

// A sweep holds sweepRows rows at a time, or leastStreamRows from each worker if that is more.
const sweepRows, leastStreamRows = 1 << 18, 1 << 10

// Sweep computes the metrics that need a whole set in the order of its scores. It merges
// the workers' sorted rows as they arrive, so its memory does not grow with the set.
type Sweep struct {
	Metrics []string
	Params  params.Values
	// Rows counts those of the whole set, which has Targets columns of labels. The model has Outputs.
	Rows             int64
	Targets, Outputs int
	// Streams counts the workers. They must be in the order of their rows, which decides among equal scores.
	Streams int
	// Fetch returns, for each worker, what Sorter.Next gives for the number of rows that is wanted of it.
	// If start is set, the workers first sort by the output.
	Fetch func(output int, start bool, wanted []int) ([]Scored, error)
}

// Run returns the value of each metric.
func (s Sweep) Run() (map[string]float64, error) { return s.run(s.streamRows()) }

func (s Sweep) streamRows() int { return max(sweepRows/s.Streams, leastStreamRows) }

func (s Sweep) run(streamRows int) (map[string]float64, error) {
	panel := s.NewPanel(Size{Rows: s.Rows})
	for output := range s.Outputs {
		if err := s.merge(output, streamRows, panel.Add); err != nil {
			return nil, err
		}
		panel.EndOutput()
	}
	return panel.Values(), nil
}

// Merge passes all rows to visit, in batches, from the highest score of an output to the lowest.
func (s Sweep) Merge(output int, visit func(Scored)) error {
	return s.merge(output, s.streamRows(), visit)
}

// stream is the rows of one worker that have arrived and are not yet judged.
type stream struct {
	Scored
	ended bool
}

func (s Sweep) merge(output, streamRows int, visit func(Scored)) error {
	streams := make([]stream, s.Streams)
	var sorter Sorter
	var batch Scored
	for start, last := true, false; !last; start = false {
		if err := s.refill(streams, output, start, streamRows); err != nil {
			return err
		}
		batch = batch.slice(0, 0)
		last = takeSettled(streams, &batch)
		sorted := batch
		if len(streams) > 1 {
			sorted = sorter.sort(batch)
		}
		visit(sorted)
	}
	return nil
}

// refill brings each stream that has not ended up to streamRows.
func (s Sweep) refill(streams []stream, output int, start bool, streamRows int) error {
	wanted := make([]int, len(streams))
	for i, st := range streams {
		if !st.ended {
			wanted[i] = streamRows - len(st.Scores)
		}
	}
	fetched, err := s.Fetch(output, start, wanted)
	if err != nil {
		return err
	}
	for i, more := range fetched {
		streams[i].extend(more)
		if len(more.Scores) < wanted[i] {
			streams[i].ended = true
		}
	}
	return nil
}

// takeSettled moves those rows from the streams to batch that no row which is yet to arrive can precede.
// It reports whether that was all of the set.
func takeSettled(streams []stream, batch *Scored) (last bool) {
	// Of the streams that go on, the one whose last row comes first sets the limit.
	limiting, limit := -1, uint32(0)
	for i, st := range streams {
		if st.ended {
			continue
		}
		if key := sorting.FloatKey(st.Scores[len(st.Scores)-1]); limiting < 0 || key > limit {
			limiting, limit = i, key
		}
	}
	for i := range streams {
		st := &streams[i]
		settled := sort.Search(len(st.Scores), func(row int) bool {
			key := sorting.FloatKey(st.Scores[row])
			return limiting >= 0 && (key < limit || (key == limit && i > limiting))
		})
		batch.extend(st.slice(0, settled))
		st.Scored = st.slice(settled, len(st.Scores))
	}
	return limiting < 0
}
