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

func TestAHostIsGivenUpOnlyIfTheJobCanDoWithoutIt(t *testing.T) {
	gone := []error{nil, errors.New("host b: it is down")}
	var warnings []string
	driverOf := func(c job.Cluster) *driver {
		emit := func(event job.Event) { warnings = append(warnings, event.Message) }
		return &driver{Config: Config{Cluster: c, Emit: emit}, hosts: []*host{{index: 0}, {index: 1}}, warned: map[string]bool{}}
	}
	for want, c := range map[string]job.Cluster{
		"host b: it is down; no other host has its data, so the job cannot go on": {LocalData: true},
		"host b: it is down; that leaves 2 workers, fewer than --min-workers 3":   {MinWorkers: 3},
	} {
		err := driverOf(c).giveUp(gone, 2)
		if !isFinal(err) || !fault.IsLost(err) || err.Error() != want {
			t.Errorf("got %v, want the final loss: %s", err, want)
		}
	}

	d := driverOf(job.Cluster{MinWorkers: 2})
	if err := d.giveUp(gone, 2); err != nil || len(d.hosts) != 1 || d.hosts[0].index != 0 {
		t.Errorf("got %v, and %d hosts are left", err, len(d.hosts))
	}
	expectEqual(t, warnings, []string{"host b: it is down; going on without it, with all rows shared among the 2 workers left"})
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
		_, err := d.startHost(t.Context(), &host{Host: job.Host{Address: "node-b"}}, protocol.Order{})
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
