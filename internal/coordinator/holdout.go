package coordinator

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/holdout"
	"github.com/xgbrun/xgbrun/internal/protocol"
)

// countStrata hands out what was agreed, and learns how many units of each stratum come before each worker's.
func (t *training) countStrata() error {
	strata, err := askAll[protocol.Strata](t.group, t.working, t.agreed())
	if err != nil {
		return err
	}
	// With local data, the rows are not in the order of the ranks.
	order := make([]int, len(strata))
	var sums []int64
	for i, s := range strata {
		order[i], sums = i, append(sums, make([]int64, max(len(s.Counts)-len(sums), 0))...)
	}
	slices.SortFunc(order, func(a, b int) int { return int(t.plans[a].Sets[0].First - t.plans[b].Sets[0].First) })
	t.before = make([][]int64, len(strata))
	for _, i := range order {
		t.before[i] = slices.Clone(sums)
		for stratum, n := range strata[i].Counts {
			sums[stratum] += n
		}
	}
	return nil
}

// holdOut has the workers split their rows into a training and a validation set.
func (t *training) holdOut(rule holdout.Rule) ([]protocol.Survey, error) {
	surveys, err := ask[protocol.Survey](t.group, t.working, func(i int) any {
		return protocol.Split{Rule: rule, Before: t.before[i], Params: t.recipe.Params}
	})
	if err != nil {
		return nil, err
	}
	clear(t.rows)
	for i, survey := range surveys {
		t.working[i].Rows = survey.Sets[0].Rows
		t.rows[0], t.rows[1] = t.rows[0]+survey.Sets[0].Rows, t.rows[1]+survey.Sets[1].Rows
	}
	switch idle := slices.IndexFunc(t.working, func(m *member) bool { return m.Rows == 0 }); {
	case t.rows[0] == 0 || t.rows[1] == 0:
		return nil, fault.Input("there are too few rows or groups to hold out %.3g of them: that gives %d to train on and %d to validate on", rule.Share(), t.rows[0], t.rows[1])
	case idle >= 0:
		return nil, fault.Input("all rows of %v are held out, so it has none to train on; use fewer workers", t.working[idle])
	}
	return surveys, nil
}
