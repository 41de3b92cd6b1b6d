package dmatrix

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// A reader holds a page in memory for each column that it reads, so these bound the columns of one task.
// A task should still be as wide as it can, because each one opens its file anew.
const (
	// typicalPageRows is a length that pages rarely exceed.
	typicalPageRows = 1 << 18
	// maxBufferedValues is the most values that the pages of one task may hold.
	maxBufferedValues = 1 << 20
)

// Fill decodes the selected rows into the spool, which must have their number and
// that of columns, on up to threads goroutines. Of several bad values it reports
// the first, whatever the timing. Columns with Divert come last, and the spool has no room for them.
func (s *Spool) Fill(ctx context.Context, selection Selection, columns []Column, threads int) error {
	var places SparsePlaces
	if s.sparse > 0 {
		places = PlacesOf(namesOf(columns[:s.sparse]))
	}
	runs := make([][]sparseRun, len(selection.pieces))

	var first firstError
	var group errgroup.Group
	group.SetLimit(threads)
	for p, piece := range selection.pieces {
		width := len(columns)
		if !selection.frame[piece.Partition].Info().RowWise && s.sparse == 0 {
			width = columnsPerTask(len(columns), piece.Rows(), len(selection.pieces), threads)
		}
		for from := s.sparse; from < len(columns) && !first.before(p); from += width {
			to := min(from+width, len(columns))
			task := fillTask{
				piece: piece, columns: columns[from:to], dst: s.columns[min(from, len(s.columns)):],
				sparseFeatures: s.sparse, places: places, runs: &runs[p],
			}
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
	for i, column := range columns[:len(s.columns)] {
		column.Dictionary.unknownToMissing(s.columns[i])
		s.Rest()
	}
	return nil
}

// columnsPerTask returns how many columns of a piece one task decodes.
func columnsPerTask(columns int, pieceRows int64, pieces, threads int) int {
	// Aim at two tasks for each thread. With few pieces, that takes dividing the columns.
	tasksPerPiece := 1 + (2*threads-1)/pieces
	pageRows := int(min(max(pieceRows, 1), typicalPageRows))
	return min(1+(columns-1)/tasksPerPiece, maxBufferedValues/pageRows)
}

// fillTask decodes some columns of one piece.
type fillTask struct {
	piece
	columns []Column
	// dst has the spool's room for each of columns that is not diverted.
	dst [][]float32
	// buffer holds one column of a batch, from which the piece's picks are taken.
	buffer []float32

	// If sparseFeatures is not 0, the task also reads that many sparse features, and appends a run for each batch.
	sparseFeatures int
	places         SparsePlaces
	runs           *[]sparseRun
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
	if t.sparseFeatures > 0 {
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
			return fault.LocateIn(bad, source.Info(), t.Start+int64(done))
		}
		done += int(batch.NumRows())
	}
	if int64(done) != t.Rows() {
		return fault.File(source.Info().Name, "", "it gave %d rows instead of %d", done, t.Rows())
	}
	return nil
}

// store encodes a batch that starts at row offset of the piece. Of several bad values it returns the one in the earliest row.
func (t *fillTask) store(batch arrow.RecordBatch, offset int) (bad *job.Error) {
	n := int(batch.NumRows())
	inBatch, _ := slices.BinarySearchFunc(t.picks, offset+n, func(p pick, end int) int { return cmp.Compare(int(p.from), end) })
	picks := t.picks[:inBatch]
	for i, column := range t.columns {
		var err error
		if column.Divert != nil {
			err = column.Divert(batch.Column(i), t.selected(picks, offset, n))
		} else {
			err = t.storeColumn(i, batch.Column(i), picks, offset)
		}
		if err != nil {
			if cell := fault.From(err); bad == nil || cell.Row < bad.Row {
				bad = cell
			}
		}
	}
	if t.sparseFeatures > 0 {
		rows := t.places.Rows(batch.Column(len(t.columns)), t.sparseFeatures)
		*t.runs = append(*t.runs, sparseRun{rows, t.spoolRows(picks, offset, n)})
	}
	t.picks = t.picks[inBatch:]
	return bad
}

// storeColumn encodes the i-th column of a batch. picks are those among its rows.
func (t *fillTask) storeColumn(i int, values arrow.Array, picks []pick, offset int) error {
	n := values.Len()
	if t.picks == nil {
		return t.columns[i].encode(t.dst[i][t.spoolRow+offset:][:n], values)
	}
	t.buffer = slices.Grow(t.buffer[:0], n)[:n]
	err := t.columns[i].encode(t.buffer, values)
	for _, p := range picks {
		t.dst[i][p.to] = t.buffer[int(p.from)-offset]
	}
	return err
}

// selected yields, for each selected one of n rows from offset on, its index among those and its row in the spool.
// picks are those among these rows.
func (t *fillTask) selected(picks []pick, offset, n int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		if t.picks == nil {
			for i := range n {
				if !yield(i, t.spoolRow+offset+i) {
					return
				}
			}
		}
		for _, p := range picks {
			if !yield(int(p.from)-offset, int(p.to)) {
				return
			}
		}
	}
}

// spoolRows returns the row of the spool, or nowhere, for each of n rows from offset on. picks are those among these rows.
func (t *fillTask) spoolRows(picks []pick, offset, n int) []uint32 {
	rows := slices.Repeat([]uint32{nowhere}, n)
	for i, row := range t.selected(picks, offset, n) {
		rows[i] = uint32(row)
	}
	return rows
}

// firstError keeps the error that reading row by row would have met first.
type firstError struct {
	mu            sync.Mutex
	err           *job.Error
	piece, column int
}

// offer keeps err, which may be nil, if it comes before the error so far.
func (f *firstError) offer(err *job.Error, piece, column int) {
	if err == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err == nil || cmp.Or(cmp.Compare(piece, f.piece), cmp.Compare(err.Row, f.err.Row), cmp.Compare(column, f.column)) < 0 {
		f.err = err
		f.piece, f.column = piece, column
	}
}

// before reports whether an earlier piece has an error, so that this one need not be read.
func (f *firstError) before(piece int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err != nil && f.piece < piece
}
