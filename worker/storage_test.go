package worker

import (
	"bytes"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/footprint"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

func TestTheFastestStorageThatFitsIsChosen(t *testing.T) {
	// The values take 3.7 GiB, their matrix about half of that, and boosting about 0.5 GiB.
	need := footprint.Job{Train: footprint.SetSize{Rows: 10_000_000}, Features: 100, Fields: 1, Threads: 1, MostBins: 256}
	plan := protocol.ScanRequest{Worker: job.Worker{Placement: job.Placement{Rank: 2, Host: "node-b"}}}
	for gib, want := range map[int64]job.Storage{8: job.StorageMemory, 3: job.StorageDisk, 1: job.StorageExternal} {
		expectEqual(t, must(chooseStorage(plan, job.Cluster{Memory: gib << 30}, need, plan.Storages())), want)
	}

	small := job.Cluster{Memory: 100 << 20}
	_, err := chooseStorage(plan, small, need, plan.Storages())
	expectError(t, err, job.ErrorInput, "rank 2 on node-b needs about ")
	expectError(t, err, job.ErrorInput,
		"even at its leanest, but has 100 MiB; use more hosts or more memory, or set --storage to try anyway")
	small.Storage = job.StorageMemory
	expectEqual(t, must(chooseStorage(plan, small, need, plan.Storages())), job.StorageMemory)
}

func TestEveryStorageGivesTheSameModel(t *testing.T) {
	var first []byte
	for storage, want := range map[job.Storage]string{
		job.StorageMemory:   "rank 0 keeps its rows in memory: it needs about ",
		job.StorageDisk:     "rank 0 keeps its decoded rows on disk, and its matrices in memory: it needs about ",
		job.StorageExternal: "rank 0 keeps its rows on disk, in external-memory matrices: it needs about ",
	} {
		s := setup{cluster: job.Cluster{Storage: storage, Memory: 1 << 30}}
		o := s.run(t, taskOf(job.Job{Valid: oneValidSet}), noisyTable(), noisyTable())
		expectEqual(t, o.Summary.Workers[0].Storage, storage)
		message := o.messages(job.EventStorage)[0]
		if !strings.HasPrefix(message, want) || !strings.HasSuffix(message, " of its 1.0 GiB") {
			t.Errorf("got: %s", message)
		}
		if first == nil {
			first = o.Model
		}
		if !bytes.Equal(o.Model, first) {
			t.Errorf("the storage %s gives another model", storage)
		}
	}
}

func TestMatricesLeaveRoomForTheLargestFit(t *testing.T) {
	w := scannedWorker(t, noisyTable(), job.Job{}, holdout.Rule{})
	must(w.survey(protocol.SurveyRequest{}))
	request := protocol.BuildRequest{MaxBin: 16}
	for _, depth := range []int{2, 6, 3} {
		request.Fits = append(request.Fits, must(params.Parse(job.Params{"max_depth": depth})))
	}
	expectEqual(t, largestFootprint(w.dataset, request).Bins, 16+16+5) // two numeric features, and five cities

	// With so many bins, the histograms of a deep tree take more than reading the rows did.
	request.Edges = [][]float32{make([]float32, 100_000), {0, 0.3, 0.6}, nil}
	need := largestFootprint(w.dataset, request)
	expectEqual(t, need.Bins, 100_000+3+5)
	expectEqual(t, need.Depth, 6)
}

func TestADeeperFitCountsAsLargerEvenIfOnlySomeStoragesShowIt(t *testing.T) {
	// In external memory, the peak is that of the 32 decoders, whatever the depth.
	shallow := footprint.Job{Train: footprint.SetSize{Rows: 5_000_000}, Features: 500, Bins: 128_000, Threads: 32, Depth: 2}
	deep := shallow
	deep.Depth = 7
	expectEqual(t, deep.Need(job.StorageExternal), shallow.Need(job.StorageExternal))
	expectEqual(t, compareNeeds(deep, shallow), 1)
}
