package driver

import (
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
)

// loseUntilSpent loses one attempt after another, each after work, and returns the pauses.
func loseUntilSpent(b *budget, work func(attempt int)) (pauses []time.Duration) {
	for attempt := range 100 {
		work(attempt)
		pause, err := b.spend(fault.Lost("gone"))
		if err != nil {
			break
		}
		pauses = append(pauses, pause)
	}
	return pauses
}

func TestWorkThatIsKeptIsProgress(t *testing.T) {
	b := &budget{furthest: 1000}
	pauses := loseUntilSpent(b, func(attempt int) {
		if attempt <= 10 {
			b.keepWork()
		}
	})
	expectEqual(t, len(pauses), 13) // The attempt number 10 is the last to get further.
}

func TestMorePredictionsThanAnyAttemptHasWrittenAreProgress(t *testing.T) {
	d := &driver{}
	d.Chunk = func([]byte) error { return nil }
	pauses := loseUntilSpent(&d.restarts, func(attempt int) {
		defer d.countProgress()()
		for range min(attempt, 10) {
			_ = d.Chunk([]byte("scores"))
		}
	})
	expectEqual(t, len(pauses), 13)
}
