package tasks

import (
	"fmt"
	"maps"
	"slices"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/internal/train/ledger"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
)

// search is a job of many fits, once its rows are read. A planner says which fits need rounds, and run has the rings train those.
type search struct {
	g        *group.Group
	driver   Driver
	services Services
	inv      inventory

	rings  []*ring
	ledger *ledger.Ledger
	// rule is that of early stopping, before any round. It watches the metric that compares the trials.
	rule metric.Stopping
}

// searchJob is a job of many fits, before its rows are read.
type searchJob struct {
	trainingJob
	demand ringDemand
	// settings has what identifies the search in a checkpoint, besides the job.
	settings map[string]string
}

// data returns that of the first ring. The others differ from it only in who has which rows.
func (s *search) data() dataset { return s.rings[0].data }

// folds returns the number of fits in a trial.
func (s *search) folds() int { return max(s.data().plan.job.holdout.Folds, 1) }

// histories returns the metrics that a trial has so far.
func (s *search) histories(trial int) foldHistories {
	folds := make(foldHistories, s.folds())
	for fold := range folds {
		folds[fold] = s.ledger.Fit(ledger.Key{Trial: trial, Fold: fold}).History
	}
	return folds
}

// keys names the fits of a trial.
func (s *search) keys(trial int) (keys []ledger.Key) {
	for fold := range s.folds() {
		keys = append(keys, ledger.Key{Trial: trial, Fold: fold})
	}
	return keys
}

// watchedSet names the set on which trials are compared.
func (s *search) watchedSet() string {
	valid := s.data().plan.job.Job.Valid
	return valid[len(valid)-1].Name
}

// beginSearch divides the group into rings, has each read the rows, and takes up the job's checkpoint if it has one.
func beginSearch(g *group.Group, j searchJob, driver Driver, services Services) (s *search, err error) {
	services.Metrics = withHookMetric(g, services.Metrics, j.Hooks.Metric, driver, false)
	s = &search{g: g, driver: driver, services: services}
	resume := j.Resume
	if s.ledger, err = resume.Ledger(); err != nil {
		return nil, err
	}
	if s.inv, err = takeInventory(g, j.Train); err != nil {
		return nil, err
	}
	j.Resume = nil // It holds no model for the phases to go on from.
	common, err := planModels(g, s.inv, j.trainingJob, services.Library)
	if err != nil {
		return nil, err
	}
	header := checkpoint.Header{Settings: searchSettings(j, common), Tables: common.job.tables}
	resumed := common.job
	resumed.Resume = resume
	if resume != nil {
		if err := refuseChanges(g, resumed, resume.Settings, header.Settings); err != nil {
			return nil, err
		}
	}

	if err := s.loadRings(common, j.demand); err != nil {
		return nil, err
	}
	if err := fault.All(checkComparable(s.data()), s.checkRingsAgree()); err != nil {
		return nil, err
	}
	header.Data = s.rings[0].fingerprints
	if resume != nil {
		if err := refuseChanges(g, resumed, resume.Data, header.Data); err != nil {
			return nil, err
		}
	}
	driver.Keep(protocol.Begin{Checkpoint: header, SameOnAnyWorkers: sameOnAnyRing(s.data().plan.job, s.data().specs)})

	s.rule = stoppingRule(j.Job, s.data().specs[0], services.Metrics)
	where := fmt.Sprintf("on the set %q", s.watchedSet())
	if j.holdout.Folds > 0 {
		where = "as a mean over the folds"
	}
	announceStopping(g, s.rule, where)
	return s, nil
}

// searchSettings identifies a search in a checkpoint. The keys are part of its format.
func searchSettings(j searchJob, common plan) map[string]string {
	settings := common.settings
	for name := range j.candidates[0] { // Those are of one candidate only.
		delete(settings, "parameter "+name)
	}
	maps.Copy(settings, j.settings)
	if j.holdout.Folds > 0 {
		delete(settings, "the fraction that is held out")
		settings["the number of folds"] = fmt.Sprint(j.holdout.Folds)
		settings["the time column"] = j.holdout.Time
		settings["the gap"] = j.holdout.Gap
	}
	return settings
}

// loadRings forms the rings, and has them read their rows side by side.
func (s *search) loadRings(common plan, demand ringDemand) error {
	count, slots := chooseRings(s.g, s.inv, common, demand)
	common.job.slots = slots
	if slots < demand.slotsNeeded {
		s.g.Warnf("the workers' memory holds the matrices of only %d of %d folds at a time, so those are built again and again; "+
			"use more memory or fewer folds", slots, demand.slotsNeeded)
	}
	parts := s.g.Divide(count)
	plans, err := planShares(s.g, parts, s.inv, common)
	if err != nil {
		return err
	}

	errs := make(chan error, count)
	for i, part := range parts {
		r := &ring{g: part, slots: make([]slot, slots)}
		s.rings = append(s.rings, r)
		go func() { errs <- r.load(plans[i]) }()
	}
	for range count {
		if err := <-errs; err != nil {
			return err
		}
	}
	return nil
}

func (s *search) checkRingsAgree() error {
	for _, r := range s.rings[1:] {
		if changes := checkpoint.Changes(s.rings[0].fingerprints, r.fingerprints); changes != "" {
			return fault.Input("the data changed while the job ran: %s", changes)
		}
	}
	return nil
}

// checkComparable checks that one metric can compare all candidates.
func checkComparable(data dataset) error {
	watched := data.specs[0].Watched()
	if watched == "" {
		return fault.Input("%s needs a metric; set eval_metric", describeSearch(data.plan.job))
	}
	// Some default metrics take their name, or their meaning, from a parameter.
	renamed := slices.ContainsFunc(data.specs, func(spec *modelspec.Spec) bool { return spec.Watched() != watched })
	searched := data.plan.job.candidates[0]
	_, searchesSlope := searched["huber_slope"]
	if renamed || (searchesSlope && watched == "mphe") {
		return fault.Input("the metric %s changes with the parameters that are searched, "+
			"so it cannot compare them; set another eval_metric", watched)
	}
	return nil
}

func describeSearch(j trainingJob) string {
	if j.holdout.Folds > 0 {
		return "cross-validation"
	}
	return "tuning"
}

// countAllRows makes the summary count all rows of each worker, and not those of the last fold.
func (s *search) countAllRows() {
	for _, r := range s.rings {
		for i, rows := range r.data.plan.shares() {
			r.data.plan.working[i].Rows = rows
		}
	}
}
