package group

import (
	"fmt"
	"sync"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// roster is what the coordinator knows of the workers before they join. That depends on who started them.
type roster interface {
	// names describes each worker that is expected, and firstNode names the first one's machine.
	names() []string
	firstNode() string
	// check returns why a worker does not belong to this job, or nil.
	check(protocol.Join) *job.Error
	// identify returns the node of each worker, once all have joined. It may complete them from their Joins.
	identify(joined []*Member) (nodes []string)
	// announce makes the ranks known to whoever does not know them yet.
	announce(members []*Member)
}

func newRoster(config Config) roster {
	if config.Order.Seat == nil {
		return driverRoster{nodes: config.Nodes}
	}
	return schedulerRoster{first: *config.Order.Seat, size: len(config.Nodes)}
}

func errOtherJob() *job.Error { return fault.Failed("what listens there is another job") }

// driverRoster is for workers that one driver has started. It has compared their versions, and knows their ranks.
type driverRoster struct{ nodes []string }

func (r driverRoster) names() []string {
	var names []string
	for _, placement := range placeNodes(r.nodes) {
		names = append(names, fmt.Sprintf("rank %d on %s", placement.Rank, placement.Host))
	}
	return names
}

func (r driverRoster) firstNode() string { return r.nodes[0] }

func (driverRoster) check(join protocol.Join) *job.Error {
	if join.Seat != nil {
		return errOtherJob()
	}
	return nil
}

func (r driverRoster) identify([]*Member) []string { return r.nodes }

func (driverRoster) announce([]*Member) {}

// schedulerRoster is for ranks that a scheduler has started. Nobody has compared them with each other.
type schedulerRoster struct {
	first protocol.Seat
	size  int
}

func (r schedulerRoster) names() []string {
	names := make([]string, r.size)
	for i := range names {
		names[i] = fmt.Sprintf("rank %d", i)
	}
	return names
}

func (r schedulerRoster) firstNode() string { return r.first.Node }

func (r schedulerRoster) check(join protocol.Join) *job.Error {
	switch {
	case join.Seat == nil:
		return errOtherJob()
	case join.Seat.Version != r.first.Version:
		return fault.Failed("rank %d runs xgbrun %s, but rank 0 runs %s; use one version everywhere",
			join.Index, join.Seat.Version, r.first.Version)
	case join.Seat.Job != r.first.Job:
		return fault.Input("rank %d was given another job than rank 0 on %s; "+
			"all ranks need the same options, and each job its own tracker port", join.Index, r.first.Node)
	}
	return nil
}

func (schedulerRoster) identify(joined []*Member) []string {
	nodes := make([]string, len(joined))
	firstOnDisk := map[string]int{}
	for i, m := range joined {
		if _, known := firstOnDisk[m.Seat.Disk]; !known {
			firstOnDisk[m.Seat.Disk] = i
		}
		nodes[i] = m.Seat.Node
		m.HostIndex = firstOnDisk[m.Seat.Disk]
		m.fixedThreads = m.Seat.Cores
	}
	return nodes
}

func (schedulerRoster) announce(members []*Member) {
	var sending sync.WaitGroup
	for _, m := range members {
		sending.Go(func() { m.conn.Post(protocol.Placed{Placement: m.Placement, First: members[0].Host}) })
	}
	sending.Wait()
}
