package protocol

import (
	"slices"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/footprint"
	"github.com/xgbrun/xgbrun/job"
)

// Footprint describes what the worker will hold, as far as that is known before any row is read.
func (p Plan) Footprint() footprint.Job {
	r, given := p.Roles, p.Params
	f := footprint.Job{
		Features: len(r.Features), Fields: len(r.Columns()) - len(r.Features), Threads: p.Worker.Threads,
		Depth: int(given.Float("max_depth", 6)), Nodes: int(given.Float("max_cached_hist_node", 2*given.Float("max_leaves", 0))),
		Outputs:  max(int(given.Float("num_class", 1)), len(r.Fields[cgo.Label]), len(given.Floats("quantile_alpha")), len(given.Floats("expectile_alpha"))),
		MostBins: given.MaxBin(), Gathered: p.Gathered, Binned: p.Binned, Kept: p.Holdout.Folds > 0,
	}
	sets := make([]footprint.Set, len(p.Sets))
	for i, set := range p.Sets {
		sets[i] = footprint.Set{Rows: set.Rows(), Sparse: set.Sparse}
	}
	if share := p.Holdout.Share(); share > 0 {
		held := footprint.Set{Rows: int64(share * float64(sets[0].Rows)), Sparse: sets[0].Sparse}
		sets[0].Rows -= held.Rows
		sets = append(sets, held)
	}
	f.Train, f.Valid = sets[0], sets[1:]
	return f
}

// Storages returns those that the worker may choose from, in their order.
func (p Plan) Storages() []job.Storage {
	return slices.DeleteFunc(slices.Clone(footprint.Storages), func(s job.Storage) bool {
		return s == job.StorageExternal && p.Params.OnGPU() // It cannot use pages that the CPU has made.
	})
}

// Allowance returns the bytes that the worker may use. A tenth of a limit is left to the driver and the kernel.
func (p Plan) Allowance(c job.Cluster) int64 {
	if c.Memory > 0 {
		return c.Memory
	}
	return p.Memory / 10 * 9
}
