package worker

import (
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/footprint"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

var storageWords = map[job.Storage]string{
	job.StorageMemory:   "keeps its rows in memory",
	job.StorageDisk:     "keeps its decoded rows on disk, and its matrices in memory",
	job.StorageExternal: "keeps its rows on disk, in external-memory matrices",
}

// planStorage decides, before any row is read, whether the spools go to disk.
func (t *trainer) planStorage() error {
	// Garbage must not take what the rows need. Decoders make much of it, just when the spools are largest.
	debug.SetGCPercent(50)
	debug.SetMemoryLimit(t.plan.Allowance(t.order.Cluster) / 2)
	t.footprint = t.plan.Footprint()
	err := t.chooseStorage(t.plan.Storages())
	t.spools = dmatrix.SpoolOptions{OnDisk: t.storage != job.StorageMemory, Dir: t.scratchDir()}
	return err
}

// settleStorage decides where the matrices go, now that their size is known, and says so.
func (t *trainer) settleStorage(build protocol.Build) error {
	t.footprint = t.plan.Footprint()
	f, features, edges := &t.footprint, build.Twins.Extend(t.sets[0].Features), build.Twins.Edges(build.Edges)
	sets := make([]footprint.Set, len(t.sets))
	for i, s := range t.sets {
		if sets[i] = (footprint.Set{Rows: int64(s.Spool.Rows()), Sparse: s.sparse}); len(build.Twins.Twins) == 0 {
			sets[i].Missing = s.missing
		}
	}
	f.Features, f.Train, f.Valid = len(features), sets[0], sets[1:]
	for i, feature := range features {
		bins := feature.Categories.Len()
		if edges != nil {
			bins += len(edges[i])
		} else if !feature.Categorical {
			bins = int(min(int64(build.Params.MaxBin()), f.Train.Rows-t.sets[0].missing[i]))
		}
		f.Bins, f.MostBins = f.Bins+bins, max(f.MostBins, bins)
	}
	// The spools are where they are.
	f.MostBins, f.Resident = max(f.MostBins, build.Params.MaxBin()), !t.spools.OnDisk
	passed := map[bool]job.Storage{true: job.StorageMemory, false: job.StorageDisk}[t.spools.OnDisk]
	if err := t.chooseStorage(slices.DeleteFunc(t.plan.Storages(), func(s job.Storage) bool { return s == passed })); err != nil {
		return err
	}
	worker := t.plan.Worker
	worker.Storage = t.storage
	return t.coordinator.Send(job.Event{Kind: job.EventStorage, Worker: &worker, Message: fmt.Sprintf("rank %d %s: it needs about %s of its %s",
		worker.Rank, storageWords[t.storage], size(f.Need(t.storage)), size(t.plan.Allowance(t.order.Cluster)))})
}

func (t *trainer) chooseStorage(storages []job.Storage) error {
	if t.storage = t.order.Cluster.Storage; t.storage != "" {
		return nil
	}
	var fits bool
	f, allowance := t.footprint, t.plan.Allowance(t.order.Cluster)
	if t.storage, fits = f.Choose(storages, allowance); fits {
		return nil
	}
	return fault.Input("rank %d on %s needs about %s for %d rows of %d features even at its leanest, but has %s; "+
		"use more hosts or more memory, or set --storage to try anyway",
		t.plan.Worker.Rank, t.plan.Worker.Host, size(f.Need(t.storage)), f.Train.Rows, len(t.plan.Roles.Features), size(allowance))
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
