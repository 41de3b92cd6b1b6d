package worker

import (
	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/objective"
)

// countClasses counts the rows of each class in the training set of the next build.
func (w *worker) countClasses(protocol.CountClassesRequest) (reply protocol.CountClassesReply, err error) {
	for _, label := range w.dataset.sets[0].field(cgo.Label)[0] {
		for len(reply.Counts) <= int(label) {
			reply.Counts = append(reply.Counts, 0)
		}
		reply.Counts[int(label)]++
	}
	return reply, nil
}

// weightClasses gives the training rows the weights of their classes, if there are any. The column of weights stays as it is.
func (s *set) weightClasses(classWeights []float64) {
	s.ClassWeights = classWeights
	s.binWeights = s.RowWeights()
}

// fittedRows returns the training rows as the objective sees them: with the weights of their classes, which metrics go without.
func (s *set) fittedRows(rows *objective.Rows) *objective.Rows {
	if s.ClassWeights == nil {
		return rows
	}
	weighted := *rows
	weighted.Weights = s.RowWeights()
	return &weighted
}
