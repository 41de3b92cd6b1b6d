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
//
// Classes are compared one against the rest. Their ROC areas are weighted by prevalence; everything else is a plain mean over the outputs.
func (s Sweep) Run() (map[string]float64, error) {
	return s.run(max(sweepRows/s.Streams, leastStreamRows))
}

func (s Sweep) run(streamRows int) (map[string]float64, error) {
	totals, weights := make([]float64, len(s.Metrics)), make([]float64, len(s.Metrics))
	for output := range s.Outputs {
		judges := make([]judge, len(s.Metrics))
		for i, metric := range s.Metrics {
			judges[i] = judgeOf(parse(metric), s.Params, s.Rows)()
		}
		if err := s.merge(output, streamRows, judges); err != nil {
			return nil, err
		}
		for i, j := range judges {
			value, weight := j.value(), 1.0
			if c, isCurve := j.(*curve); isCurve && !c.ofPrecision && s.Outputs > s.Targets {
				weight = c.tp
			}
			totals[i] += float64(value * weight)
			weights[i] += weight
		}
	}
	values := map[string]float64{}
	for i, metric := range s.Metrics {
		values[metric] = totals[i] / weights[i]
	}
	return values, nil
}

// stream is the rows of one worker that have arrived and are not yet judged.
type stream struct {
	Scored
	ended bool
}

// merge gives the judges all rows of one output.
func (s Sweep) merge(output, streamRows int, judges []judge) error {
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
		for _, j := range judges {
			j.add(sorted)
		}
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
