package group

import (
	"cmp"
	"errors"
	"slices"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/cores"
	"github.com/xgbrun/xgbrun/internal/version"
	"github.com/xgbrun/xgbrun/job"
)

// RequireLibrary checks that all workers have the same version of libxgboost.
func (g *Group) RequireLibrary() error {
	first := g.members[0]
	for _, m := range g.members {
		if m.LibraryErr != "" {
			return g.Blame(m, errors.New(m.LibraryErr))
		}
		if m.Library != first.Library {
			return fault.Failed("%v has libxgboost %s, but %v has %s; all workers need the same version",
				m, m.Library, first, first.Library)
		}
	}
	if warning := version.UntestedLibrary(first.Library); warning != "" {
		g.Warn(warning)
	}
	return nil
}

// RequireCode checks that every worker's program has some Go code, such as the "objective" of some name.
func (g *Group) RequireCode(kind, name string) error {
	wanted := protocol.Provision(kind, name)
	for _, m := range g.members {
		if !slices.Contains(m.Provides, wanted) {
			return fault.Input("the program of %v has no %s; it must pass one to worker.Main, and be the one that workers run%s",
				m, wanted, fault.DidYouMean(wanted, m.Provides))
		}
	}
	return nil
}

// AllotThreads divides the cores among the members that have work, and then reports every member to the user.
func (g *Group) AllotThreads(working []*Member) {
	for i, share := range cores.Divide(allotmentsOf(working)) {
		m := working[i]
		m.Threads = cmp.Or(g.Cluster().Threads, m.fixedThreads, share)
		if cpus := len(m.Allotment.CPUs); m.Threads > cpus {
			g.Warnf("%d threads were asked for, but %s has %d CPUs for a worker, and libxgboost uses no more", m.Threads, m.Host, cpus)
		}
	}
	for _, m := range g.members {
		g.Emit(job.Event{Kind: job.EventWorker, Worker: &m.Worker, PID: m.PID})
	}
}

// DivideMemory returns each member's part of the memory that it shares with the others, in bytes.
func DivideMemory(working []*Member) []int64 { return cores.DivideMemory(allotmentsOf(working)) }

func allotmentsOf(members []*Member) []cores.Allotment {
	allotments := make([]cores.Allotment, len(members))
	for i, m := range members {
		allotments[i] = m.Allotment
	}
	return allotments
}
