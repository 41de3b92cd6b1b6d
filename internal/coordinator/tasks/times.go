package tasks

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/rolling"
	"github.com/xgbrun/xgbrun/job"
)

// findPeriods places the rolling folds among the times that the workers have read, and tells the user where they are.
func findPeriods(g *group.Group, p plan) ([]rolling.Window, []job.Period, error) {
	windows, periods, err := p.axis.Folds(p.job.holdout.Folds, func(edges []rolling.Time) ([]rolling.Bucket, error) {
		replies, err := group.AskAll(g, p.working, protocol.CountTimes, protocol.CountTimesRequest{Edges: edges})
		if err != nil {
			return nil, err
		}
		total := make([]rolling.Bucket, len(edges)+1)
		for _, reply := range replies {
			rolling.Merge(total, reply.Buckets)
		}
		return total, nil
	})
	if err != nil {
		return nil, nil, err
	}
	for k, period := range periods {
		train, valid := period.Train, period.Valid
		g.Notef("fold %d trains on %s to %s (%d rows), and validates on %s to %s (%d rows)",
			k+1, train.From, train.To, train.Rows, valid.From, valid.To, valid.Rows)
	}
	return windows, periods, nil
}

// findCategories returns the Categories of a rolling fold's protocol.SplitRequest.
func findCategories(g *group.Group, data dataset, window rolling.Window) ([][]bool, error) {
	isCategorical := func(feature signature.Feature) bool { return feature.Categorical }
	if data.plan.job.InitModel != nil || !slices.ContainsFunc(data.specs[0].Roles.Features, isCategorical) {
		return nil, nil // An initial model has fixed the categories.
	}
	replies, err := group.AskAll(g, data.plan.working, protocol.FindCategories, protocol.FindCategoriesRequest{Window: window})
	if err != nil {
		return nil, err
	}
	all := replies[0].Used
	for _, reply := range replies[1:] {
		for f, used := range reply.Used {
			for code, isUsed := range used {
				all[f][code] = all[f][code] || isUsed
			}
		}
	}
	return all, nil
}
