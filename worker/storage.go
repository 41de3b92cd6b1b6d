package worker

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/control"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/footprint"
	"github.com/xgbrun/xgbrun/internal/params"
	"github.com/xgbrun/xgbrun/job"
)

var storageWords = map[job.Storage]string{
	job.StorageMemory:   "keeps its rows in memory",
	job.StorageDisk:     "keeps its decoded rows on disk, and its matrices in memory",
	job.StorageExternal: "keeps its rows on disk, in external-memory matrices",
}

// planStorage decides, before any row is read, whether the spools go to disk.
func (t *trainer) planStorage() error {
	r := t.plan.Roles
	t.footprint = footprint.Job{
		Train: footprint.Set{Rows: t.plan.Sets[0].Rows()}, Features: len(r.Features), Fields: len(r.Columns()) - len(r.Features),
		Threads: t.plan.Worker.Threads, Gathered: t.plan.Gathered, Binned: t.plan.Binned,
	}
	for _, valid := range t.plan.Sets[1:] {
		t.footprint.Valid = append(t.footprint.Valid, footprint.Set{Rows: valid.Rows()})
	}
	// Garbage must not take what the rows need. Decoders make much of it, just when the spools are largest.
	debug.SetGCPercent(50)
	debug.SetMemoryLimit(t.allowance() / 2)
	return t.chooseStorage(t.plan.Params, footprint.Storages)
}

// settleStorage decides where the matrices go, now that their size is known, and says so.
func (t *trainer) settleStorage(build control.Build) error {
	f, features := &t.footprint, build.Twins.Extend(t.sets[0].Features)
	f.Features = len(features)
	if len(build.Twins.Twins) == 0 {
		f.Train.Missing = t.sets[0].missing
		for i, s := range t.sets[1:] {
			f.Valid[i].Missing = s.missing
		}
	}
	edges := build.Twins.Edges(build.Edges)
	for i, feature := range features {
		bins := feature.Categories.Len()
		if edges != nil {
			bins += len(edges[i])
		} else if !feature.Categorical {
			bins = int(min(int64(build.Params.MaxBin()), f.Train.Rows))
		}
		f.Bins, f.MostBins = f.Bins+bins, max(f.MostBins, bins)
	}
	// The spools are where they are.
	if err := t.chooseStorage(build.Params, slices.Compact([]job.Storage{t.storage, job.StorageExternal})); err != nil {
		return err
	}
	worker := t.plan.Worker
	worker.Storage = t.storage
	return t.coordinator.Send(job.Event{Kind: job.EventStorage, Worker: &worker, Message: fmt.Sprintf("rank %d %s: it needs about %s of its %s",
		worker.Rank, storageWords[t.storage], size(t.footprint.Need(t.storage)), size(t.allowance()))})
}

func (t *trainer) chooseStorage(p params.Set, storages []job.Storage) error {
	f := &t.footprint
	f.Depth, f.Nodes = int(p.Float("max_depth", 6)), int(p.Float("max_cached_hist_node", 2*p.Float("max_leaves", 0)))
	f.Outputs = max(int(p.Float("num_class", 1)), len(t.plan.Roles.Fields[cgo.Label]), len(p.Floats("quantile_alpha")), len(p.Floats("expectile_alpha")))
	if t.storage = t.order.Cluster.Storage; t.storage != "" {
		return nil
	}
	if p.OnGPU() { // It cannot use pages that the CPU has made.
		storages = slices.DeleteFunc(slices.Clone(storages), func(s job.Storage) bool { return s == job.StorageExternal })
	}
	var fits bool
	if t.storage, fits = f.Choose(storages, t.allowance()); fits {
		return nil
	}
	return fault.Input("rank %d on %s needs about %s for %d rows of %d features even at its leanest, but has %s; "+
		"use more hosts or more memory, or set --storage to try anyway",
		t.plan.Worker.Rank, t.plan.Worker.Host, size(f.Need(t.storage)), f.Train.Rows, len(t.plan.Roles.Features), size(t.allowance()))
}

// allowance leaves a tenth of a limit to the driver and the kernel.
func (t *trainer) allowance() int64 { return cmp.Or(t.order.Cluster.Memory, t.plan.Memory/10*9) }

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
