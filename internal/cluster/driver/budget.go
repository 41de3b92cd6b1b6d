package driver

import (
	"fmt"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// The pause before a restart doubles from the first of these to the second, for as long as the job makes no progress.
const (
	firstPause   = 100 * time.Millisecond
	longestPause = 10 * time.Second
)

// budget decides whether a loss is followed by a restart. Progress is getting further than any attempt has before.
// A job can do that only so often, so it ends however the losses fall.
type budget struct {
	// limit is Cluster.MaxRestarts.
	limit *int
	// spent counts all restarts, and fruitless those since the last progress.
	spent, fruitless int
	// furthest is the highest round of the model in progress, or the most bytes of predictions.
	furthest int64
}

// reach notes how far an attempt has come.
func (b *budget) reach(position int64) {
	if position > b.furthest {
		b.furthest = position
		b.fruitless = 0
	}
}

// keepWork notes work that no later attempt does again: a part of a prediction, or some rounds of a search.
func (b *budget) keepWork() { b.fruitless = 0 }

// spend takes one restart for a loss, and returns the pause before it. If none is left, it returns the job's error.
func (b *budget) spend(loss error) (time.Duration, error) {
	err := fault.From(loss)
	switch {
	case b.limit == nil && b.fruitless == job.DefaultMaxRestarts:
		err.Message += fmt.Sprintf("; giving up after %d restarts in a row without progress (--max-restarts)", b.fruitless)
		return 0, err
	case b.limit != nil && b.spent == *b.limit:
		if b.spent > 0 {
			err.Message += fmt.Sprintf("; giving up after restart %d of %[1]d (--max-restarts)", b.spent)
		}
		return 0, err
	}
	pause := doubled(firstPause, b.fruitless, longestPause)
	b.spent++
	b.fruitless++
	return pause, nil
}

// doubled returns a duration that has been doubled so many times, up to a limit.
func doubled(d time.Duration, times int, limit time.Duration) time.Duration {
	for range times {
		d = min(2*d, limit)
	}
	return d
}
