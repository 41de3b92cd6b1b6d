package tasks

import (
	"fmt"
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/ledger"
)

// ring is some workers of a search that hold all rows between them, and train one fit at a time.
type ring struct {
	g    *group.Group
	data dataset
	// fingerprints identifies the rows in a checkpoint.
	fingerprints map[string]string

	slots []slot
	// stints counts those that it has begun, and busy says that the last has not ended.
	stints int
	busy   bool
}

// slot is what the workers of a ring hold under one number of protocol.ChooseSlot.
type slot struct {
	// lastStint is the number of the latest that used it, or 0 if it is empty.
	lastStint int
	fold      int
	matrices  matrices
	// booster names the fit whose booster stands on the matrices, with boosterRounds.
	booster       ledger.Key
	boosterRounds int
}

// load has the workers read their rows, and identifies those.
func (r *ring) load(p plan) (err error) {
	if r.data, err = scan(r.g, p); err != nil {
		return err
	}
	var whole survey
	if whole, err = group.AskAll(r.g, p.working, protocol.Survey, protocol.SurveyRequest{}); err != nil {
		return err
	}
	r.fingerprints = whole.fingerprints(p.job, r.data.specs[0], p.scannedRows())
	for fold, period := range r.data.periods {
		r.fingerprints[fmt.Sprintf("the period of fold %d", fold+1)] = fmt.Sprintf("%s to %s", period.Valid.From, period.Valid.To)
	}
	return nil
}

// foldOf returns the fold whose matrices a fit needs. Only under folds does the final fit have other rows than the trials.
func (r *ring) foldOf(key ledger.Key) int {
	if r.data.plan.job.holdout.Folds == 0 {
		return 0
	}
	return key.Fold
}

// find returns the slot that has the matrices for a fit, or -1.
func (r *ring) find(d demand) int {
	return slices.IndexFunc(r.slots, func(s slot) bool {
		return s.lastStint > 0 && s.fold == r.foldOf(d.key) && s.matrices.serves(d.shape)
	})
}

// canGoOn reports whether the slot's booster is the best place for a fit to go on from.
func (s slot) canGoOn(d demand, book *ledger.Ledger) bool {
	return s.booster == d.key && 0 < s.boosterRounds && s.boosterRounds < d.rounds && s.boosterRounds >= book.Fit(d.key).ModelRounds
}

// begin sets a slot aside for a fit, and returns the work to do. New matrices replace those that have been unused for longest.
func (r *ring) begin(d demand, book *ledger.Ledger) *stint {
	s := &stint{demand: d, ring: r, slot: r.find(d), past: book.Fit(d.key), room: maxKeptModels - book.TreeBytes()}
	if d.key.Fold == ledger.Final {
		s.room = math.MaxInt
	}
	if s.slot < 0 {
		s.builds, s.slot = true, 0
		for i := range r.slots {
			if r.slots[i].lastStint < r.slots[s.slot].lastStint {
				s.slot = i
			}
		}
		r.slots[s.slot] = slot{fold: r.foldOf(d.key), matrices: matrices{shape: d.shape, hasTwinsIfAllowed: true}}
	}
	chosen := &r.slots[s.slot]
	s.matrices = chosen.matrices
	if chosen.canGoOn(d, book) {
		s.boosterRounds = chosen.boosterRounds
	}
	r.stints++
	r.busy = true
	chosen.lastStint = r.stints
	return s
}

// finish notes what the last report of a stint says of its slot.
func (r *ring) finish(last report) {
	used := &r.slots[last.slot]
	used.matrices = last.matrices
	used.booster, used.boosterRounds = last.rounds.Key, last.rounds.From+len(last.rounds.Metrics)
	r.busy = false
}
