package metric

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/sorting"
	"github.com/xgbrun/xgbrun/internal/train/objective"
)

// Scored is some rows, each with one score and one label.
type Scored struct {
	Scores, Labels []float32
	// Weights is empty if all are 1.
	Weights []float32
	// Parts, unless it is empty, says which part of the set each row is in.
	Parts []uint16
}

func (s Scored) weight(row int) float64 {
	if len(s.Weights) == 0 {
		return 1
	}
	return float64(s.Weights[row])
}

// slice returns some of the rows, without copying them.
func (s Scored) slice(from, to int) Scored {
	part := Scored{Scores: s.Scores[from:to], Labels: s.Labels[from:to]}
	if len(s.Weights) > 0 {
		part.Weights = s.Weights[from:to]
	}
	if len(s.Parts) > 0 {
		part.Parts = s.Parts[from:to]
	}
	return part
}

// extend appends more rows.
func (s *Scored) extend(more Scored) {
	s.Scores = append(s.Scores, more.Scores...)
	s.Labels = append(s.Labels, more.Labels...)
	s.Weights = append(s.Weights, more.Weights...)
	s.Parts = append(s.Parts, more.Parts...)
}

// Sorter puts rows in the order of their scores, from the highest down. Equal ones keep their order.
// It reuses its memory, so a result is valid until the next call.
type Sorter struct {
	// Parts, if set, has the part of each row that Start is given.
	Parts []uint16

	room   []uint64
	picked Scored

	// These are what Start has left for Next. order has the rows that are still to come.
	predictions     []float32
	rows            *objective.Rows
	output, outputs int
	order           []uint64
}

func (s *Sorter) roomFor(rows int) []uint64 {
	s.room = slices.Grow(s.room[:0], 2*rows)[:2*rows]
	return s.room
}

// sort returns all rows in order.
func (s *Sorter) sort(rows Scored) Scored {
	return s.pick(rows, 1, sorting.Descending(rows.Scores, len(rows.Scores), 1, s.roomFor(len(rows.Scores))))
}

// pick returns the rows in order. Their scores lie stride apart.
func (s *Sorter) pick(rows Scored, stride int, order []uint64) Scored {
	p := Scored{Scores: s.picked.Scores[:0], Labels: s.picked.Labels[:0], Weights: s.picked.Weights[:0], Parts: s.picked.Parts[:0]}
	for _, item := range order {
		row := int(uint32(item))
		p.Scores = append(p.Scores, rows.Scores[row*stride])
		p.Labels = append(p.Labels, rows.Labels[row])
		if len(rows.Weights) > 0 {
			p.Weights = append(p.Weights, rows.Weights[row])
		}
		if len(rows.Parts) > 0 {
			p.Parts = append(p.Parts, rows.Parts[row])
		}
	}
	s.picked = p
	return p
}

// Start sorts a worker's rows by one of the outputs of their predictions, for Next to hand out.
func (s *Sorter) Start(predictions []float32, r *objective.Rows, output, outputs int) {
	s.predictions, s.rows, s.output, s.outputs = predictions[min(output, len(predictions)):], r, output, outputs
	s.order = sorting.Descending(s.predictions, r.Count, outputs, s.roomFor(r.Count))
}

// Next returns up to n further rows. If the outputs are classes, a label is 1 for the output's class and 0 for the others.
func (s *Sorter) Next(n int) Scored {
	n = min(n, len(s.order))
	labels := s.rows.Labels[min(s.output, len(s.rows.Labels)-1)]
	next := s.pick(Scored{Scores: s.predictions, Labels: labels, Weights: s.rows.Weights, Parts: s.Parts}, s.outputs, s.order[:n])
	s.order = s.order[n:]
	if s.outputs > len(s.rows.Labels) {
		for i, class := range next.Labels {
			next.Labels[i] = float32(oneIf(int(class) == s.output))
		}
	}
	return next
}
