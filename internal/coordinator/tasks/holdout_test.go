package tasks

import (
	"testing"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/job"
)

func TestStrataAreCountedInTheOrderOfTheRowsAndNotOfTheRanks(t *testing.T) {
	counts := [][]int64{{5, 1}, {2}, {1, 3, 4}}
	g := assemble(t, job.Cluster{}, []string{"a", "b", "c"}, func(rank int, _ any) any {
		return protocol.CountStrataReply{Counts: counts[rank]}
	})
	p := plan{working: g.Members()}
	for _, first := range []int64{10, 0, 2} {
		p.scans = append(p.scans, protocol.ScanRequest{Sets: []protocol.Assignment{{First: first}}})
	}
	before, err := countStrata(g.Group, p, true)
	succeed(t, err)
	expectEqual(t, before, [][]int64{{3, 3, 4}, {0, 0, 0}, {2, 0, 0}})
}

func TestHoldingOutMustLeaveRowsOnBothSides(t *testing.T) {
	var j trainingJob
	split := func(replies ...protocol.SplitReply) ([]int64, error) {
		g := assemble(t, job.Cluster{}, []string{"a", "b"}, func(rank int, _ any) any { return replies[rank] })
		data := dataset{plan: plan{job: j, working: g.Members()}, specs: []*modelspec.Spec{{}}, strataBefore: make([][]int64, 2)}
		return holdOut(g.Group, data, holdout.Rule{Folds: 3})
	}
	rows, err := split(protocol.SplitReply{TrainRows: 4, ValidRows: 2}, protocol.SplitReply{TrainRows: 1})
	succeed(t, err)
	expectEqual(t, rows, []int64{5, 2})

	_, err = split(protocol.SplitReply{TrainRows: 1}, protocol.SplitReply{TrainRows: 1})
	expectRefusal(t, err, "there are too few rows or groups to hold out 0.333 of them: that gives 2 to train on and 0 to validate on")
	_, err = split(protocol.SplitReply{TrainRows: 2}, protocol.SplitReply{ValidRows: 1})
	succeed(t, err)
	j.exposesMatrices = true
	_, err = split(protocol.SplitReply{TrainRows: 2}, protocol.SplitReply{ValidRows: 1})
	expectRefusal(t, err, "all rows of rank 1 on b are held out, so it has none to train on; use fewer workers")
}
