package tasks

import (
	"testing"

	"github.com/xgbrun/xgbrun/job"
)

func TestAsManyRingsAreFormedAsCanEachHoldAllRows(t *testing.T) {
	const few = 1000
	// Each worker has 1 GiB, of which copies may take 460 MiB. A row of one feature takes about 100 bytes in each build.
	const million = 1_000_000
	open := ringDemand{most: 8, slotsNeeded: 1, slotsWanted: 1}
	for name, c := range map[string]struct {
		rows         int64
		demand       ringDemand
		cluster      job.Cluster
		params       job.Params
		rings, slots int
	}{
		"few rows":            {rows: few, demand: open, rings: 4, slots: 1},
		"rows for two":        {rows: 6 * million, demand: open, rings: 2, slots: 1},
		"rows for all":        {rows: 50 * million, demand: open, rings: 1, slots: 1},
		"a limit":             {rows: few, demand: ringDemand{most: 8, limit: 3, slotsNeeded: 1, slotsWanted: 1}, rings: 3, slots: 1},
		"two trials":          {rows: few, demand: ringDemand{most: 2, slotsNeeded: 1, slotsWanted: 1}, rings: 2, slots: 1},
		"folds take room":     {rows: 2 * million, demand: ringDemand{most: 8, slotsNeeded: 4, slotsWanted: 4}, rings: 2, slots: 4},
		"shapes take no ring": {rows: 2 * million, demand: ringDemand{most: 8, slotsNeeded: 1, slotsWanted: 8}, rings: 4, slots: 2},
		"rows on disk":        {rows: few, demand: open, cluster: job.Cluster{Storage: job.StorageDisk}, rings: 1, slots: 1},
		"sampled forests":     {rows: few, demand: open, params: job.Params{"num_parallel_tree": 2, "subsample": 0.5}, rings: 1, slots: 1},
	} {
		g := assemble(t, c.cluster, []string{"a", "b", "c", "d"}, nil)
		inv := sharedInventory(g, c.rows, few)
		common, err := planModels(g.Group, inv, singleModel(trainTask(t, c.params)), fakeLibrary{})
		succeed(t, err)
		if rings, slots := chooseRings(g.Group, inv, common, c.demand); rings != c.rings || slots != c.slots {
			t.Errorf("%s: got %d rings of %d slots, want %d of %d", name, rings, slots, c.rings, c.slots)
		}
	}
}
