package driver

import (
	"encoding/json"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// readPolicy decodes one section of the cases that the Python package's driver is tested on too.
func readPolicy(t *testing.T, section string, into any) {
	t.Helper()
	text, err := os.ReadFile("../../../testdata/recovery-policy.json")
	if err != nil {
		t.Fatal(err)
	}
	var sections map[string]json.RawMessage
	if err := json.Unmarshal(text, &sections); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(sections[section], into); err != nil {
		t.Fatal(err)
	}
}

func TestTheBudgetPausesRefillsAndRunsOut(t *testing.T) {
	var cases []struct {
		Name, Error string
		MaxRestarts *int `json:"max_restarts"`
		Reached     []int64
		Pauses      []float64
	}
	readPolicy(t, "budget", &cases)
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			b := budget{limit: c.MaxRestarts}
			pauses, message := []float64{}, ""
			for _, position := range c.Reached {
				b.reach(position)
				pause, err := b.spend(fault.Lost("gone"))
				if err != nil {
					message = err.Error()
					break
				}
				pauses = append(pauses, float64(pause.Milliseconds())/1000)
			}
			expectEqual(t, pauses, c.Pauses)
			expectEqual(t, message, c.Error)
		})
	}
}

func TestGrowingPaysWhenItSavesTwoReloads(t *testing.T) {
	var growing struct {
		Workers     int
		RoundsEndAt []int64 `json:"rounds_end_at"`
		Cases       []struct {
			Round, More   int
			LastRound     int `json:"last_round"`
			EarlyStopping int `json:"early_stopping"`
			Deadline      int64
			Pays          bool
		}
	}
	readPolicy(t, "growing", &growing)
	speed := pace{began: time.Unix(0, 0)}
	for _, end := range growing.RoundsEndAt {
		if speed.paysToGrow(outlook{round: 1, lastRound: 1e6}, growing.Workers, 1) {
			t.Error("it decided before it knew the time of a round")
		}
		speed.finishRound(time.Unix(end, 0))
	}
	for _, c := range growing.Cases {
		ahead := outlook{round: c.Round, lastRound: c.LastRound, earlyStopping: c.EarlyStopping}
		if c.Deadline > 0 {
			ahead.deadline = time.Unix(c.Deadline, 0)
		}
		if got := speed.paysToGrow(ahead, growing.Workers, c.More); got != c.Pays {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestAHostThatFlapsWaitsLongerUntilItStays(t *testing.T) {
	var c struct {
		Cost      int
		Stays     []int
		HoldOffs  []float64 `json:"hold_offs"`
		BarredFor []float64 `json:"barred_for"`
	}
	readPolicy(t, "flapping", &c)
	now, cost := time.Unix(1, 0), time.Duration(c.Cost)*time.Second
	var f flapping
	f.leave(now, cost)
	holdOffs := []float64{f.holdOff.Seconds()}
	for _, stay := range c.Stays {
		f.joined = now
		now = now.Add(time.Duration(stay) * time.Second)
		f.leave(now, cost)
		holdOffs = append(holdOffs, f.holdOff.Seconds())
	}
	expectEqual(t, holdOffs, c.HoldOffs)

	for _, seconds := range c.BarredFor {
		f.failToJoin(now, cost)
		expectEqual(t, f.barredUntil.Sub(now).Seconds(), seconds)
	}
}

func TestChangesOfHostsAreReported(t *testing.T) {
	var messages map[string]string
	readPolicy(t, "messages", &messages)
	var events []job.Event
	d := &driver{Config: Config{Emit: func(event job.Event) { events = append(events, event) }}}
	h := &host{Host: job.Host{Address: "b"}}
	d.giveUp(h, fault.Lost("it is gone"), 2)
	d.takeIn(h, 3)
	d.turnAway(h, errors.New("it lacks the data"))
	expectEqual(t, events, []job.Event{
		{Kind: job.EventWarning, Message: messages["give_up"]},
		{Kind: job.EventNote, Message: messages["take_in"]},
		{Kind: job.EventWarning, Message: messages["turn_away"]},
	})
}
