package worker

import (
	"math"
	"runtime/debug"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/train/evaluation"
)

// hold scores the worker's rows with each model, a batch at a time, and keeps the predictions with the labels.
func (w *worker) hold(request protocol.HoldRequest) (reply protocol.HoldReply, err error) {
	debug.SetGCPercent(protocol.HoldSlackPercent) // Most of the heap stays, and gives the collector nothing to scan.
	share := &evaluation.Share{Spec: request.Spec, FirstRow: request.Rows.First, FirstQuery: request.FirstQuery, Threads: request.Threads}
	share.Rows.Count = int(request.Rows.Rows())
	for _, size := range request.Rows.Queries.Sizes {
		share.Rows.Queries = append(share.Rows.Queries, uint32(size))
	}
	roles := newRoleReader(share, request.Scorings[0].Job.Text)

	for i, scoring := range request.Scorings {
		m := request.Spec.Models[i]
		sink := &holder{placer: newPlacer(request), outputs: m.Outputs, margins: make([]float32, share.Rows.Count*m.Outputs)}
		if i == 0 {
			sink.roles = roles
		}
		scoring.Share, scoring.Threads = request.Rows.Share, request.Threads
		err := w.withPrediction(scoring, func(s *prediction) error {
			err := s.scoreShare(sink)
			reply.Unseen = append(reply.Unseen, s.scorer.Unseen())
			return err
		})
		if err != nil {
			return reply, err
		}
		if sink.placed != share.Rows.Count {
			return reply, errRowsChanged
		}
		parallel.Goroutines(request.Threads).Spans(share.Rows.Count, func(from, to int) {
			m.Link(sink.margins[from*m.Outputs : to*m.Outputs])
		})
		share.Predictions = append(share.Predictions, sink.margins)
	}
	w.held = share
	reply.Contents, reply.Negative = share.Contents(request.AllRows), roles.negative
	return reply, nil
}

var errRowsChanged = fault.Input("the data changed while the job ran")

// withPrediction loads a model for the time of one call of use. The partitions then give their columns as before, for the next model.
func (w *worker) withPrediction(request protocol.ScoreRequest, use func(*prediction) error) error {
	original := w.frames[0]
	w.frames[0] = slices.Clone(original)
	defer func() { w.frames[0] = original }()
	s, err := w.newPrediction(request)
	if err != nil {
		return err
	}
	defer s.model.Close()
	return use(s)
}

// holder is the scoreSink that keeps one model's margins.
type holder struct {
	*placer
	outputs int
	margins []float32
	// roles, if set, takes the kept columns.
	roles *roleReader
}

func (h *holder) room() int64 { return math.MaxInt64 }

func (h *holder) write(batch arrow.RecordBatch) error {
	columns := batch.Columns()
	kept, scores := columns[:len(columns)-h.outputs], columns[len(columns)-h.outputs:]
	rows, err := h.place(batch)
	if err != nil {
		return err
	}
	for output, column := range scores {
		for i, margin := range column.(*array.Float32).Float32Values() {
			if math.IsNaN(float64(margin)) {
				return fault.Input("the model gives some rows a score that is not a number")
			}
			if rows[i] >= 0 {
				h.margins[rows[i]*h.outputs+output] = margin
			}
		}
	}
	if h.roles == nil {
		return nil
	}
	return h.roles.read(kept, rows)
}

// placer says where in the share each row that is read goes. The rows of a query become adjacent.
type placer struct {
	// placed counts the rows so far, of capacity.
	placed, capacity int
	// With queries, group gives the number of a row's. Each query's rows go from next up to end.
	group     dmatrix.Column
	next, end []int
}

func newPlacer(request protocol.HoldRequest) *placer {
	p := &placer{capacity: int(request.Rows.Rows())}
	if request.Spec.Group == "" {
		return p
	}
	p.group = dmatrix.Column{Name: request.Spec.Group, Role: "group", Dictionary: dmatrix.DictionaryOf(request.Rows.Queries.Keys)}
	var start int
	for _, size := range request.Rows.Queries.Sizes {
		p.next = append(p.next, start)
		start += int(size)
		p.end = append(p.end, start)
	}
	return p
}

// place returns the place of each row of a batch, or -1 for one whose query is another worker's.
func (p *placer) place(batch arrow.RecordBatch) ([]int, error) {
	rows := make([]int, batch.NumRows())
	if p.next == nil {
		for i := range rows {
			rows[i] = p.placed + i
		}
		if p.placed += len(rows); p.placed > p.capacity {
			return nil, errRowsChanged
		}
		return rows, nil
	}
	queries := make([]float32, len(rows))
	if err := p.group.Encode(queries, batch.Column(batch.Schema().FieldIndices(p.group.Name)[0])); err != nil {
		return nil, err
	}
	for i, number := range queries {
		rows[i] = -1
		if math.IsNaN(float64(number)) {
			continue
		}
		query := int(number)
		if p.next[query] == p.end[query] {
			return nil, errRowsChanged
		}
		rows[i] = p.next[query]
		p.next[query]++
		p.placed++
	}
	return rows, nil
}

// sums adds up parts of the rows that the worker holds.
func (w *worker) sums(request evaluation.SumsRequest) (protocol.SumsReply, error) {
	return protocol.SumsReply{Parts: w.held.Sums(request)}, nil
}

// sortedParts returns the next of those rows in the order of their scores.
func (w *worker) sortedParts(request evaluation.SortedRequest) (protocol.SortedPartsReply, error) {
	next := w.held.Sorted(request)
	return protocol.SortedPartsReply{Scores: next.Scores, Labels: next.Labels, Weights: next.Weights, Parts: next.Parts}, nil
}
