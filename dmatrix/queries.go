package dmatrix

import (
	"context"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/partition"
)

// Queries lists the queries of a ranking job. Each slice has one entry for each query.
type Queries struct {
	Keys cgo.Categories
	// Sizes counts the rows of each query. First and Last are its first and
	// last row, counted from the start of the share that was searched.
	Sizes, First, Last []int64
}

// FindQueries reads the group column of a share, and lists its queries in the order in which they appear.
func FindQueries(ctx context.Context, frame partition.Frame, share partition.Share, column string) (Queries, error) {
	return findQueries(ctx, frame, share, column, maxQueries)
}

// findQueries is FindQueries, and fails if there are more than limit.
func findQueries(ctx context.Context, frame partition.Frame, share partition.Share, column string, limit int) (Queries, error) {
	var q Queries
	var row int64
	dictionary := newDictionary(limit)
	dictionary.ofQueries = true
	for _, r := range share {
		err := readGroups(ctx, frame, r, column, dictionary, func(_ int64, code int32) {
			if int(code) == len(q.Sizes) { // a new query
				q.Sizes = append(q.Sizes, 0)
				q.First = append(q.First, row)
				q.Last = append(q.Last, row)
			}
			q.Sizes[code]++
			q.Last[code] = row
			row++
		})
		if err != nil {
			return q, err
		}
	}
	q.Keys = dictionary.Categories()
	return q, nil
}

// SelectQueries selects the rows of the given Keys and Sizes from a share that
// covers them, query after query. Within a query, rows keep their order.
func SelectQueries(ctx context.Context, frame partition.Frame, share partition.Share, column string, q Queries) (Selection, error) {
	s := Selection{frame: frame}
	if err := checkQueries(column, q.Sizes, maxQueries); err != nil {
		return s, err
	}
	// For each query: the row of the spool that its next row goes to, and where its rows end there.
	next, end := make([]int, len(q.Sizes)), make([]int, len(q.Sizes))
	for i, size := range q.Sizes {
		next[i] = s.rows
		s.rows += int(size)
		end[i] = s.rows
	}
	dictionary := DictionaryOf(q.Keys)
	for _, r := range cutAtBlocks(frame, share) {
		if err := checkPickable(frame[r.Partition].Info().Name, r); err != nil {
			return s, err
		}
		p := piece{Range: r}
		err := readGroups(ctx, frame, r, column, dictionary, func(row int64, code int32) {
			if code == unknownCode {
				return
			}
			// The piece shrinks to reach from its first selected row to its last.
			if p.picks == nil {
				p.Start = row
			}
			p.End = row + 1
			p.picks = append(p.picks, pick{from: uint32(row - p.Start), to: uint32(next[code])})
			next[code]++
		})
		if err != nil {
			return s, err
		}
		if p.picks != nil {
			s.pieces = append(s.pieces, p)
		}
	}
	for i := range next {
		if next[i] != end[i] {
			return s, fault.Input("the group column %q changed while the job ran", column)
		}
	}
	return s, nil
}

// readGroups calls visit for each row of r, with its number in the partition and the code of its query.
func readGroups(
	ctx context.Context, frame partition.Frame, r partition.Range, column string, d *Dictionary, visit func(row int64, code int32),
) error {
	source := frame[r.Partition]
	row := r.Start
	for batch, err := range source.Read(ctx, []string{column}, r.Start, r.End) {
		if err != nil {
			return err
		}
		codes, err := d.codes(Column{Name: column, Role: "group"}, batch.Column(0))
		if err != nil {
			return fault.LocateIn(err, source.Info(), row)
		}
		for _, code := range codes {
			if code == nullCode {
				return fault.LocateIn(fault.Cell(column, 0, "group %q is null; drop or fill such rows", column), source.Info(), row)
			}
			visit(row, code)
			row++
		}
	}
	return nil
}
