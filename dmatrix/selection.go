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
	// spoolRow is the row of the spool that the first row goes to. The others follow it.
	spoolRow int
	// picks, if set, lists the only rows that are selected, in ascending order, and replaces spoolRow.
	picks []pick
}

// pick selects one row. from is its offset in the piece, and to is its row in the spool.
type pick struct{ from, to uint32 }

// Select selects a share, in its order.
func Select(frame partition.Frame, share partition.Share) Selection {
	s := Selection{frame: frame}
	for _, r := range cutAtBlocks(frame, share) {
		s.pieces = append(s.pieces, piece{Range: r, spoolRow: s.rows})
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
			if !p.read(ctx, s.frame[p.Partition], columns, yield) {
				return
			}
		}
	}
}

// read yields the piece's selected rows. It returns false after an error, or if yield wants no more.
func (p piece) read(ctx context.Context, source partition.Partition, columns []string, yield func(arrow.RecordBatch, error) bool) bool {
	if len(columns) == 0 {
		columns = fieldNames(source.Info().Schema)
	}
	picks := p.picks
	var offset int64 // of the batch in the piece
	for batch, err := range source.Read(ctx, columns, p.Start, p.End) {
		if err != nil {
			yield(batch, err)
			return false
		}
		if p.picks == nil {
			if !yield(batch, nil) {
				return false
			}
			continue
		}
		end := offset + batch.NumRows()
		for len(picks) > 0 && int64(picks[0].from) < end {
			n := consecutive(picks, end)
			from := int64(picks[0].from) - offset
			run := batch.NewSlice(from, from+int64(n))
			more := yield(run, nil)
			run.Release()
			if !more {
				return false
			}
			picks = picks[n:]
		}
		offset = end
	}
	return true
}

func fieldNames(schema *arrow.Schema) []string {
	var names []string
	for _, field := range schema.Fields() {
		names = append(names, field.Name)
	}
	return names
}

// consecutive counts the picks, from the first on, whose rows follow each other and lie before offset end.
func consecutive(picks []pick, end int64) int {
	n := 1
	for n < len(picks) && picks[n].from == picks[n-1].from+1 && int64(picks[n].from) < end {
		n++
	}
	return n
}

// Locate returns the partition's name, and the row in it from 0, that a row of the spool came from.
func (s Selection) Locate(row int) (string, int64) {
	for _, p := range s.pieces {
		if offset, ok := p.offsetOf(row); ok {
			info := s.frame[p.Partition].Info()
			if info.SourceRow != nil {
				return info.Name, info.SourceRow(p.Start + offset)
			}
			return info.Name, p.Start + offset
		}
	}
	return "", 0
}

// offsetOf returns where in the piece a row of the spool came from, or false if it came from another piece.
func (p piece) offsetOf(spoolRow int) (int64, bool) {
	if p.picks == nil {
		offset := int64(spoolRow - p.spoolRow)
		return offset, offset >= 0 && offset < p.Rows()
	}
	i := slices.IndexFunc(p.picks, func(picked pick) bool { return int(picked.to) == spoolRow })
	if i < 0 {
		return 0, false
	}
	return int64(p.picks[i].from), true
}

// cutAtBlocks cuts a share into pieces, between blocks, so that no block is decoded
// twice. Small blocks stay together, because each piece opens its file anew.
func cutAtBlocks(frame partition.Frame, share partition.Share) partition.Share {
	const mostPieces, fewestRows = 256, 1 << 15
	target := max(share.Rows()/mostPieces, fewestRows)
	var pieces partition.Share
	for _, r := range share {
		var end int64
		for _, rows := range frame[r.Partition].Info().Blocks {
			end += rows
			if end-r.Start >= target && end < r.End {
				pieces = append(pieces, partition.Range{Partition: r.Partition, Start: r.Start, End: end})
				r.Start = end
			}
		}
		pieces = append(pieces, r)
	}
	return pieces
}
