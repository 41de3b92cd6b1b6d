package tasks

import (
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/roles"
	"github.com/xgbrun/xgbrun/job"
)

// maxRows is the most rows of one set that a worker can hold.
// They are indexed with 32 bits, of which the highest value means none.
const maxRows = math.MaxUint32 - 1

// planShares completes a plan once for each of the rings, which are g or its parts. Each ring holds all rows.
func planShares(g *group.Group, rings []*group.Group, inv inventory, common plan) ([]plan, error) {
	defer g.EndPhase("plan")
	j, spec := common.job, common.specs[0]
	plans := make([]plan, len(rings))
	var working []*group.Member
	var assignments [][]protocol.Assignment
	var ordinals []int
	for i, ring := range rings {
		members, rows, err := assignRows(ring, inv.within(ring), spec.Roles, stripesFor(j.holdout))
		if err != nil {
			return nil, err
		}
		plans[i] = common
		plans[i].working = members
		if err := checkRowLimits(plans[i], rows); err != nil {
			return nil, err
		}
		ringOrdinals, err := assignGPUs(ring, members, spec.Params) // A job on GPUs has only one ring.
		if err != nil {
			return nil, err
		}
		ordinals = append(ordinals, ringOrdinals...)
		working = append(working, members...)
		assignments = append(assignments, rows...)
	}
	g.AllotThreads(working)
	scans := scanRequests(common, working, assignments)
	for i := range scans {
		scans[i].Ordinal = ordinals[i]
	}
	for i := range plans {
		count := len(plans[i].working)
		plans[i].scans, scans = scans[:count], scans[count:]
	}

	for s, share := range assignments[0] {
		if share.Unweighted {
			g.Notef("%s has no column %q, so its rows count equally in the metrics", j.describeSet(s), j.Job.Weight)
		}
	}
	if idle := len(g.Members()) - len(working); idle > 0 {
		g.Warnf("%d of %d workers have no training rows, and stand by", idle, len(g.Members()))
	}
	if j.Resume != nil && !slices.Equal(j.Resume.Shares, plans[0].shares()) && spec.DependsOnSplit() {
		g.Warnf("the job goes on with %d workers instead of %d; as libxgboost draws its samples or finds its bins, "+
			"the model will differ from that of an undisturbed run", len(working), len(j.Resume.Shares))
	}
	return plans, nil
}

// within returns the inventory as a part of the group sees it. Only a group with one pool is ever divided.
func (inv inventory) within(ring *group.Group) inventory {
	if len(inv.pools) == 1 {
		inv.pools = []pool{{members: ring.Members(), sets: inv.pools[0].sets}}
	}
	return inv
}

// assignRows returns the members that get training rows, and for each of them its rows of every set.
// The others stand by outside the ring: on a worker without rows, libxgboost draws other random numbers than on the rest.
func assignRows(g *group.Group, inv inventory, r roles.Roles, stripes int) ([]*group.Member, [][]protocol.Assignment, error) {
	var working []*group.Member
	var assignments [][]protocol.Assignment
	for s, columns := range inv.layouts {
		shares, err := divideInStripes(g, inv, s, r.Group, stripes)
		if err != nil {
			return nil, nil, err
		}
		if s == 0 {
			working = putToWork(g.Members(), shares)
			assignments = make([][]protocol.Assignment, len(working))
		}
		unweighted, textPerRow := r.Unweighted(columns), inv.textPerRow(s, r.Columns())
		for i, m := range working {
			share := shares[m]
			share.Sparse = columns.Sparse
			share.Unweighted = unweighted
			share.TextPerRow = textPerRow
			assignments[i] = append(assignments[i], share)
		}
	}
	return working, assignments, nil
}

// checkRowLimits refuses rows that 32-bit indexes could not reach.
func checkRowLimits(p plan, assignments [][]protocol.Assignment) error {
	for i, sets := range assignments {
		for s, share := range sets {
			if share.Rows() > maxRows {
				return fault.Input("%v would hold %d rows of %s, but a worker can hold at most %d; use more workers",
					p.working[i], share.Rows(), p.job.describeSet(s), maxRows)
			}
		}
	}
	return nil
}

// scanRequests returns what each working member is to read.
func scanRequests(p plan, working []*group.Member, assignments [][]protocol.Assignment) []protocol.ScanRequest {
	spec := p.specs[0]
	memory := group.DivideMemory(working)
	fewestRounds := p.job.Job.Rounds
	if patience := p.job.Job.EarlyStopping; patience > 0 && patience < fewestRounds {
		fewestRounds = patience + 1
	}
	if p.job.Job.MaxTime > 0 { // Such a job may ask for far more rounds than it expects.
		fewestRounds = min(fewestRounds, job.DefaultRounds)
	}
	_, swept := spec.SplitMetrics()
	requests := make([]protocol.ScanRequest, len(working))
	for i, m := range working {
		requests[i] = protocol.ScanRequest{
			Worker: m.Worker, Sets: assignments[i], Memory: memory[i], FewestRounds: fewestRounds,
			Roles: spec.Roles, Params: spec.Params, Classes: spec.Classes, LabelsAreNames: spec.LabelsAreNames(),
			Holdout: p.job.holdout, Ranks: p.job.Job.Group != "", Binned: p.job.Job.Sketch != job.SketchLibrary,
			Sorts: len(swept) > 0, Slots: p.job.slots,
			TrainMetrics: p.job.Job.TrainMetrics, WeightsClasses: p.job.Job.ClassWeight != "",
		}
	}
	return requests
}
