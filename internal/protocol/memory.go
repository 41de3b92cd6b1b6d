package protocol

import (
	"math"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
	"github.com/xgbrun/xgbrun/internal/resources/footprint"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

// A worker chooses its storage by these methods, and a dry run uses them to tell what it would choose.

// Footprint describes what the worker will hold for a fit, as far as that is known before any row is read.
func (r ScanRequest) Footprint(fit params.Values) footprint.Job {
	outputs := fit.Outputs(len(r.Roles.Fields[signature.Label]))
	treesPerRound := int64(fit.Float("num_parallel_tree", 1))
	if !fit.VectorLeaves() {
		treesPerRound *= int64(outputs)
	}
	sets := make([]footprint.SetSize, len(r.Sets))
	for i, set := range r.Sets {
		sets[i] = footprint.SetSize{Rows: set.Rows(), Sparse: set.Sparse, TextPerRow: set.TextPerRow}
	}
	if share := r.Holdout.Share(); share > 0 {
		held := footprint.SetSize{Rows: int64(share * float64(sets[0].Rows)), Sparse: sets[0].Sparse}
		sets[0].Rows -= held.Rows
		sets = append(sets, held)
	}
	return footprint.Job{
		Train:          sets[0],
		Valid:          sets[1:],
		Features:       len(r.Roles.Features),
		Fields:         len(r.Roles.Columns()) - len(r.Roles.Features),
		Outputs:        outputs,
		Trees:          treesPerRound * int64(min(r.FewestRounds, math.MaxInt32)),
		Growth:         r.growth(fit, sets[0].Rows),
		Threads:        r.Worker.Threads,
		Depth:          int(fit.Float("max_depth", 6)),
		Nodes:          int(fit.Float("max_cached_hist_node", 2*fit.Float("max_leaves", 0))),
		CategoryText:   categoryText(r.Roles.Features),
		MostBins:       fit.MaxBin(),
		Sorts:          r.Sorts,
		TrainMetrics:   r.TrainMetrics,
		WeightsClasses: r.WeightsClasses,
		Samples:        fit.SamplesRows(),
		Binned:         r.Binned,
		Timed:          r.Holdout.Time != "",
		Kept:           r.Slots > 0,
		OtherBuilds:    max(r.Slots-1, 0),
	}
}

// growth describes the trees of a fit, for a worker with so many training rows. The other workers have about as many.
func (r ScanRequest) growth(fit params.Values, rows int64) footprint.Growth {
	kind, _, _ := strings.Cut(fit.Objective(), ":")
	return footprint.Growth{
		Rows:         float64(rows) * float64(r.Worker.WorldSize) / max(fit.Float("min_child_weight", 1), 1),
		Leaves:       int(fit.Float("max_leaves", 0)),
		Classifies:   kind == "binary" || kind == "multi" || kind == "rank",
		VectorLeaves: fit.VectorLeaves(),
		WithDriver:   r.Worker.Rank == 0,
	}
}

// categoryText counts the bytes of all categories, once those are known.
func categoryText(features []signature.Feature) (bytes int64) {
	for _, feature := range features {
		for _, name := range feature.Categories.Text {
			bytes += int64(len(name))
		}
	}
	return bytes
}

// Storages returns those that the worker may choose from, in their order.
func (r ScanRequest) Storages() []job.Storage {
	return slices.DeleteFunc(slices.Clone(footprint.Storages), func(s job.Storage) bool {
		return s == job.StorageExternal && r.Params.OnGPU() // A GPU cannot use pages that the CPU has made.
	})
}

// Allowance returns the bytes that the worker may use. A tenth of a limit is left to the driver and the kernel.
func (r ScanRequest) Allowance(c job.Cluster) int64 {
	if c.Memory > 0 {
		return c.Memory
	}
	return r.Memory / 10 * 9
}
