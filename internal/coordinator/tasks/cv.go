package tasks

import (
	"fmt"
	"maps"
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
func crossValidate(g *group.Group, task protocol.CV, driver Driver, services Services) (protocol.Done, error) {
	j := trainingJob{Train: task.Train, candidates: task.Candidates, holdout: holdout.Rule{Folds: task.Folds}}
	data, err := load(g, j, services)
	if err != nil {
		return protocol.Done{}, err
	}
	if err := checkComparable(data); err != nil {
		return protocol.Done{}, err
	}

	trials := task.Trials
	for _, batch := range remainingBatches(data, task.Folds, trials) {
		m, err := build(g, data, holdout.Rule{Fold: batch.fold, Folds: task.Folds}, batch.specs)
		if err != nil {
			return protocol.Done{}, err
		}
		if len(trials) > 0 && m.allRows != trials[0].Data {
			return protocol.Done{}, fault.Input("the data changed while the job ran")
		}
		for i, spec := range batch.specs {
			history, err := fitForMetrics(g, m, spec, services.Metrics)
			if err != nil {
				return protocol.Done{}, err
			}
			trial := protocol.Trial{Candidate: batch.candidates[i], Fold: batch.fold, History: history, Data: m.allRows}
			if err := driver.KeepTrial(trial); err != nil {
				return protocol.Done{}, err
			}
			trials = append(trials, trial)
			g.Emit(foldEvent(task, trial, len(trials)))
		}
	}

	for i, rows := range data.plan.shares() { // The summary counts all rows, not those of the last fold.
		data.plan.working[i].Rows = rows
	}
	result := rankCandidates(task, trials, stoppingRule(j.Job, data.specs[0], services.Metrics))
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

// batch is the candidates that share the matrices of one fold, and their specs.
type batch struct {
	fold       int
	candidates []int
	specs      []*modelspec.Spec
}

// remainingBatches lists the work that the finished trials leave, fold after fold.
func remainingBatches(data dataset, folds int, finished []protocol.Trial) []*batch {
	type trialID struct{ fold, candidate int }
	done := map[trialID]bool{}
	for _, trial := range finished {
		done[trialID{trial.Fold, trial.Candidate}] = true
	}
	var batches []*batch
	for fold := range folds {
		byShape := map[matrixShape]*batch{}
		for candidate, spec := range data.specs {
			if done[trialID{fold, candidate}] {
				continue
			}
			shape := shapeOf(data.plan.job, spec)
			if byShape[shape] == nil {
				byShape[shape] = &batch{fold: fold}
				batches = append(batches, byShape[shape])
			}
			b := byShape[shape]
			b.candidates = append(b.candidates, candidate)
			b.specs = append(b.specs, spec)
		}
	}
	return batches
}

// fitForMetrics fits one model, and keeps only the metrics of its rounds.
func fitForMetrics(g *group.Group, m matrices, spec *modelspec.Spec, custom map[string]Metric) ([]job.Metrics, error) {
	result, err := boost(g, m, spec, custom, func(progress fit) error {
		g.Emit(progress.lastRound())
		return nil
	})
	if err != nil {
		return nil, err
	}
	_, err = compareModels(g, m, protocol.SaveRequest{})
	g.EndPhase("boost")
	return result.history, err
}

// foldEvent reports a trial. finished counts the trials so far.
func foldEvent(task protocol.CV, trial protocol.Trial, finished int) job.Event {
	message := fmt.Sprintf("%d/%d: fold %d", finished, len(task.Candidates)*task.Folds, trial.Fold+1)
	searched := task.Candidates[trial.Candidate]
	for _, name := range slices.Sorted(maps.Keys(searched)) {
		message += " " + name + "=" + searched[name]
	}
	rounds := len(trial.History)
	return job.Event{Kind: job.EventFold, Round: rounds, Metrics: trial.History[rounds-1], Message: message}
}
