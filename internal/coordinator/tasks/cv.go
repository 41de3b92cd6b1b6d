package tasks

import (
	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// crossValidate fits every candidate on every fold. A ring holds the matrices of one fold at a time, and trains all that it can on them.
// With early stopping, it returns to the folds that stopped before the mean over all did.
func crossValidate(g *group.Group, task protocol.CV, driver Driver, services Services) (protocol.Done, error) {
	j := searchJob{
		trainingJob: trainingJob{Train: task.Train, candidates: task.Candidates, holdout: task.Holdout},
		demand:      ringDemand{most: len(task.Candidates) * task.Holdout.Folds, limit: max(task.Rings, 1), slotsNeeded: 1, slotsWanted: 1},
	}
	s, err := beginSearch(g, j, driver, services)
	if err != nil {
		return protocol.Done{}, err
	}
	candidates := newGrid(s)
	if err := s.run(candidates, nil); err != nil {
		return protocol.Done{}, err
	}

	s.countAllRows()
	result := &job.CVResult{Metric: s.rule.Metric, Folds: s.folds(), Candidates: candidates.ranked(), Periods: s.data().periods}
	best := result.Candidates[0]
	summary := job.Summary{Rounds: len(best.History), BestRound: best.BestRound, Metrics: best.History[best.BestRound-1]}
	return protocol.Done{CV: result, Summary: summary}, nil
}
