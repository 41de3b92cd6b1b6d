package xgbrun_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun"
)

func TestTheLineageHasWhatJSONWouldLoseAndNamesWhatItLacks(t *testing.T) {
	data := frame(t, 0, 300)
	j := sampleJob(data, 1)
	j.InitModelBytes = train(t, j).Model
	j.Params["seed"] = int64(1<<53 + 1)
	j.Params["subsample"] = float32(0.7)
	j.Params["max_delta_step"] = math.Inf(1)
	first := train(t, j)
	lineage := first.Summary.Lineage

	if want := fmt.Sprintf("%x", sha256.Sum256(j.InitModelBytes)); lineage.InputModelSHA256 != want {
		t.Errorf("the checksum is %q, not %q", lineage.InputModelSHA256, want)
	}
	if caveats := strings.Join(lineage.Caveats, "\n"); !strings.Contains(caveats, "frame") || !strings.Contains(caveats, "init_model") {
		t.Errorf("the caveats are %q", caveats)
	}
	again := xgbrun.Job{Data: data, InitModelBytes: j.InitModelBytes}
	if err := json.Unmarshal(lineage.Job, &again); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(train(t, again).Model, first.Model) {
		t.Errorf("%s gave another model", lineage.Job)
	}
}

func TestAllRanksReportOneLineage(t *testing.T) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_ = free.Close() // Only its number is needed.
	j := xgbrun.Job{Data: xgbrun.Data{Paths: []string{"testdata/flights/train/part-2.parquet"}}, Labels: []string{"late"}, Rounds: 2}
	lineages := make([]*xgbrun.Lineage, 2)
	var ranks sync.WaitGroup
	for i := range lineages {
		ranks.Go(func() {
			rank := xgbrun.Rank{Index: i, WorldSize: 2, Tracker: free.Addr().String(), Secret: "sixteen characters or more"}
			result, err := xgbrun.Train(t.Context(), j, xgbrun.WithRank(&rank))
			if err != nil {
				t.Error(err)
				return
			}
			lineages[i] = result.Summary.Lineage
		})
	}
	ranks.Wait()
	if lineages[0] == nil || lineages[0].Run == "" || len(lineages[0].Inputs) != 1 {
		t.Fatalf("the first rank has %+v", lineages[0])
	}
	if difference := cmp.Diff(lineages[0], lineages[1]); difference != "" {
		t.Error(difference)
	}
}
