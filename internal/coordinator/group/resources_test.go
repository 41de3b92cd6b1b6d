package group

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/cores"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
	"github.com/xgbrun/xgbrun/job"
)

// joinedBy returns a group whose members have joined so, in the order of their ranks, all on node-a.
func joinedBy(joins ...protocol.Join) *Group {
	g := groupOf(nil)
	for rank, join := range joins {
		g.members = append(g.members, &Member{Worker: job.Worker{Placement: job.Placement{Rank: rank, Host: "node-a"}}, Join: join})
	}
	return g
}

func TestAllWorkersNeedOneVersionOfTheLibrary(t *testing.T) {
	usual := protocol.Join{Library: "3.1.0"}
	if err := joinedBy(usual, usual).RequireLibrary(); err != nil {
		t.Error(err)
	}
	expectError(t, joinedBy(usual, protocol.Join{LibraryErr: "there is no library"}).RequireLibrary(),
		job.ErrorFailed, "rank 1 on node-a: there is no library")
	expectError(t, joinedBy(usual, protocol.Join{Library: "3.2.0"}).RequireLibrary(), job.ErrorFailed,
		"rank 1 on node-a has libxgboost 3.2.0, but rank 0 on node-a has 3.1.0; all workers need the same version")
}

func TestAllWorkersNeedTheJobsCustomCode(t *testing.T) {
	g := joinedBy(
		protocol.Join{Provides: []string{`metric "gain"`, `objective "huber"`}},
		protocol.Join{Provides: []string{`metric "gain"`}},
	)
	if err := g.RequireCode("metric", "gain"); err != nil {
		t.Error(err)
	}
	expectError(t, g.RequireCode("objective", "huber"), job.ErrorInput,
		`the program of rank 1 on node-a has no objective "huber"; it must pass one to worker.Main, and be the one that workers run`)
}

func TestThreadsComeFromTheJobOrTheSchedulerOrAShareOfTheCores(t *testing.T) {
	const tooMany = "5 threads were asked for, but node-a has 4 CPUs for a worker, and libxgboost uses no more"
	for _, c := range []struct {
		ofJob, ofSecondRank int
		want                []int
		warnings            []string
	}{
		{0, 0, []int{2, 2, 0}, nil},
		{0, 3, []int{2, 3, 0}, nil},
		{1, 3, []int{1, 1, 0}, nil},
		{0, 5, []int{2, 5, 0}, []string{tooMany}},
	} {
		join := protocol.Join{Allotment: cores.Allotment{CPUs: []int{0, 1, 2, 3}}}
		g := joinedBy(join, join, join)
		g.config.Order.Cluster.Threads = c.ofJob
		g.members[1].fixedThreads = c.ofSecondRank
		var threads []int
		var warnings []string
		g.config.Emit = func(event job.Event) {
			if event.Kind == job.EventWorker {
				threads = append(threads, event.Threads)
			} else {
				warnings = append(warnings, event.Message)
			}
		}
		g.AllotThreads(g.members[:2]) // The third stands by.
		if !slices.Equal(threads, c.want) || !slices.Equal(warnings, c.warnings) {
			t.Errorf("%+v: got %v and %q", c, threads, warnings)
		}
	}
}

func TestABadFileNamesItsHostOnlyIfDataIsLocal(t *testing.T) {
	g := joinedBy(protocol.Join{})
	bad := fault.File("a.csv", "", "it is cut short")
	expectError(t, g.Blame(g.members[0], bad), job.ErrorInput, "a.csv: it is cut short")
	g.config.Order.Cluster.LocalData = true
	expectError(t, g.Blame(g.members[0], bad), job.ErrorInput, "a.csv: it is cut short (on node-a)")
	expectError(t, g.Blame(g.members[0], errors.New("the disk is full")), job.ErrorFailed, "rank 0 on node-a: the disk is full")
}

func TestTheEndOfAStreamIsALossUnlessItIsABug(t *testing.T) {
	g := joinedBy(protocol.Join{})
	expectError(t, g.explainEnd(io.EOF), job.ErrorLost, "its connection to rank 0 on node-a broke")
	expectError(t, g.explainEnd(fmt.Errorf("%w for 10s", wire.ErrSilent)),
		job.ErrorLost, "it is frozen, or cut off from rank 0 on node-a: no heartbeat for 10s")
	expectError(t, g.explainEnd(wire.ErrEncoding), job.ErrorFailed, "internal error: cannot encode a message")
}
