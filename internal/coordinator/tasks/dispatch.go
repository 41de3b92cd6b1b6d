package tasks

import (
	"iter"
	"slices"
	"time"

	"github.com/xgbrun/xgbrun/internal/train/ledger"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/job"
)

// maxKeptModels bounds the bytes of the models that are kept in case their fits need more rounds.
// A fit without its model is trained again from the start, which gives the same metrics.
const maxKeptModels = 128 << 20

// planner decides from the ledger which fits need rounds. What it decides does not depend on the order in which they get them.
type planner interface {
	// demands yields those fits, the most urgent first.
	demands() iter.Seq[demand]
	// update takes note that a fit has new rounds in the ledger, and returns what follows from them.
	update(key ledger.Key) (ledger.Change, []job.Event, error)
}

// demand is a fit that needs rounds.
type demand struct {
	key   ledger.Key
	spec  *modelspec.Spec
	shape matrixShape
	// rounds is how many it is to have. stopsEarly lets its own metrics end it sooner.
	rounds     int
	stopsEarly bool
	// keepsModel says that the model may be needed after those rounds.
	keepsModel bool
	// reportsRounds asks for an event after each.
	reportsRounds bool
}

// dispatch is one run of a planner. Its goroutine alone uses the planner, the ledger and the slots of the rings.
type dispatch struct {
	*search
	planner planner
	// busy has the fits that rings are training.
	busy    map[ledger.Key]bool
	reports chan report
	// halt is closed once the time is up.
	halt chan struct{}
}

// run has the rings train until the planner wants no more, or until the deadline, which may be nil.
func (s *search) run(p planner, deadline <-chan time.Time) error {
	d := &dispatch{search: s, planner: p, busy: map[ledger.Key]bool{}, reports: make(chan report), halt: make(chan struct{})}
	halted := false
	for {
		if !halted {
			d.assign()
		}
		if len(d.busy) == 0 {
			return nil
		}
		select {
		case r := <-d.reports:
			if err := d.take(r); err != nil {
				return err
			}
		case <-deadline:
			halted = true
			close(d.halt)
		case <-s.g.Over():
			return errHalted
		}
	}
}

// take records what a ring reports, and passes it on to the driver.
func (d *dispatch) take(r report) error {
	if r.err != nil {
		return r.err
	}
	key := r.rounds.Key
	if r.last {
		delete(d.busy, key)
		r.ring.finish(r)
	}
	if err := d.ledger.Apply(ledger.Change{Rounds: &r.rounds}); err != nil {
		return err
	}
	change, events, err := d.planner.update(key)
	if err != nil {
		return err
	}
	return d.commit(&r.rounds, change, events)
}

// commit applies a planner's change, and sends it to the driver with the rounds that have led to it, if any.
// The events come after that, so that what the user has seen is not lost.
func (s *search) commit(rounds *ledger.Rounds, change ledger.Change, events []job.Event) error {
	if err := s.ledger.Apply(change); err != nil {
		return err
	}
	change.Rounds = rounds
	s.driver.Keep(change)
	for _, event := range events {
		s.g.Emit(event)
	}
	return nil
}

// readiness ranks how little a ring has to do before it can train a fit.
type readiness int

const (
	// mustBuildAgain is worse than mustBuild, since the ring that has the matrices already could train the fit.
	mustBuildAgain readiness = iota
	mustBuild
	hasMatrices
	hasBooster
)

// assign gives each idle ring the fit that it is most ready for. Those that can simply go on choose first.
func (d *dispatch) assign() {
	for _, least := range []readiness{hasBooster, mustBuildAgain} {
		for _, r := range d.rings {
			if r.busy {
				continue
			}
			if chosen, ready, found := d.choose(r); found && ready >= least {
				d.start(r, chosen)
			}
		}
	}
}

// choose returns the most urgent of the fits that a ring is most ready for.
func (d *dispatch) choose(r *ring) (chosen demand, best readiness, found bool) {
	for next := range d.planner.demands() {
		if d.busy[next.key] {
			continue
		}
		if ready := d.readiness(r, next); !found || ready > best {
			chosen, best, found = next, ready, true
		}
	}
	return chosen, best, found
}

func (d *dispatch) readiness(r *ring, next demand) readiness {
	at := r.find(next)
	switch {
	case at >= 0 && r.slots[at].canGoOn(next, d.ledger):
		return hasBooster
	case at >= 0:
		return hasMatrices
	case slices.ContainsFunc(d.rings, func(other *ring) bool { return other.find(next) >= 0 }):
		return mustBuildAgain
	}
	return mustBuild
}

// start has a ring train a fit in the background.
func (d *dispatch) start(r *ring, next demand) {
	d.busy[next.key] = true
	s := r.begin(next, d.ledger)
	s.metrics, s.reports, s.halt = d.services.Metrics, d.reports, d.halt
	go s.run()
}
