package footprint

import (
	"testing"

	"github.com/xgbrun/xgbrun/job"
)

// The counts are the means over 12 trees of Python's xgboost.
func TestTheNodesOfATreeAreGuessedWithinAFactorOfTwo(t *testing.T) {
	for _, c := range []struct {
		growth  Growth
		byDepth map[int]float64
	}{
		{Growth{Rows: 10_000}, map[int]float64{6: 116, 8: 364, 12: 1922, 16: 4215, 0: 7415}},
		{Growth{Rows: 100_000}, map[int]float64{6: 126, 10: 1535, 12: 4038, 20: 39039, 0: 72163}},
		{Growth{Rows: 120_000, Classifies: true}, map[int]float64{6: 125, 10: 1319, 12: 2998, 16: 8588, 0: 13884}},
	} {
		for depth, counted := range c.byDepth {
			if got := c.growth.nodes(depth); got < counted/2 || got > 2*counted {
				t.Errorf("%+v at depth %d: guessed %.0f nodes, counted %.0f", c.growth, depth, got, counted)
			}
		}
	}
}

func TestDeepTreesCountButRefuseNoJob(t *testing.T) {
	j := Job{
		Train: SetSize{Rows: 60_000}, Features: 8, Fields: 1, Threads: 2, Depth: 12, Bins: 2048, MostBins: 256, Trees: 330,
		Growth: Growth{Rows: 60_000},
	}
	// Such a worker has peaked at 239 MiB.
	if need := j.Need(job.StorageMemory) >> 20; need < 200 || need > 280 {
		t.Errorf("it needs %d MiB", need)
	}
	least := j.Least().Need(job.StorageMemory)
	if storage, fits := j.Choose(Storages, least); storage != job.StorageMemory || !fits {
		t.Errorf("with room for small trees only, got %s and %t", storage, fits)
	}
	if _, fits := j.Choose(Storages, least/2); fits {
		t.Error("it fits in less than its least")
	}
}
