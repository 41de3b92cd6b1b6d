package worker

import (
	"fmt"
	"slices"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/train/exact"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

// set is this worker's decoded rows of one data set. Building its matrix releases them.
type set struct {
	// The Hashes of the Table are the rowhash numbers, which follow from each row's place in the whole set.
	dmatrix.Table
	// columns says how each column of the spool was encoded.
	columns []dmatrix.Column
	// selection tells which file and row each row came from.
	selection dmatrix.Selection
	// missing counts the missing values of each feature, once the set has been surveyed.
	missing []int64
	sparse  bool
	// binWeights has the RowWeights of a training set that has been surveyed. The bins are cut by those.
	binWeights []float32
}

// field returns the columns of a field.
func (s *set) field(field cgo.Field) (columns [][]float32) {
	for _, place := range s.Fields[field] {
		columns = append(columns, s.Spool.Column(place))
	}
	return columns
}

// weights returns the weight of each row, or nil if the job has none.
func (s *set) weights() []float32 {
	if columns := s.field(cgo.Weight); columns != nil {
		return columns[0]
	}
	return nil
}

// copyRows copies what objectives and metrics need after the spool is released.
func (s *set) copyRows(peers exact.Peers, team parallel.Team) *objective.Rows {
	rows := &objective.Rows{
		Count: s.Spool.Rows(), Weights: slices.Clone(s.weights()), Queries: s.Groups, Hashes: s.Hashes,
		Peers: peers, Team: team,
	}
	if s.Fields[cgo.Weight] != nil && rows.Count == 0 { // Whether there are weights decides which collectives follow.
		rows.Weights = []float32{}
	}
	for _, labels := range s.field(cgo.Label) {
		rows.Labels = append(rows.Labels, slices.Clone(labels))
	}
	if lower := s.field(cgo.LabelLower); lower != nil {
		rows.Lower = slices.Clone(lower[0])
		rows.Upper = slices.Clone(s.field(cgo.LabelUpper)[0])
	}
	return rows
}

// column returns the values that a column holds, with the weights and hashes of their rows.
// A sparse column holds only the values that are not missing.
func (s *set) column(c int) (values, weights []float32, hashes rowhash.Hashes) {
	values, rows, sparse := s.Spool.Present(c)
	allWeights := s.binWeights
	if !sparse {
		return values, allWeights, s.Hashes
	}
	for _, row := range rows {
		hashes = append(hashes, s.Hashes[row])
		if allWeights != nil {
			weights = append(weights, allWeights[row])
		}
	}
	return values, weights, hashes
}

// checkBounds checks that no row's upper bound of a survival time is below its lower one.
func (s *set) checkBounds() error {
	lower, upper := s.field(cgo.LabelLower), s.field(cgo.LabelUpper)
	if lower == nil {
		return nil
	}
	for row, low := range lower[0] {
		if high := upper[0][row]; high < low {
			return s.badCell(s.Fields[cgo.LabelUpper][0], row, fmt.Sprintf("is %v, which is below the lower bound of %v", high, low))
		}
	}
	return nil
}

// checkQueryWeights checks that all rows of a query have one weight.
func (s *set) checkQueryWeights() error {
	weights := s.weights()
	if weights == nil {
		return nil
	}
	start := 0
	for _, size := range s.Groups {
		query := weights[start:][:size]
		if odd := slices.IndexFunc(query, func(w float32) bool { return w != query[0] }); odd >= 0 {
			return s.badCell(s.Fields[cgo.Weight][0], start+odd,
				fmt.Sprintf("is %v, but %v earlier in the same query; ranking takes one weight for each query", query[odd], query[0]))
		}
		start += int(size)
	}
	return nil
}

// badCell returns the error for the value of a column of the spool in a row, with the file and row that it came from.
func (s *set) badCell(place, row int, problem string) error {
	column := s.columns[place]
	file, rowInFile := s.selection.Locate(row)
	return fault.Locate(fault.Cell(column.Name, 0, "%s %q %s", column.Role, column.Name, problem), file, rowInFile)
}
