package worker

import (
	"maps"
	"slices"
	"strconv"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/gradient"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/rowhash"
)

// The keys under which a round's random number gives one for each of its uses. Models depend on them.
const (
	forObjective = iota
	forRows
)

// updater adds rounds to a fit's model.
type updater struct {
	*fit
	// derive fills in the pairs. It is nil if that is left to the library.
	derive func(margins []float32, random rowhash.Random) error
	pairs  gradient.Pairs
	// added counts the rounds that this booster has trained.
	added int
	// rate is the learning rate that the schedule has last given the booster.
	rate string
}

// newUpdater prepares the fit's objective. That may be a collective.
func newUpdater(f *fit, custom map[string]Objective) (*updater, error) {
	u, rows := &updater{fit: f}, f.fitted
	switch name := f.request.CustomObjective; {
	case name != "":
		fill := f.askGradients
		if !f.request.Hooks.Objective {
			truth := truthOf(rows, f.outputs)
			fill = func(margins []float32, pairs gradient.Pairs) error {
				return custom[name].derive(name, margins, truth, pairs)
			}
		}
		u.derive = func(margins []float32, _ rowhash.Random) error {
			if rows.Count == 0 {
				return nil
			}
			if err := fill(margins, u.pairs); err != nil {
				return err
			}
			return checkGradients(name, margins, u.pairs, f.request.Hooks.Objective)
		}
	case f.request.ExactGradients:
		builtIn, err := objective.GradientOf(f.request.Params, rows)
		if err != nil {
			return nil, err
		}
		u.derive = func(margins []float32, random rowhash.Random) error {
			builtIn(margins, u.pairs.Grad, u.pairs.Hess, random)
			return nil
		}
	default:
		return u, nil
	}
	values := rows.Count * f.outputs
	u.pairs = gradient.Pairs{
		Grad: make([]float32, values), Hess: make([]float32, values), Outputs: f.outputs, Peers: rows.Peers, Team: rows.Team,
	}
	return u, nil
}

// addRound trains one round.
func (u *updater) addRound() error {
	defer func() { u.added++ }()
	// The learning rate and all that is drawn follow from the rounds in the model, so a job that resumes gets the same.
	rounds, err := u.booster.Rounds()
	if err != nil {
		return err
	}
	if err := u.followSchedule(rounds - u.request.InitialRounds); err != nil {
		return err
	}
	if u.derive == nil {
		return u.booster.Update(u.added, u.train.Matrix)
	}
	p := u.request.Params
	random := rowhash.Random(p.Seed()).For(uint64(rounds))
	if u.request.ExactGradients && p.DropsTrees() {
		if err := u.seedDropout(rounds); err != nil {
			return err
		}
	}
	err = u.booster.ReadMargins(u.train.Matrix, true, func(margins []float32) error {
		return u.derive(margins[:len(u.pairs.Grad)], random.For(forObjective)) // That leaves out any row of padding.
	})
	if err != nil {
		return err
	}
	if u.samplesRows() {
		u.pairs.Sample(p, u.train.rows.Hashes, random.For(forRows))
	}
	if u.request.ExactGradients {
		u.pairs.Round()
	}
	if u.peers.err != nil { // The library's own collectives could hang on the broken ring.
		return u.peers.err
	}
	if u.train.rows.Count == 0 { // See paddingMatrix.
		zeros := make([]float32, u.outputs)
		return u.booster.UpdateFrom(u.added, u.train.Matrix, u.outputs, zeros, zeros)
	}
	return u.booster.UpdateFrom(u.added, u.train.Matrix, u.outputs, u.pairs.Grad, u.pairs.Hess)
}

// change sets parameters from the next round on. A schedule goes on multiplying the new learning rate.
func (u *updater) change(changes map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		u.request.Params = u.request.Params.With(name, changes[name])
		if _, err := u.booster.Configure(cgo.Param{Name: name, Value: changes[name]}); err != nil {
			return fault.Input("the callback cannot set %s=%s: %v", name, changes[name], err)
		}
		u.rate = ""
	}
	return nil
}

// followSchedule sets the learning rate of one of the job's rounds, if that changes.
func (u *updater) followSchedule(round int) error {
	if !u.request.Schedule.IsSet() {
		return nil
	}
	rate := u.request.Schedule.Rate(u.request.Params.Eta(), round)
	if rate == u.rate {
		return nil
	}
	u.rate = rate
	return u.booster.Set(cgo.Param{Name: "eta", Value: rate})
}

// seedDropout seeds the library's generator as seed_per_iteration would. That comes too late for
// gradients from outside, since dropout draws its trees along with the margins.
func (u *updater) seedDropout(round int) error {
	const libraryFactor = 127
	seed := u.request.Params.Seed()*libraryFactor + int64(round)
	_, err := u.booster.Configure(cgo.Param{Name: "seed", Value: strconv.FormatInt(seed, 10)})
	return err
}
