package driver

import (
	"testing"
	"time"
)

func TestGrowingPaysWhenItSavesTwoReloads(t *testing.T) {
	// Loading takes a minute, and a round a second. A fourth worker must save 120 s, so more than 480 s must be left.
	start := time.Unix(0, 0)
	speed := pace{began: start}
	speed.finishRound(start.Add(time.Minute))
	if speed.paysToGrow(outlook{round: 1, lastRound: 1e6}, 3, 1) {
		t.Error("it decided before it knew the time of a round")
	}
	speed.finishRound(start.Add(time.Minute + time.Second))

	for _, c := range []struct {
		ahead outlook
		more  int
		pays  bool
	}{
		{outlook{round: 20, lastRound: 501}, 1, true},
		{outlook{round: 20, lastRound: 500}, 1, false},
		{outlook{round: 20, lastRound: 261}, 3, true},
		{outlook{round: 20, lastRound: 1e6, earlyStopping: 10}, 1, false},
		{outlook{round: 20, lastRound: 1e6, earlyStopping: 500}, 1, true},
		{outlook{round: 500, lastRound: 1e6, earlyStopping: 10}, 1, true},
		{outlook{round: 500, lastRound: 600, earlyStopping: 10}, 1, false},
		{outlook{round: 20, lastRound: 1e6, deadline: start.Add(9 * time.Minute)}, 1, false},
		{outlook{round: 20, lastRound: 1e6, deadline: start.Add(10 * time.Minute)}, 1, true},
	} {
		if got := speed.paysToGrow(c.ahead, 3, c.more); got != c.pays {
			t.Errorf("%+v with %d more: got %t", c.ahead, c.more, got)
		}
	}
}

func TestAHostThatFlapsWaitsLongerUntilItStays(t *testing.T) {
	const cost = 10 * time.Minute
	now := time.Unix(1, 0)
	var f flapping
	f.leave(now, cost)
	holdOffs := []time.Duration{f.holdOff}
	for _, stay := range []time.Duration{time.Minute, time.Minute, 59 * time.Minute, time.Hour} {
		f.joined = now
		now = now.Add(stay)
		f.leave(now, cost)
		holdOffs = append(holdOffs, f.holdOff)
	}
	expectEqual(t, holdOffs, []time.Duration{0, cost, 2 * cost, longestHoldOff, 0})

	f.failToJoin(now, cost)
	f.failToJoin(now, cost)
	expectEqual(t, f.barredUntil, now.Add(2*cost))
}
