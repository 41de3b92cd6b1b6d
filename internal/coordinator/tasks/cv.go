package tasks

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/job"
)

// crossValidate reads the rows once. For each fold it builds matrices, and fits every candidate on them.
// Only candidates of different shapes, as with another max_bin, need matrices of their own.
// With early stopping, it then returns to the folds that stopped before the mean over all did.
func crossValidate(g *group.Group, task protocol.CV, driver Driver, services Services) (protocol.Done, error) {
	j := trainingJob{Train: task.Train, candidates: task.Candidates, slots: 1,
		holdout: holdout.Rule{Folds: task.Folds, Time: task.Time, Gap: task.Gap}}
	data, err := load(g, j, services)
	if err != nil {
		return protocol.Done{}, err
	}
	if err := checkComparable(data); err != nil {
		return protocol.Done{}, err
	}

	rule := stoppingRule(j.Job, data.specs[0], services.Metrics)
	announceStopping(g, rule, "as a mean over the folds")

	s := newSearch(task, rule)
	for batches := s.nextBatches(data); len(batches) > 0; batches = s.nextBatches(data) {
		for _, batch := range batches {
			if err := s.runBatch(g, data, batch, driver, services.Metrics); err != nil {
				return protocol.Done{}, err
			}
		}
	}

	for i, rows := range data.plan.shares() { // The summary counts all rows, not those of the last fold.
		data.plan.working[i].Rows = rows
	}
	result := s.rankCandidates()
	result.Periods = data.periods
	best := result.Candidates[0]
	summary := job.Summary{Rounds: len(best.History), BestRound: best.BestRound, Metrics: best.History[best.BestRound-1]}
	return protocol.Done{CV: result, Summary: summary}, nil
}

// checkComparable checks that one metric can compare all candidates.
func checkComparable(data dataset) error {
	watched := data.specs[0].Watched()
	if watched == "" {
		return fault.Input("cross-validation needs a metric; set eval_metric")
	}
	// Some default metrics take their name, or their meaning, from a parameter.
	renamed := slices.ContainsFunc(data.specs, func(spec *modelspec.Spec) bool { return spec.Watched() != watched })
	_, searchesSlope := data.plan.job.candidates[0]["huber_slope"]
	if renamed || (searchesSlope && watched == "mphe") {
		return fault.Input("the metric %s changes with the parameters that are searched, "+
			"so it cannot compare them; set another eval_metric", watched)
	}
	return nil
}
