package tasks

import (
	"testing"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

func TestClassesAreBalancedOverAllWorkersAndEmptyOnesDoNotCount(t *testing.T) {
	counts := [][]int64{{5}, nil, {3, 0, 2}}
	g := assemble(t, job.Cluster{}, []string{"a", "a", "a"}, func(rank int, _ any) any {
		return protocol.CountClassesReply{Counts: counts[rank]}
	})
	p := plan{working: g.Members()}
	p.job.Job.ClassWeight = job.ClassWeightBalanced
	weights, err := classWeights(g.Group, p)
	succeed(t, err)
	expectEqual(t, weights, []float64{0.625, 0, 2.5})
}
