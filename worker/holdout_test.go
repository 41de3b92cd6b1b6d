package worker

import (
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/job"
)

// firstFeatures returns the values of the first feature in the training and the validation set.
func firstFeatures(w *worker) (train, valid []float32) {
	sets := w.dataset.sets
	return slices.Clone(sets[0].Spool.Column(0)), slices.Clone(sets[1].Spool.Column(0))
}

func TestEachRowIsInOneFoldAndEachFoldHasItsPartOfEachClass(t *testing.T) {
	w := scannedWorker(t, sampleTable("row: 0,1,2,3,4,5,6,7,8", "y: 0,0,0,0,0,0,1,1,1"), job.Job{}, holdout.Rule{Folds: 3})
	expectEqual(t, must(w.countStrata(protocol.CountStrataRequest{})).Counts, []int64{9})
	expectEqual(t, must(w.countStrata(protocol.CountStrataRequest{ByClass: true})).Counts, []int64{6, 3})
	whole := must(w.survey(protocol.SurveyRequest{})).Sets[0].Fingerprints

	everyRow := []float32{0, 1, 2, 3, 4, 5, 6, 7, 8}
	var heldOut []float32
	for fold := range 3 {
		request := protocol.SplitRequest{Rule: holdout.Rule{Fold: fold, Folds: 3}, ByClass: true, Before: []int64{0, 0}}
		expectEqual(t, must(w.split(request)), protocol.SplitReply{TrainRows: 6, ValidRows: 3})
		train, valid := firstFeatures(w)
		expectEqual(t, slices.Sorted(slices.Values(slices.Concat(train, valid))), everyRow)
		heldOut = append(heldOut, valid...)

		sets := must(w.survey(protocol.SurveyRequest{})).Sets
		expectEqual(t, w.dataset.sets[1].field(cgo.Label), [][]float32{{0, 0, 1}})
		expectEqual(t, sets[0].Fingerprints[0]+sets[1].Fingerprints[0], whole[0])
	}
	expectEqual(t, slices.Sorted(slices.Values(heldOut)), everyRow)
}

func TestAWorkerHoldsOutTheRowsThatALoneOneWould(t *testing.T) {
	rule := holdout.Rule{Fraction: 0.4}
	heldOf := func(rows, labels string, before int64) []float32 {
		w := scannedWorker(t, sampleTable("row: "+rows, "y: "+labels), job.Job{}, rule)
		must(w.split(protocol.SplitRequest{Rule: rule, Before: []int64{before}}))
		if w.dataset.whole != nil {
			t.Error("the rows as they were read are kept, though no other split follows")
		}
		_, valid := firstFeatures(w)
		return valid
	}
	alone := heldOf("0,1,2,3,4,5,6,7,8,9", "0,0,0,0,0,0,0,0,0,0", 0)
	expectEqual(t, len(alone), 4)
	expectEqual(t, slices.Concat(heldOf("0,1,2,3", "0,0,0,0", 0), heldOf("4,5,6,7,8,9", "0,0,0,0,0,0", 4)), alone)
}

func TestQueriesAreHeldOutWholeAndOnlyRankingKeepsThem(t *testing.T) {
	rows := sampleTable("size: 1,2,3,2,3,3", "query: 7,8,9,8,9,9", "y: 0,0,0,0,0,0")
	for _, j := range []job.Job{{Group: "query"}, {SplitBy: "query"}} {
		w := scannedWorker(t, rows, j, holdout.Rule{Folds: 3})
		for fold := range 3 {
			must(w.split(protocol.SplitRequest{Rule: holdout.Rule{Fold: fold, Folds: 3}, Before: []int64{0}}))
			_, valid := firstFeatures(w)
			size := int(valid[0])
			expectEqual(t, valid, slices.Repeat(valid[:1], size))
			var groups []uint32
			if j.Group != "" {
				groups = []uint32{uint32(size)}
			}
			expectEqual(t, w.dataset.sets[1].Groups, groups)
		}
	}
}
