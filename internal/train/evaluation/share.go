package evaluation

import (
	"slices"
	"sync"

	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/train/exact"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/job"
)

// Share is what one worker keeps of its rows. It has no features.
type Share struct {
	Spec Spec
	Rows objective.Rows
	// FirstRow and FirstQuery count those of the workers before it.
	FirstRow, FirstQuery int64
	// Predictions has those of each model, row after row.
	Predictions [][]float32
	// Segments has an entry for each of Spec.By.
	Segments []*Segments
	Threads  int

	divided *divided
	sorter  metric.Sorter
}

// Contents is what Judge must know of a share in advance.
type Contents struct {
	Rows, Queries int64
	// FirstLabels has those of its first row.
	FirstLabels []float32
	// Segments has the keys that its rows have in each of Spec.By.
	Segments [][]string
	// Residuals has those of its rows that are in the sample.
	Residuals []job.Residual
}

// Contents describes the share, which must have rows. all counts those of the whole set.
func (s *Share) Contents(all int64) Contents {
	c := Contents{Rows: int64(s.Rows.Count), Queries: int64(len(s.Rows.Queries)), Residuals: s.residuals(all)}
	for _, labels := range s.Rows.Labels {
		c.FirstLabels = append(c.FirstLabels, labels[0])
	}
	for _, segments := range s.Segments {
		c.Segments = append(c.Segments, segments.keys)
	}
	return c
}

// Division puts each row of a set in one of some parts. The zero value has one part with all rows.
type Division struct {
	// Keys, if set, makes a part of each segment of a Column, which counts in Spec.By.
	Column int
	Keys   []string
	// Units, if set, makes the parts that a bootstrap draws from. It counts the set's rows, or its queries if it has any.
	Units int64
}

func (d Division) parts() int {
	switch {
	case d.Units > 0:
		return int(min(d.Units, mostBundles))
	case d.Keys != nil:
		return len(d.Keys)
	}
	return 1
}

func (d Division) isWhole() bool { return d.Units == 0 && d.Keys == nil }

// divided is a share's rows under a Division.
type divided struct {
	Division
	// partOf has the part of each row. order lists the rows part after part, and starts has where each part begins there.
	partOf []uint16
	order  []uint32
	starts []int
	// queryOf has the query of each row, if there are any.
	queryOf []uint32
}

// divide returns the rows under a division. It keeps them for the next call.
func (s *Share) divide(d Division) *divided {
	if last := s.divided; last != nil && last.Column == d.Column && last.Units == d.Units && slices.Equal(last.Keys, d.Keys) {
		return last
	}
	if s.divided == nil {
		s.divided = &divided{partOf: make([]uint16, s.Rows.Count), order: make([]uint32, s.Rows.Count)}
		for query, size := range s.Rows.Queries {
			for range size {
				s.divided.queryOf = append(s.divided.queryOf, uint32(query))
			}
		}
	}
	rows := s.divided
	rows.Division = d
	switch {
	case d.Units > 0:
		for row := range rows.partOf {
			unit := s.FirstRow + int64(row)
			if rows.queryOf != nil {
				unit = s.FirstQuery + int64(rows.queryOf[row])
			}
			rows.partOf[row] = bundleOf(unit, d.Units, s.Spec.Seed)
		}
	case d.Keys != nil:
		s.Segments[d.Column].number(rows.partOf, d.Keys)
	default:
		clear(rows.partOf)
	}
	rows.sortByPart()
	return rows
}

// sortByPart sets order and starts. Within a part, rows keep their order, so those of a query stay adjacent.
func (d *divided) sortByPart() {
	d.starts = make([]int, d.parts()+1)
	for _, part := range d.partOf {
		d.starts[part+1]++
	}
	for part := range d.parts() {
		d.starts[part+1] += d.starts[part]
	}
	next := slices.Clone(d.starts)
	for row, part := range d.partOf {
		d.order[next[part]] = uint32(row)
		next[part]++
	}
}

// chunks cuts the rows of a part into pieces that are cheap to copy. Queries stay whole.
func (d *divided) chunks(part int) (chunks [][]uint32) {
	const chunkRows = 1 << 14
	for rows := d.order[d.starts[part]:d.starts[part+1]]; len(rows) > 0; {
		end := min(chunkRows, len(rows))
		for d.queryOf != nil && end < len(rows) && d.queryOf[rows[end]] == d.queryOf[rows[end-1]] {
			end++
		}
		chunks = append(chunks, rows[:end])
		rows = rows[end:]
	}
	return chunks
}

// SumsRequest asks for the sums of one model, for the parts from one number up to another.
type SumsRequest struct {
	Model    int
	Division Division
	From, To int
	// Origins has a label of each target, which is the same for all workers.
	Origins []float32
}

// PartSums is a worker's rows of one part. It has no Sums if it has no Rows.
type PartSums struct {
	Rows int64
	Sums []exact.Sum
}

// Sums adds up the rows of each part that is asked for.
func (s *Share) Sums(request SumsRequest) []PartSums {
	rows := s.divide(request.Division)
	l := s.Spec.newLedger(request.Model, request.Origins, request.Division.isWhole())
	parts := make([]PartSums, request.To-request.From)
	var chunks [][]uint32
	for part := request.From; part < request.To; part++ {
		chunks = append(chunks, rows.chunks(part)...)
	}
	var mu sync.Mutex
	parallel.For(len(chunks), s.Threads, func(i int) {
		chunk := chunks[i]
		sums := make([]exact.Sum, l.width)
		l.add(s.gather(chunk, rows.queryOf), pick(s.Predictions[request.Model], chunk, s.Spec.Models[request.Model].Outputs), sums)

		mu.Lock()
		defer mu.Unlock()
		parts[int(rows.partOf[chunk[0]])-request.From].merge(PartSums{Rows: int64(len(chunk)), Sums: sums})
	})
	return parts
}

// merge adds more rows of the same part, whose sums it may keep.
func (p *PartSums) merge(more PartSums) {
	p.Rows += more.Rows
	if p.Sums == nil {
		p.Sums = more.Sums
		return
	}
	for i := range more.Sums {
		p.Sums[i].Merge(&more.Sums[i])
	}
}

// gather copies some rows. Those that are from one query make a query.
func (s *Share) gather(rows, queryOf []uint32) *objective.Rows {
	all := &s.Rows
	r := &objective.Rows{
		Count: len(rows), Weights: pick(all.Weights, rows, 1), Lower: pick(all.Lower, rows, 1), Upper: pick(all.Upper, rows, 1),
	}
	for _, labels := range all.Labels {
		r.Labels = append(r.Labels, pick(labels, rows, 1))
	}
	for i := 0; queryOf != nil && i < len(rows); i++ {
		if i == 0 || queryOf[rows[i]] != queryOf[rows[i-1]] {
			r.Queries = append(r.Queries, 0)
		}
		r.Queries[len(r.Queries)-1]++
	}
	return r
}

// pick copies some rows of values that have a width each. Of nil it returns nil.
func pick(values []float32, rows []uint32, width int) []float32 {
	if values == nil {
		return nil
	}
	picked := make([]float32, 0, len(rows)*width)
	for _, row := range rows {
		picked = append(picked, values[int(row)*width:][:width]...)
	}
	return picked
}

// SortedRequest asks for up to so many further Rows, in the order of their scores.
type SortedRequest struct {
	// Start has the worker first sort its rows by an Output of a Model, and mark each with its part.
	Start         bool
	Model, Output int
	Division      Division
	Rows          int
}

// Sorted returns the rows that are asked for, which are valid until the next call.
func (s *Share) Sorted(request SortedRequest) metric.Scored {
	if request.Start {
		m := s.Spec.Models[request.Model]
		scores, rows := s.Predictions[request.Model], &s.Rows
		if m.Scale == Hazard {
			scores, rows = metric.ByTime(scores, rows)
		}
		s.sorter.Parts = nil
		if !request.Division.isWhole() {
			s.sorter.Parts = s.divide(request.Division).partOf
		}
		s.sorter.Start(scores, rows, request.Output, m.Outputs)
	}
	return s.sorter.Next(request.Rows)
}

// BytesPerRow is the memory that a Share needs for each of its rows.
func (s Spec) BytesPerRow() int64 {
	const partsAndOrder, sorting = 6, 16
	floats := len(s.Truth.Columns()) + len(s.Models)*s.Models[0].Outputs
	if s.Weight != "" {
		floats++
	}
	if s.Group != "" {
		floats++
	}
	if s.Models[0].Scale == Hazard { // It is sorted from a copy.
		floats += 2
	}
	return int64(4*floats + 2*len(s.By) + partsAndOrder + sorting)
}
