package dmatrix

import (
	"math"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/partition"
)

const (
	// maxRows is the most rows of a Spool. Picks, sparse columns, Split and Order number
	// them in 32 bits, of which the highest value is nowhere.
	maxRows = math.MaxUint32 - 1
	// maxQueries is the most queries of a share. Their codes are int32s.
	maxQueries = math.MaxInt32 - 1
)

// checkRowCount refuses more rows than a Spool can hold.
func checkRowCount(rows int64) error {
	if rows > maxRows {
		return fault.Input("%d rows are too many for one worker, which can hold at most %d; use more workers", rows, maxRows)
	}
	return nil
}

// checkQueries refuses more queries than limit, and sizes that add up to more rows than a Spool can hold.
func checkQueries(column string, sizes []int64, limit int) error {
	if len(sizes) > limit {
		return tooManyQueries(column, limit)
	}
	var rows int64
	for _, size := range sizes {
		rows += size
	}
	return checkRowCount(rows)
}

func tooManyQueries(column string, limit int) error {
	return fault.File("", column, "group %q has more than %d queries on one worker; use more workers", column, limit)
}

// checkPickable refuses a piece that is too long for the 32-bit offsets of its picks.
// Those count all rows of the piece, however few of them are selected.
func checkPickable(file string, piece partition.Range) error {
	if piece.Rows() > maxRows {
		return fault.File(file, "", "%d of its rows would be searched for queries in one piece, but the limit is %d; "+
			"divide it into smaller files", piece.Rows(), maxRows)
	}
	return nil
}
