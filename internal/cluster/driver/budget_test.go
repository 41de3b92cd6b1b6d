package driver

import (
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
)

// loseUntilSpent loses one attempt after another, each after work, and returns the pauses and the last error.
func loseUntilSpent(b *budget, work func(attempt int)) (pauses []time.Duration, message string) {
	for attempt := range 100 {
		work(attempt)
		pause, err := b.spend(fault.Lost("gone"))
		if err != nil {
			return pauses, err.Error()
		}
		pauses = append(pauses, pause)
	}
	return pauses, ""
}

func TestRoundsThatWereReachedBeforeAreNoProgress(t *testing.T) {
	b := &budget{furthest: 7}
	pauses, message := loseUntilSpent(b, func(int) { b.reach(7) })
	expectEqual(t, pauses, []time.Duration{100 * time.Millisecond, 200 * time.Millisecond, 400 * time.Millisecond})
	expectEqual(t, message, "gone; giving up after 3 restarts in a row without progress (--max-restarts)")
}

func TestProgressRefillsTheBudgetAndResetsThePause(t *testing.T) {
	b := &budget{}
	pauses, message := loseUntilSpent(b, func(attempt int) { b.reach(int64(attempt / 3)) })
	expectEqual(t, message, "")
	expectEqual(t, pauses[96:], []time.Duration{firstPause, 2 * firstPause, 4 * firstPause, firstPause})
}

func TestWorkThatIsKeptIsProgress(t *testing.T) {
	b := &budget{furthest: 1000}
	pauses, _ := loseUntilSpent(b, func(attempt int) {
		if attempt <= 10 {
			b.keepWork()
		}
	})
	expectEqual(t, len(pauses), 13) // The attempt number 10 is the last to get further.
}

func TestMorePredictionsThanAnyAttemptHasWrittenAreProgress(t *testing.T) {
	d := &driver{}
	d.Chunk = func([]byte) error { return nil }
	pauses, _ := loseUntilSpent(&d.restarts, func(attempt int) {
		defer d.countProgress()()
		for range min(attempt, 10) {
			_ = d.Chunk([]byte("scores"))
		}
	})
	expectEqual(t, len(pauses), 13)
}

func TestAnExplicitLimitCountsAllRestarts(t *testing.T) {
	b := &budget{limit: new(2)}
	pauses, message := loseUntilSpent(b, func(attempt int) { b.reach(int64(attempt + 1)) })
	expectEqual(t, pauses, []time.Duration{firstPause, firstPause})
	expectEqual(t, message, "gone; giving up after restart 2 of 2 (--max-restarts)")

	pauses, _ = loseUntilSpent(&budget{limit: new(70)}, func(int) {})
	expectEqual(t, []any{len(pauses), pauses[69]}, []any{70, longestPause})

	_, message = loseUntilSpent(&budget{limit: new(0)}, func(int) {})
	expectEqual(t, message, "gone")
}
