package dmatrix

import (
	"context"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/partition"
)

// Selection is some rows of a frame, and the order that they get in a Spool.
type Selection struct {
	frame  partition.Frame
	pieces []piece
	rows   int
}

// piece is a range that is decoded on its own.
type piece struct {
	partition.Range
	// Its rows go to the spool from at on. But if picks is set, only those do.
	at    int
	picks []pick
}

// pick sends the row at offset from in a piece to row to of the spool.
type pick struct{ from, to uint32 }

// Select selects a share, in its order.
func Select(frame partition.Frame, share partition.Share) Selection {
	s := Selection{frame: frame}
	for _, r := range split(frame, share) {
		s.pieces = append(s.pieces, piece{Range: r, at: s.rows})
		s.rows += int(r.Rows())
	}
	return s
}

// Rows returns the number of rows.
func (s Selection) Rows() int { return s.rows }

// Read yields the selected rows in the order of the frame, with the named
// columns or else all. A batch is valid until the next one is asked for.
func (s Selection) Read(ctx context.Context, columns ...string) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for _, p := range s.pieces {
			source, names, picks, offset := s.frame[p.Partition], columns, p.picks, int64(0)
			if len(names) == 0 {
				for _, field := range source.Info().Schema.Fields() {
					names = append(names, field.Name)
				}
			}
			for batch, err := range source.Read(ctx, names, p.Start, p.End) {
				if err != nil || p.picks == nil {
					if !yield(batch, err) || err != nil {
						return
					}
					continue
				}
				for len(picks) > 0 && int64(picks[0].from) < offset+batch.NumRows() {
					from, n := int64(picks[0].from)-offset, 1
					for n < len(picks) && picks[n].from == picks[n-1].from+1 && from+int64(n) < batch.NumRows() {
						n++
					}
					run := batch.NewSlice(from, from+int64(n))
					more := yield(run, nil)
					if run.Release(); !more {
						return
					}
					picks = picks[n:]
				}
				offset += batch.NumRows()
			}
		}
	}
}

// Locate returns the partition's name, and the row in it from 0, that a row of the spool came from.
func (s Selection) Locate(row int) (string, int64) {
	for _, p := range s.pieces {
		offset := row - p.at
		if p.picks != nil {
			if offset = slices.IndexFunc(p.picks, func(p pick) bool { return int(p.to) == row }); offset >= 0 {
				offset = int(p.picks[offset].from)
			}
		}
		if offset >= 0 && int64(offset) < p.Rows() {
			return s.frame[p.Partition].Info().Name, p.Start + int64(offset)
		}
	}
	return "", 0
}

// split cuts a share between blocks, so that no block is decoded twice. Small
// blocks stay together, because each piece opens its file anew.
func split(frame partition.Frame, share partition.Share) partition.Share {
	const mostPieces, fewestRows = 256, 1 << 15
	target := max(share.Rows()/mostPieces, fewestRows)
	var pieces partition.Share
	for _, r := range share {
		var end int64
		for _, rows := range frame[r.Partition].Info().Blocks {
			if end += rows; end-r.Start >= target && end < r.End {
				pieces = append(pieces, partition.Range{Partition: r.Partition, Start: r.Start, End: end})
				r.Start = end
			}
		}
		pieces = append(pieces, r)
	}
	return pieces
}
