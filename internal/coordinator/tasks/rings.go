package tasks

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// Before the rows are read, an estimate of memory knows nothing of their missing values. So
// copies that only save time, in further rings or slots, may take only this part of a worker's allowance.
const spareCopiesPart = 0.5

// ringDemand is what a search could make use of.
type ringDemand struct {
	// most is the most fits that can run at one time, and limit the most rings that the job allows, or 0.
	most, limit int
	// slotsNeeded is how many builds a ring must hold so as not to repeat any, in a search of one shape.
	// slotsWanted is the same for all shapes.
	slotsNeeded, slotsWanted int
}

// chooseRings returns the number of rings to form, and of the builds that each holds at a time. Small rings beat
// a wide one, which exchanges histograms at every level of every tree. So it forms as many as can each hold all rows.
func chooseRings(g *group.Group, inv inventory, common plan, demand ringDemand) (count, slots int) {
	workers := len(g.Members())
	count = min(workers, demand.most)
	if demand.limit > 0 {
		count = min(count, demand.limit)
	}
	onDisk := g.Cluster().Storage != "" && g.Cluster().Storage != job.StorageMemory
	sparse := inv.layouts[0].Sparse // The size of such rows is not known before they are read.
	if len(inv.pools) > 1 || onDisk || sparse || !sameOnAnyRing(common.job, common.specs) {
		count = 1
	}
	for ; count > 1; count-- {
		// Each ring of several workers has a tracker, and a range of ports is sized for one.
		lacksPorts := g.Cluster().Ports != job.PortRange{} && workers > count+1
		if !lacksPorts && fitsInMemory(g, inv, common, workers/count, demand.slotsNeeded) {
			break
		}
	}
	slots = demand.slotsWanted
	for slots > 1 && !fitsInMemory(g, inv, common, workers/count, slots) {
		slots--
	}
	return count, slots
}

// sameOnAnyRing reports whether no fit of a search depends on the workers that train it.
func sameOnAnyRing(j trainingJob, specs []*modelspec.Spec) bool {
	anySpec := func(has func(*modelspec.Spec) bool) bool { return slices.ContainsFunc(specs, has) }
	// A trial may combine the parameters of two specs.
	samplesForests := anySpec(func(s *modelspec.Spec) bool { return s.InEffect().Subsample() < 1 }) &&
		anySpec(func(s *modelspec.Spec) bool { return s.InEffect().Float("num_parallel_tree", 1) > 1 })
	return !samplesForests && len(j.Job.CustomMetrics) == 0 && !anySpec(func(s *modelspec.Spec) bool { return !s.SameOnAnyWorkers() })
}

// fitsInMemory estimates whether every worker, in a ring of some width, has room to spare for so many builds.
func fitsInMemory(g *group.Group, inv inventory, common plan, width, slots int) bool {
	common.job.slots = slots
	var sets []protocol.Assignment
	for s, columns := range inv.layouts {
		sets = append(sets, protocol.Assignment{
			Sparse:     columns.Sparse,
			Share:      partition.Share{{End: inv.rows(s)/int64(width) + 1}},
			TextPerRow: inv.textPerRow(s, common.specs[0].Roles.Columns()),
		})
	}
	members := g.Members()
	for _, request := range scanRequests(common, members, slices.Repeat([][]protocol.Assignment{sets}, len(members))) {
		request.Worker.WorldSize, request.Worker.Threads = width, 1
		allowed := spareCopiesPart * float64(request.Allowance(g.Cluster()))
		for _, spec := range common.specs {
			if float64(footprintWithAllBins(request, spec.Params).Need(job.StorageMemory)) > allowed {
				return false
			}
		}
	}
	return true
}
