package dmatrix

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// Each open column holds buffers for its pages, which are rarely longer than
// pageRows. But each task opens its file anew, so it should not be too narrow.
const pageRows, openValues = 1 << 18, 1 << 20

// Fill decodes the selected rows into the spool, which must have their number and
// that of columns, on up to threads goroutines. Of several bad values it reports
// the first, whatever the timing.
func (s *Spool) Fill(ctx context.Context, selection Selection, columns []Column, threads int) error {
	// With few pieces, only dividing the columns keeps all threads busy.
	tasksPerPiece := 1 + (2*threads-1)/max(len(selection.pieces), 1)

	var places SparsePlaces
	if s.sparse > 0 {
		places = PlacesOf(namesOf(columns[:s.sparse]))
	}
	runs := make([][]sparseRun, len(selection.pieces))

	var first firstError
	var group errgroup.Group
	group.SetLimit(threads)
	for p, piece := range selection.pieces {
		width := min(1+(len(columns)-1)/tasksPerPiece, openValues/int(min(max(piece.Rows(), 1), pageRows)))
		if selection.frame[piece.Partition].Info().RowWise || s.sparse > 0 {
			width = len(columns)
		}
		for from := s.sparse; from < len(columns) && !first.before(p); from += width {
			to := min(from+width, len(columns))
			task := fillTask{piece: piece, columns: columns[from:to], dst: s.columns[from:to], places: places, features: s.sparse, runs: &runs[p]}
			group.Go(func() error {
				first.offer(task.run(ctx, selection), p, from)
				s.Rest()
				return ctx.Err()
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if first.err != nil {
		return first.err
	}
	if s.sparse > 0 {
		s.byColumn = transposed(slices.Concat(runs...), s.sparse, s.rows)
	}
	for i, column := range columns {
		column.Dictionary.settle(s.columns[i])
		s.Rest()
	}
	return nil
}

// fillTask decodes some columns of one piece.
type fillTask struct {
	piece
	columns []Column
	dst     [][]float32
	buffer  []float32
	// So many sparse features go to runs.
	features int
	places   SparsePlaces
	runs     *[]sparseRun
}

func namesOf(columns []Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

func (t *fillTask) run(ctx context.Context, selection Selection) *job.Error {
	names := namesOf(t.columns)
	if t.features > 0 {
		names = append(names, layout.SparseColumn)
	}
	source := selection.frame[t.Partition]
	done := 0
	for batch, err := range source.Read(ctx, names, t.Start, t.End) {
		if err != nil {
			return fault.From(err)
		}
		if bad := t.store(batch, done); bad != nil {
			if bad.Row == 0 { // It is about the column as a whole.
				return bad
			}
			return fault.Locate(bad, source.Info().Name, t.Start+int64(done))
		}
		done += int(batch.NumRows())
	}
	if int64(done) != t.Rows() {
		return fault.File(source.Info().Name, "", "it gave %d rows instead of %d", done, t.Rows())
	}
	return nil
}

func (t *fillTask) store(batch arrow.RecordBatch, offset int) (bad *job.Error) {
	n := int(batch.NumRows())
	due, _ := slices.BinarySearchFunc(t.picks, offset+n, func(p pick, end int) int { return cmp.Compare(int(p.from), end) })
	for i, column := range t.columns {
		var values []float32
		if t.picks == nil {
			values = t.dst[i][t.at+offset:][:n]
		} else {
			t.buffer = slices.Grow(t.buffer[:0], n)[:n]
			values = t.buffer
		}
		if err := column.encode(values, batch.Column(i)); err != nil {
			if cell := fault.From(err); bad == nil || cell.Row < bad.Row {
				bad = cell
			}
		}
		for _, p := range t.picks[:due] {
			t.dst[i][p.to] = values[int(p.from)-offset]
		}
	}
	if t.features > 0 {
		run := sparseRun{t.places.Rows(batch.Column(len(t.columns)), t.features), slices.Repeat([]uint32{nowhere}, n)}
		for row := 0; t.picks == nil && row < n; row++ {
			run.places[row] = uint32(t.at + offset + row)
		}
		for _, p := range t.picks[:due] {
			run.places[int(p.from)-offset] = p.to
		}
		*t.runs = append(*t.runs, run)
	}
	t.picks = t.picks[due:]
	return bad
}

// firstError keeps the error that reading row by row would have met first.
type firstError struct {
	mu            sync.Mutex
	err           *job.Error
	piece, column int
}

func (f *firstError) offer(err *job.Error, piece, column int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil && (f.err == nil || cmp.Or(cmp.Compare(piece, f.piece), cmp.Compare(err.Row, f.err.Row), cmp.Compare(column, f.column)) < 0) {
		f.err, f.piece, f.column = err, piece, column
	}
}

func (f *firstError) before(piece int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err != nil && f.piece < piece
}
