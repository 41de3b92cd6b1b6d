package worker

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/footprint"
	"github.com/xgbrun/xgbrun/job"
)

var storageWords = map[job.Storage]string{
	job.StorageMemory:   "keeps its rows in memory",
	job.StorageDisk:     "keeps its decoded rows on disk, and its matrices in memory",
	job.StorageExternal: "keeps its rows on disk, in external-memory matrices",
}

// planSpools decides, before any row is read, whether the decoded rows go to disk.
func (w *worker) planSpools(plan protocol.ScanRequest) (dmatrix.SpoolOptions, error) {
	cluster := w.session.Order().Cluster
	// Decoders make much garbage, just when the spools are largest. Collect it early, so that it leaves room for the rows.
	debug.SetGCPercent(50)
	debug.SetMemoryLimit(plan.Allowance(cluster) / 2)
	storage, err := chooseStorage(plan, cluster, plan.Footprint(plan.Params), plan.Storages())
	return dmatrix.SpoolOptions{OnDisk: storage != job.StorageMemory, Dir: w.scratchDir()}, err
}

// matrixRoom is where the matrices go, and how large they are.
type matrixRoom struct {
	storage job.Storage
	need    footprint.Job
}

// pages returns the rows in a page, and the bytes in all pages, of a set's matrix on disk.
func (r matrixRoom) pages(set int) (rows int, bytes int64) {
	if set == 0 {
		return r.need.PageRows(r.need.Train), r.need.PagedQuantile()
	}
	valid := r.need.Valid[set-1]
	return r.need.PageRows(valid), r.need.Plain(valid)
}

// planMatrices decides where the matrices go, now that their size is known, and tells the user.
func (w *worker) planMatrices(request protocol.BuildRequest) (room matrixRoom, err error) {
	data, cluster := w.dataset, w.session.Order().Cluster
	room.need = largestFootprint(data, request)

	// Rows are already spooled, so only storages that keep them there are still possible.
	impossible := job.StorageDisk
	if data.spools.OnDisk {
		impossible = job.StorageMemory
	}
	possible := slices.DeleteFunc(data.plan.Storages(), func(s job.Storage) bool { return s == impossible })
	if room.storage, err = chooseStorage(data.plan, cluster, room.need, possible); err != nil {
		return room, err
	}

	place := data.plan.Worker
	place.Storage = room.storage
	message := fmt.Sprintf("rank %d %s: it needs about %s of its %s",
		place.Rank, storageWords[room.storage], size(room.need.Need(room.storage)), size(data.plan.Allowance(cluster)))
	w.session.Emit(job.Event{Kind: job.EventStorage, Worker: &place, Message: message})
	if need := room.need; cluster.Storage == "" && need.Need(room.storage) > data.plan.Allowance(cluster) {
		w.session.Warn(fmt.Sprintf("rank %d may run out of memory: its trees would take about %s, and their histograms %s; "+
			"lower max_depth, max_cached_hist_node or --rounds, or use more memory",
			place.Rank, size(need.Model()), size(need.Histograms())))
	}
	return room, nil
}

// largestFootprint describes what the worker will hold during the fit that needs the most.
func largestFootprint(data *dataset, request protocol.BuildRequest) footprint.Job {
	sets := make([]footprint.SetSize, len(data.sets))
	for i, s := range data.sets {
		sets[i] = footprint.SetSize{Rows: int64(s.Spool.Rows()), Sparse: s.sparse} // Their text has been read.
		if len(request.Twins.Twins) == 0 {                                         // Twins leave no value missing.
			sets[i].Missing = s.missing
		}
	}
	bins := binsOfFeatures(data.sets[0], request)
	allBins, mostBins := 0, request.MaxBin
	for _, n := range bins {
		allBins += n
		mostBins = max(mostBins, n)
	}

	needs := make([]footprint.Job, len(request.Fits))
	for i, fit := range request.Fits {
		need := data.plan.Footprint(fit)
		need.Train = sets[0]
		need.Valid = sets[1:]
		need.Features = len(bins)
		need.Bins = allBins
		need.MostBins = mostBins
		need.Resident = !data.spools.OnDisk
		needs[i] = need
	}
	return slices.MaxFunc(needs, compareNeeds)
}

// compareNeeds orders fits that differ only in what boosting takes. That shows only under a storage
// whose peak is in boosting and not in reading or building, so it looks at each storage in turn.
func compareNeeds(a, b footprint.Job) int {
	for _, storage := range footprint.Storages {
		if order := cmp.Compare(a.Need(storage), b.Need(storage)); order != 0 {
			return order
		}
	}
	return 0
}

// binsOfFeatures counts the bins of each feature and twin. If the library is to sketch, those are upper bounds.
func binsOfFeatures(train *set, request protocol.BuildRequest) []int {
	features := request.Twins.Extend(train.Features)
	edges := request.Twins.Edges(request.Edges)
	bins := make([]int, len(features))
	for i, feature := range features {
		switch {
		case edges != nil:
			bins[i] = feature.Categories.Len() + len(edges[i])
		case feature.Categorical:
			bins[i] = feature.Categories.Len()
		default:
			bins[i] = min(request.MaxBin, train.Spool.Rows()-int(train.missing[i]))
		}
	}
	return bins
}

// chooseStorage returns the storage that the job names, or else the first of the possible ones that fits.
func chooseStorage(plan protocol.ScanRequest, cluster job.Cluster, need footprint.Job, possible []job.Storage) (job.Storage, error) {
	if cluster.Storage != "" {
		return cluster.Storage, nil
	}
	allowance := plan.Allowance(cluster)
	storage, fits := need.Choose(possible, allowance)
	if !fits {
		need = need.Least()
		advice := "use more hosts or more memory"
		if need.Model() > need.Need(storage)/4 {
			advice = fmt.Sprintf("%s of that is for %d trees, so lower --rounds, num_class or num_parallel_tree, use more memory",
				size(need.Model()), need.Trees)
		} else if need.Text() > need.Need(storage)/4 {
			advice = size(need.Text()) + " of that is for text, so leave its long columns out with --drop, use more memory"
		}
		return "", fault.Input("rank %d on %s needs about %s for %d rows of %d features even at its leanest, but has %s; "+
			"%s, or set --storage to try anyway",
			plan.Worker.Rank, plan.Worker.Host, size(need.Need(storage)), need.Train.Rows, len(plan.Roles.Features),
			size(allowance), advice)
	}
	return storage, nil
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
