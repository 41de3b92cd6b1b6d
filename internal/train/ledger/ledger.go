// Package ledger is the record of a search: the trials so far, the metrics of each fit, and the models that may still be needed.
//
// The coordinator and the driver each hold one, and apply the same changes to it. So after a loss, or from a
// checkpoint, a search goes on from the last change. What is to be trained next follows from the record alone.
package ledger

import (
	"fmt"
	"maps"
	"slices"

	"github.com/xgbrun/xgbrun/internal/modelfile/forest"
	"github.com/xgbrun/xgbrun/job"
)

// Key names a fit. Both count from 0, and a search without folds has only fold 0.
type Key struct {
	Trial int `json:"trial"`
	Fold  int `json:"fold"`
}

// Final stands in a Key's Fold for the fit that makes the model to deliver, where no other fit has left that.
const Final = -1

// Fit is one trial on one fold.
type Fit struct {
	// History has the metrics of each round.
	History []job.Metrics
	// Model has any initial model, and then the first ModelRounds of those rounds. Those may be none.
	// Training again gives the same rounds, so a model only saves time.
	Model       forest.Model
	ModelRounds int
}

// Ledger is the record. It is not safe for concurrent use.
type Ledger struct {
	// trials has the parameters of those that were proposed. A grid needs none, since its job lists them.
	trials []map[string]string
	fits   map[Key]Fit
	// rounds and treeBytes count those of all fits.
	rounds, treeBytes int
}

// New returns an empty ledger.
func New() *Ledger { return &Ledger{fits: map[Key]Fit{}} }

// Trials returns the parameters of each trial that has been proposed.
func (l *Ledger) Trials() []map[string]string { return l.trials }

// Fit returns one, or the zero value if it has not begun.
func (l *Ledger) Fit(key Key) Fit { return l.fits[key] }

// Rounds counts the rounds in the histories of all fits. It never falls.
func (l *Ledger) Rounds() int { return l.rounds }

// TreeBytes returns the size of all models.
func (l *Ledger) TreeBytes() int { return l.treeBytes }

// Clone returns a copy that later changes leave as it is. Only one of the two may be changed.
func (l *Ledger) Clone() *Ledger {
	return &Ledger{trials: slices.Clone(l.trials), fits: maps.Clone(l.fits), rounds: l.rounds, treeBytes: l.treeBytes}
}

// Change is what the coordinator adds at one time, in the order of its fields.
type Change struct {
	Rounds *Rounds
	// Proposed has new trials, whose numbers count from FirstProposed.
	Proposed      []map[string]string
	FirstProposed int
	// Forget names fits whose models are of no more use.
	Forget []Key
	// Finished says that the search has nothing left to train.
	Finished bool
}

// Rounds is the next rounds of a fit, which every rank of its ring has finished with the same trees.
type Rounds struct {
	Key Key
	// From counts the rounds before these. They may repeat some that the fit has, if its model was not kept.
	From    int
	Metrics []job.Metrics
	// Trees, if set, is a model that has only these rounds. Weights, with dropout, has the new weight of every tree so far.
	Trees   []byte
	Weights []float32
	// InitialModel is what the first round adds to, if there is such a model and From is 0.
	InitialModel []byte
}

// Apply makes a change.
func (l *Ledger) Apply(change Change) error {
	if change.Rounds != nil {
		if err := l.addRounds(*change.Rounds); err != nil {
			return err
		}
	}
	if len(change.Proposed) > 0 {
		l.trials = append(l.trials[:change.FirstProposed], change.Proposed...)
	}
	for _, key := range change.Forget {
		if fit, begun := l.fits[key]; begun {
			l.set(key, Fit{History: fit.History})
		}
	}
	return nil
}

func (l *Ledger) addRounds(rounds Rounds) error {
	fit := l.fits[rounds.Key]
	known := len(fit.History) - rounds.From
	if known < 0 {
		return fmt.Errorf("internal error: round %d of a fit came after round %d", rounds.From+1, len(fit.History))
	}
	if known < len(rounds.Metrics) {
		fit.History = append(fit.History, rounds.Metrics[known:]...)
	}
	if rounds.Trees != nil {
		if err := fit.addTrees(rounds); err != nil {
			return err
		}
	}
	l.set(rounds.Key, fit)
	return nil
}

func (f *Fit) addTrees(rounds Rounds) (err error) {
	if rounds.From == 0 {
		f.Model, f.ModelRounds = forest.Model{}, 0
	}
	if rounds.InitialModel != nil {
		if f.Model, err = forest.Parse(rounds.InitialModel); err != nil {
			return err
		}
	}
	trees, err := forest.Parse(rounds.Trees)
	if err != nil {
		return err
	}
	if rounds.From != f.ModelRounds || trees.Rounds() != len(rounds.Metrics) {
		return fmt.Errorf("internal error: the trees of %d rounds after round %d came for a model of %d",
			trees.Rounds(), rounds.From, f.ModelRounds)
	}
	f.Model = f.Model.Append(trees)
	f.ModelRounds += trees.Rounds()
	if len(rounds.Weights) > 0 {
		f.Model = f.Model.WithWeights(rounds.Weights)
	}
	return nil
}

// set replaces a fit, and keeps the counts up to date.
func (l *Ledger) set(key Key, fit Fit) {
	old := l.fits[key]
	l.rounds += len(fit.History) - len(old.History)
	l.treeBytes += fit.Model.TreeBytes() - old.Model.TreeBytes()
	l.fits[key] = fit
}
