package driver

import (
	"errors"
	"testing"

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

func TestOnlyWarningsAreShownJustOnce(t *testing.T) {
	var shown []string
	d := &driver{Config: Config{Emit: func(event job.Event) { shown = append(shown, event.Message) }}, warned: map[string]bool{}}
	for range 2 {
		d.warn("a warning")
		d.emit(job.Event{Kind: job.EventOutput, Message: "a line"})
	}
	expectEqual(t, shown, []string{"a warning", "a line", "a line"})
}
