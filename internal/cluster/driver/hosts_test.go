package driver

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/xgbrun/xgbrun/internal/cluster/launch"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

func TestANodeIsNamedByTheWorkerListOrElseByItself(t *testing.T) {
	for entry, want := range map[job.Host]string{
		{Address: "node-b", Node: "rack-1"}: "rack-1",
		{Address: "ada@node-b"}:             "node-b",
		{Address: "192.0.2.2"}:              "own-name",
		{Address: "node-b:7070"}:            "own-name",
		{Address: "localhost"}:              "own-name",
	} {
		w := &worker{host: &host{Host: entry}, hello: protocol.Hello{Node: "own-name"}}
		if got := w.node(); got != want {
			t.Errorf("%+v: got %s, want %s", entry, got, want)
		}
	}
}

func TestTooFewHostsAreExplained(t *testing.T) {
	for want, c := range map[string]struct {
		cluster job.Cluster
		hasRun  bool
	}{
		"host b: it is down; no other host has its data, so the job cannot go on": {job.Cluster{LocalData: true}, true},
		"host b: it is down; that leaves 2 workers, fewer than --min-workers 3":   {job.Cluster{MinWorkers: 3}, true},
		"host b: it is down; that leaves 2 workers, fewer than --min-workers 4":   {job.Cluster{MinWorkers: 4}, false},
		"host b: it is down": {job.Cluster{}, false},
	} {
		a, b := &host{Host: job.Host{Address: "a", Slots: 2}}, &host{Host: job.Host{Address: "b", Slots: 3}}
		d := &driver{Config: Config{Cluster: c.cluster}, hosts: []*host{a, b}, hasRun: c.hasRun}
		call := rollCall{reached: []*host{a}, failed: []answer{{host: b, err: fault.Lost("it is down")}}}
		if err := d.shortage(call); d.isEnough(call) || !fault.IsLost(err) || err.Error() != want {
			t.Errorf("got %v, want the loss: %s", err, want)
		}
	}
}

func TestWhoNeedsEveryHost(t *testing.T) {
	hosts := []*host{{Host: job.Host{Slots: 2}}, {Host: job.Host{Slots: 3}}}
	needed := func(c job.Cluster, task protocol.Task, hasRun bool) int {
		return (&driver{Config: Config{Cluster: c}, hosts: hosts, task: task, hasRun: hasRun}).slotsNeeded()
	}
	expectEqual(t, needed(job.Cluster{}, protocol.Train{}, false), 5)
	expectEqual(t, needed(job.Cluster{}, protocol.Train{}, true), 1)
	expectEqual(t, needed(job.Cluster{MinWorkers: 1}, protocol.Train{}, false), 1)
	expectEqual(t, needed(job.Cluster{MinWorkers: 1}, protocol.Exec{}, false), 5)
	expectEqual(t, needed(job.Cluster{MinWorkers: 1, LocalData: true}, protocol.Train{}, true), 5)
}

func TestOnlyTrainingThatKeepsItsModelGrows(t *testing.T) {
	expectEqual(t, (&driver{task: protocol.Train{}}).canGrow(), true)
	for _, d := range []*driver{
		{task: protocol.Train{}, splitMatters: true}, {task: protocol.CV{}}, {task: protocol.Predict{}}, {task: protocol.Function{}},
	} {
		if d.canGrow() {
			t.Errorf("a %T would grow", d.task)
		}
	}
}

func TestMakingTheBundleTakesNoneOfAHostsTimeToAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &driver{Config: Config{Cluster: job.Cluster{JoinTimeout: 5 * time.Second}}}
		d.bundle = func() (launch.Bundle, error) {
			time.Sleep(time.Minute)
			return make(launch.Bundle, 2), nil
		}
		var timeLeft time.Duration
		var files int
		refusal := fault.Failed("the login is refused")
		d.Connect = func(answer, _ context.Context, _ job.Host, options launch.Options) (launch.Host, error) {
			deadline, _ := answer.Deadline()
			timeLeft, files = time.Until(deadline), len(options.Bundle)
			return nil, refusal
		}
		waits := hostWaits{patience: d.answerTime(), answer: t.Context(), copying: t.Context()}
		err := d.reachHost(t.Context(), &host{Host: job.Host{Address: "node-b"}}, waits, nil)
		if !errors.Is(err, refusal) || timeLeft != 5*time.Second || files != 2 {
			t.Errorf("got %v, with %v left to answer and %d files to copy", err, timeLeft, files)
		}
	})
}

func TestOnlyWarningsAreShownJustOnce(t *testing.T) {
	var shown []string
	d := &driver{Config: Config{Emit: func(event job.Event) { shown = append(shown, event.Message) }}, warned: map[string]bool{}}
	for range 2 {
		d.warn("a warning")
		d.emit(job.Event{Kind: job.EventOutput, Message: "a line"})
	}
	expectEqual(t, shown, []string{"a warning", "a line", "a line"})
}
