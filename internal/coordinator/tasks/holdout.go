package tasks

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
)

// countStrata returns, for each working member, how many units of each stratum come before its own in the whole set.
func countStrata(g *group.Group, p plan, byClass bool) ([][]int64, error) {
	replies, err := group.AskAll(g, p.working, protocol.CountStrata, protocol.CountStrataRequest{ByClass: byClass})
	if err != nil {
		return nil, err
	}
	strata := 0
	for _, reply := range replies {
		strata = max(strata, len(reply.Counts))
	}
	before := make([][]int64, len(replies))
	sums := make([]int64, strata)
	for _, i := range p.inRowOrder() {
		before[i] = slices.Clone(sums)
		for stratum, n := range replies[i].Counts {
			sums[stratum] += n
		}
	}
	return before, nil
}

// makeSets has the workers make the sets of the next build, and returns the rows of each.
func makeSets(g *group.Group, data dataset, rule holdout.Rule) (rows []int64, err error) {
	if rule.Share() > 0 {
		return holdOut(g, data, rule)
	}
	if data.plan.job.slots > 0 { // The build uses up its sets, so it gets copies.
		_, err = group.AskAll(g, data.plan.working, protocol.Split, protocol.SplitRequest{})
	}
	return data.plan.scannedRows(), err
}

// holdOut has the workers split their rows into a training and a validation set, and returns the rows of those two.
func holdOut(g *group.Group, data dataset, rule holdout.Rule) ([]int64, error) {
	working := data.plan.working
	request := protocol.SplitRequest{Rule: rule}
	if rule.Time != "" {
		var err error
		request.Window = data.windows[rule.Fold]
		if request.Categories, err = findCategories(g, data, request.Window); err != nil {
			return nil, err
		}
	}
	replies, err := group.Ask(g, working, protocol.Split, func(i int) protocol.SplitRequest {
		if rule.Time == "" {
			request.ByClass, request.Before = data.specs[0].Classifies(), data.strataBefore[i]
		}
		return request
	})
	if err != nil {
		return nil, err
	}
	var trainRows, validRows int64
	for i, reply := range replies {
		working[i].Rows = reply.TrainRows
		trainRows += reply.TrainRows
		validRows += reply.ValidRows
	}
	if trainRows == 0 || validRows == 0 {
		return nil, fault.Input("there are too few rows or groups to hold out %.3g of them: "+
			"that gives %d to train on and %d to validate on", rule.Share(), trainRows, validRows)
	}
	for _, m := range working {
		if m.Rows == 0 && data.plan.job.exposesMatrices { // Its matrix would have a row of padding.
			return nil, fault.Input("all rows of %v are held out, so it has none to train on; use fewer workers", m)
		}
	}
	return []int64{trainRows, validRows}, nil
}
