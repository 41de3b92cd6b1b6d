package tasks

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
)

// classWeights returns the weight of each class in the training set of the next build, or nil if the job does not weight them.
func classWeights(g *group.Group, p plan) ([]float64, error) {
	if p.job.Job.ClassWeight == "" {
		return nil, nil
	}
	replies, err := group.AskAll(g, p.working, protocol.CountClasses, protocol.CountClassesRequest{})
	if err != nil {
		return nil, err
	}
	var counts []int64
	for _, reply := range replies {
		for class, n := range reply.Counts {
			if class == len(counts) {
				counts = append(counts, 0)
			}
			counts[class] += n
		}
	}
	return balancedWeights(counts), nil
}

// balancedWeights returns the weights under which each class that has rows adds up to the same, and a row has 1 on average.
func balancedWeights(counts []int64) []float64 {
	var rows, classes int64
	for _, n := range counts {
		rows += n
		if n > 0 {
			classes++
		}
	}
	weights := make([]float64, len(counts))
	for class, n := range counts {
		if n > 0 {
			weights[class] = float64(rows) / float64(classes*n)
		}
	}
	return weights
}

// warnOfIdleFeatureWeights warns if the job has feature weights, but none of its fits goes by them.
func warnOfIdleFeatureWeights(g *group.Group, j trainingJob, specs []*modelspec.Spec) {
	usesWeights := func(spec *modelspec.Spec) bool { return spec.FeatureWeights() != nil }
	if len(j.Job.FeatureWeights) > 0 && !slices.ContainsFunc(specs, usesWeights) {
		g.Warn("--feature-weight has no effect unless colsample_bytree, colsample_bylevel or colsample_bynode is below 1")
	}
}
