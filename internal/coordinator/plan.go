package coordinator

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/cores"
	"github.com/xgbrun/xgbrun/internal/layout"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// plan shares out the rows. Workers without training rows stay out of the ring:
// libxgboost's sampling goes out of step on an empty worker.
func (t *training) plan(pools []pool, layouts []layout.Layout) ([]protocol.Plan, error) {
	var plans []protocol.Plan
	for s := range layouts {
		shares, err := t.divide(pools, s, t.recipe.Roles.Group)
		if err != nil {
			return nil, err
		}
		if s == 0 {
			for _, m := range t.members {
				m.Rows, m.Standby = shares[m].rows, shares[m].rows == 0
				if !m.Standby {
					t.working, t.state.Shares = append(t.working, m), append(t.state.Shares, m.Rows)
				}
			}
			plans = make([]protocol.Plan, len(t.working))
		}
		for i, m := range t.working {
			plans[i].Sets = append(plans[i].Sets, shares[m].Assignment)
			plans[i].Sets[s].Sparse = layouts[s].Sparse
		}
	}
	t.allot(t.working)
	if idle := len(t.members) - len(t.working); idle > 0 {
		t.warn("%d of %d workers have no training rows, and stand by", idle, len(t.members))
	}
	if resume := t.task.Resume; resume != nil && !slices.Equal(resume.Shares, t.state.Shares) && t.recipe.DependsOnSplit() {
		t.warn("the job goes on with %d workers instead of %d; with row sampling or the library's sketch, the model will differ from that of an undisturbed run",
			len(t.working), len(resume.Shares))
	}
	memory := cores.DivideMemory(allotmentsOf(t.working))
	for i, m := range t.working {
		if m.Rank == 0 && len(t.recipe.Areas()) > 0 {
			for _, rows := range t.rows[1:] {
				plans[i].Gathered += rows
			}
		}
		plans[i].Holdout, plans[i].Ranks = t.rule, t.task.Job.Group != ""
		plans[i].Memory, plans[i].Binned = memory[i], t.task.Job.Sketch != job.SketchLibrary
		plans[i].Worker, plans[i].Roles, plans[i].Params, plans[i].Classes = m.Worker, t.recipe.Roles, t.recipe.Params, t.recipe.Classes
	}
	return plans, nil
}
