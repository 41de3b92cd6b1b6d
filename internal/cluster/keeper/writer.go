package keeper

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/job"
)

// The pause after a checkpoint is this multiple of what it took, and at least shortestPause,
// unless the job asks for them more often.
const (
	pauseRatio    = 125
	shortestPause = 200 * time.Millisecond
)

// slowWrite is the least time after which a write that has not ended gets a warning.
const slowWrite = 2 * time.Second

// Store is a place that keeps checkpoints beyond the driver's life.
type Store struct {
	// Name is for messages.
	Name string
	// Save stores a checkpoint. Its calls do not overlap.
	Save func(context.Context, checkpoint.Snapshot) error
	// Backlog, if set, is for a store that writes only new trees. So many bytes of them cut
	// a pause short, so that little is left to write when the job is stopped.
	Backlog int
}

// writer keeps one store up to date.
type writer struct {
	keeper *Keeper
	store  Store
	// reports says that its checkpoints are the ones in events.
	reports bool

	// wake has a value if there may be a new round.
	wake chan struct{}
	// closing is closed once no round will follow, and ended once the goroutine has. Both are nil until the first round.
	closing, ended chan struct{}
	// written is the last round that the store has taken.
	written atomic.Int64
	// warnedOfPruning gives one warning for a folder in which nothing may be deleted.
	warnedOfPruning bool
}

// notify tells the writer of a round, without waiting. The caller holds the keeper's mutex.
func (w *writer) notify() {
	if w.ended == nil {
		w.closing, w.ended = make(chan struct{}), make(chan struct{})
		go w.run(w.keeper.copyState())
		return
	}
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *writer) run(next checkpoint.Snapshot) {
	defer close(w.ended)
	for {
		start := time.Now()
		isLast := isClosed(w.closing) && next.Rounds() == w.keeper.rounds()
		saved, treeBytes := w.write(next), next.Model.TreeBytes()
		if isLast || w.keeper.writing.Err() != nil {
			return
		}
		if saved {
			// A round that ends just as a write begins waits for that write, the pause, and its own write.
			took := time.Since(start)
			w.pause(min(max(pauseRatio*took, shortestPause), w.keeper.every-2*took), treeBytes)
		} else {
			w.pauseAfterFailure()
		}
		if !w.awaitRound() {
			return
		}
		next = w.keeper.snapshot()
	}
}

// write stores a checkpoint. If that fails it only warns, because ending the job would lose the work so far.
func (w *writer) write(s checkpoint.Snapshot) (saved bool) {
	k, round := w.keeper, s.Rounds()
	if w.store.Save != nil {
		patience := max(k.every, slowWrite)
		slow := time.AfterFunc(patience, func() {
			k.warnf("writing the checkpoint of round %d to %s has taken %v so far; training goes on", round, w.store.Name, patience)
		})
		err := w.store.Save(k.writing, s)
		slow.Stop()
		switch {
		case errors.Is(err, checkpoint.ErrNotPruned):
			if !w.warnedOfPruning && k.writing.Err() == nil {
				k.warnf("%v", err)
			}
			w.warnedOfPruning = true
		case err != nil:
			if k.writing.Err() == nil { // Otherwise close has said so.
				k.warnf("the checkpoint of round %d is kept only in memory: %v", round, err)
			}
			return false
		}
	}
	w.written.Store(int64(round))
	if w.reports {
		k.report(job.Event{Kind: job.EventCheckpoint, Round: round})
	}
	return true
}

// pause waits for some time after a checkpoint with so many bytes of trees, but not if the job is ending or too many new trees pile up.
func (w *writer) pause(length time.Duration, treeBytes int) {
	over := time.After(length)
	for w.store.Backlog == 0 || w.keeper.treeBytes()-treeBytes < w.store.Backlog {
		select {
		case <-w.wake:
		case <-over:
			return
		case <-w.keeper.hurry:
			return
		}
	}
}

// pauseAfterFailure keeps a broken store from filling the screen with warnings. It gets one more try at the end.
func (w *writer) pauseAfterFailure() {
	select {
	case <-time.After(max(w.keeper.every/2, shortestPause)):
	case <-w.closing:
	}
}

// awaitRound waits until there is a round that the store lacks, and returns false if there will be none.
func (w *writer) awaitRound() bool {
	for {
		noMore := isClosed(w.closing)
		if int64(w.keeper.rounds()) > w.written.Load() {
			return true
		}
		if noMore {
			return false
		}
		select {
		case <-w.wake:
		case <-w.closing:
		}
	}
}

// close waits for the last round to be written, for as long as the keeper allows.
func (w *writer) close() {
	if w.ended == nil {
		return
	}
	close(w.closing)
	select {
	case <-w.ended:
	case <-w.keeper.writing.Done():
	}
	if round := w.keeper.rounds(); w.keeper.writing.Err() != nil && w.written.Load() < int64(round) {
		w.keeper.warnf("the checkpoint of round %d was not saved: writing to %s took too long", round, w.store.Name)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
