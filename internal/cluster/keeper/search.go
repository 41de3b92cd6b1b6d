package keeper

import (
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/internal/train/ledger"
	"github.com/xgbrun/xgbrun/internal/train/metric"
)

// KeepSearch makes the keeper hold the ledger of a search in place of one model. Call it before Open.
func (k *Keeper) KeepSearch() { k.state.Ledger = ledger.New() }

// KeepsSearch reports whether KeepSearch has been called.
func (k *Keeper) KeepsSearch() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.state.Ledger != nil
}

// Apply makes a change to the ledger. It reports whether the search has got further by it.
func (k *Keeper) Apply(change ledger.Change) (progress bool, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.state.Ledger.Apply(change); err != nil {
		return false, err
	}
	progress = k.state.Ledger.Rounds() > k.state.SearchRounds
	k.state.SearchRounds = k.state.Ledger.Rounds()
	k.state.Finished = change.Finished
	if progress {
		k.notifyWriters()
	}
	return progress, nil
}

// resumeSearch is Resume for a search. The caller holds the mutex.
func (k *Keeper) resumeSearch() (*checkpoint.Checkpoint, error) {
	encoded, err := k.state.Ledger.Encode()
	return &checkpoint.Checkpoint{Header: k.state.Header, Model: encoded}, err
}

// FinishChosen returns the file of the model that a search has chosen.
func (k *Keeper) FinishChosen(chosen protocol.Chosen) ([]byte, error) {
	k.mu.Lock()
	model := k.state.Ledger.Fit(chosen.Key).Model
	k.mu.Unlock()
	return chosen.Finisher.Finish(model, metric.Stopping{Best: chosen.Rounds})
}
