// Package keeper holds, in the driver, the model that a job has trained so far.
//
// The coordinator sends it the trees of each round. So at any moment, and without any worker, the driver can
// restart from the last finished round, write a checkpoint of it, or finish the model.
// For a search it holds the ledger of all fits instead.
//
// Checkpoints are written in the background. A store that is slow or hangs holds up neither training nor another store.
package keeper

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/forest"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/job"
)

// The longest that Close waits for the last checkpoint: if the job is being stopped, from that moment on, and otherwise.
const (
	StopPatience = 4 * time.Second
	EndPatience  = 15 * time.Second
)

// largeModel is the size from which a spare copy is worth a collection of the whole heap.
const largeModel = 32 << 20

// Keeper keeps the rounds of one job. It is safe for concurrent use.
type Keeper struct {
	every time.Duration
	// writing is the context of all writes. It outlasts that of the job, for the last checkpoint.
	writing     context.Context
	stopWriting context.CancelFunc
	// hurry is closed once the job is ending, so that writers no longer pause.
	hurry     chan struct{}
	hurryOnce sync.Once
	unwatch   func() bool

	// emitting is held around each event. emit is nil once the keeper is closed.
	emitting sync.Mutex
	emit     func(job.Event)

	mu      sync.Mutex
	writers []*writer
	state   checkpoint.Snapshot
	// whole is the file of the model as it was after wholeRounds. The state's trees of those rounds lie in it.
	whole       []byte
	wholeRounds int
	finisher    modelspec.Finisher
	standing    protocol.Standing
	// checked is closed once there is known to be no stored checkpoint, or an attempt has found it to be the job's own.
	checked chan struct{}
}

// New returns a keeper without rounds, which writes a checkpoint at least once in every. It calls emit from its own
// goroutines. When ctx ends, it writes the last round at once.
func New(ctx context.Context, every time.Duration, emit func(job.Event)) *Keeper {
	k := &Keeper{every: every, emit: emit, hurry: make(chan struct{}), checked: make(chan struct{})}
	k.writing, k.stopWriting = context.WithCancel(context.WithoutCancel(ctx))
	k.unwatch = context.AfterFunc(ctx, func() { k.endWithin(StopPatience) })
	return k
}

func (k *Keeper) endWithin(patience time.Duration) {
	k.hurryOnce.Do(func() { close(k.hurry) })
	timer := time.AfterFunc(patience, k.stopWriting)
	context.AfterFunc(k.writing, func() { timer.Stop() })
}

// Open sets the checkpoint to go on from, which may be nil, and the stores. The first store's checkpoints are the ones
// that events report. Without any, they report what is in memory.
func (k *Keeper) Open(stored *checkpoint.Checkpoint, stores ...Store) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if stored == nil {
		close(k.checked)
	} else if err := k.restore(stored); err != nil {
		return fault.Input("cannot resume from the checkpoint: %v", err)
	}
	if len(stores) == 0 && k.state.Ledger == nil {
		stores = []Store{{}}
	}
	for i, store := range stores {
		k.writers = append(k.writers, &writer{keeper: k, store: store, reports: i == 0, wake: make(chan struct{}, 1)})
	}
	return nil
}

func (k *Keeper) restore(stored *checkpoint.Checkpoint) (err error) {
	isOfSearch, searches := stored.SearchRounds > 0, k.state.Ledger != nil
	switch {
	case isOfSearch && !searches:
		return errors.New("it is from tune, and this job trains one model; use an empty folder")
	case searches && !isOfSearch:
		return errors.New("it is from train, and this job is a search; use an empty folder")
	case searches:
		k.state.Ledger, err = stored.Ledger()
	default:
		k.whole, k.wholeRounds = stored.Model, stored.Round()
		k.state.Model, err = forest.Parse(stored.Model)
	}
	k.state.Header = stored.Header
	return err
}

// Resume returns the checkpoint for the next attempt, or nil if there is no round yet.
func (k *Keeper) Resume() (*checkpoint.Checkpoint, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.state.Rounds() == 0 {
		return nil, nil
	}
	if k.state.Ledger != nil {
		return k.resumeSearch()
	}
	if len(k.state.History) != k.wholeRounds {
		k.whole, k.wholeRounds = k.state.Model.Bytes(), len(k.state.History)
		var err error
		if k.state.Model, err = forest.Parse(k.whole); err != nil { // Both now share one copy of the trees.
			return nil, err
		}
		if len(k.whole) > largeModel { // New workers are about to need the room of the other.
			debug.FreeOSMemory()
		}
	}
	return &checkpoint.Checkpoint{Header: k.state.Header, Model: k.whole}, nil
}

// Begin takes what an attempt says before its rounds.
func (k *Keeper) Begin(begin protocol.Begin) (err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	begin.Checkpoint.History, begin.Checkpoint.SearchRounds = k.state.History, k.state.SearchRounds
	begin.Checkpoint.Finished = begin.Standing.Over
	begin.Checkpoint.MetricNames = begin.Standing.MetricNames
	k.state.Header, k.finisher, k.standing = begin.Checkpoint, begin.Finisher, begin.Standing
	if !isClosed(k.checked) {
		close(k.checked)
	}
	if begin.InitialModel != nil {
		k.state.Model, err = forest.Parse(begin.InitialModel)
	}
	return err
}

// Add takes the next rounds.
func (k *Keeper) Add(rounds protocol.Rounds) error {
	trees, err := forest.Parse(rounds.Trees)
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if last := rounds.Standing.Stopping.Rounds; last != len(k.state.History)+trees.Rounds() || trees.Rounds() != len(rounds.Metrics) {
		return fmt.Errorf("internal error: %d rounds up to round %d came after round %d", trees.Rounds(), last, len(k.state.History))
	}
	k.state.History = append(k.state.History, rounds.Metrics...)
	k.state.Model = k.state.Model.Append(trees)
	if len(rounds.Weights) > 0 {
		k.state.Model = k.state.Model.WithWeights(rounds.Weights)
	}
	if rounds.Standing.Summary == nil {
		rounds.Standing.Summary = k.standing.Summary
	}
	k.standing = rounds.Standing
	k.state.Finished = rounds.Standing.Over
	k.state.MetricNames = rounds.Standing.MetricNames
	k.notifyWriters()
	return nil
}

// notifyWriters tells them that there are new rounds. The caller holds the mutex.
func (k *Keeper) notifyWriters() {
	for _, w := range k.writers {
		w.notify()
	}
}

func (k *Keeper) snapshot() checkpoint.Snapshot {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.copyState()
}

// copyState returns a state that later rounds leave as it is. The caller holds the mutex.
func (k *Keeper) copyState() checkpoint.Snapshot {
	state := k.state
	if state.Ledger != nil {
		state.Ledger = state.Ledger.Clone()
	}
	return state
}

func (k *Keeper) rounds() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.state.Rounds()
}

func (k *Keeper) treeBytes() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.state.Model.TreeBytes()
}

// AwaitCheck waits until any stored checkpoint has been found to belong to the job. No model can be made of it before.
func (k *Keeper) AwaitCheck(ctx context.Context) {
	select {
	case <-k.checked:
	case <-ctx.Done():
	}
}

// SoFar returns the latest description of the workers and phases, whether the job has all its rounds, and whether it has any.
func (k *Keeper) SoFar() (summary job.Summary, over, hasRounds bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.standing.Stopping.Rounds == 0 {
		return summary, false, false
	}
	return *k.standing.Summary, k.standing.Over, true
}

// Describe fills in the part of a summary that is about the model. There must be a round.
func (k *Keeper) Describe(summary *job.Summary) {
	k.mu.Lock()
	defer k.mu.Unlock()
	stopping := k.standing.Stopping
	summary.Rounds, summary.BestRound, summary.Metrics = stopping.Rounds, stopping.Best, k.state.History[stopping.Best-1]
}

// Finish returns the model's file, and the metrics of each round. There must be a round.
func (k *Keeper) Finish() (model []byte, history []job.Metrics, err error) {
	k.mu.Lock()
	state, finisher, stopping := k.state, k.finisher, k.standing.Stopping
	k.mu.Unlock()
	model, err = finisher.Finish(state.Model, stopping)
	return model, state.History[:stopping.Rounds], err
}

// After returns the file of the model as it was after so many of the job's rounds, or nil if it had none.
func (k *Keeper) After(rounds int) ([]byte, error) {
	k.mu.Lock()
	model, finisher := k.state.Model, k.finisher
	k.mu.Unlock()
	if finisher.InitialRounds+rounds == 0 {
		return nil, nil
	}
	return finisher.Finish(model, metric.Stopping{Rounds: rounds, Best: rounds})
}

// Close writes the last round to every store that lacks it, and gives up on those that take too long.
// No event follows it. It returns the round that it has left in the first store, or 0 if it wrote none there.
func (k *Keeper) Close() (stored int) {
	k.endWithin(EndPatience)
	k.mu.Lock()
	writers := k.writers
	k.mu.Unlock()
	for _, w := range writers {
		w.close()
	}
	k.unwatch()
	k.stopWriting()
	k.emitting.Lock()
	defer k.emitting.Unlock()
	k.emit = nil
	if len(writers) == 0 {
		return 0
	}
	return int(writers[0].written.Load())
}

func (k *Keeper) report(event job.Event) {
	k.emitting.Lock()
	defer k.emitting.Unlock()
	if k.emit != nil {
		k.emit(event)
	}
}

func (k *Keeper) warnf(format string, args ...any) {
	k.report(job.Event{Kind: job.EventWarning, Message: fmt.Sprintf(format, args...)})
}
