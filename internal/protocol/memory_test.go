package protocol

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
	"github.com/xgbrun/xgbrun/internal/resources/footprint"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/roles"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

func rowsOf(n int64) Assignment { return Assignment{Share: partition.Share{{End: n}}} }

func TestAnAssignmentCountsOnlyTheRowsOfItsQueries(t *testing.T) {
	a := Assignment{Share: partition.Share{{Start: 5, End: 20}, {Partition: 1, End: 10}}}
	if a.Rows() != 25 {
		t.Errorf("got %d rows without queries, want 25", a.Rows())
	}
	a.Queries.Sizes = []int64{3, 4}
	if a.Rows() != 7 {
		t.Errorf("got %d rows with queries, want 7", a.Rows())
	}
}

func TestFootprintDescribesTheRequest(t *testing.T) {
	request := ScanRequest{
		Worker: job.Worker{Placement: job.Placement{Rank: 1, WorldSize: 3}, Threads: 4},
		Sets:   []Assignment{rowsOf(1000), rowsOf(30)}, Sorts: true, Binned: true,
		Roles: roles.Roles{
			Features: make([]signature.Feature, 5),
			Fields:   map[signature.Field][]string{signature.Label: {"y", "z"}, signature.Weight: {"w"}},
		},
	}
	request.Sets[1].Sparse = true
	usual := footprint.Job{
		Train: footprint.SetSize{Rows: 1000}, Valid: []footprint.SetSize{{Rows: 30, Sparse: true}},
		Features: 5, Fields: 3, Outputs: 2, Threads: 4, Depth: 6, MostBins: 256, Sorts: true, Binned: true,
		Growth: footprint.Growth{Rows: 3000},
	}
	for _, c := range []struct {
		params map[string]string
		change func(*footprint.Job)
	}{
		{nil, func(*footprint.Job) {}},
		{map[string]string{"num_class": "7"}, func(j *footprint.Job) { j.Outputs = 7 }},
		{map[string]string{"quantile_alpha": "[0.1,0.5,0.9]"}, func(j *footprint.Job) { j.Outputs = 3 }},
		{map[string]string{"expectile_alpha": "[0.1,0.5,0.9]"}, func(j *footprint.Job) { j.Outputs = 3 }},
		{map[string]string{"max_depth": "0"}, func(j *footprint.Job) { j.Depth = 0 }},
		{map[string]string{"max_bin": "16"}, func(j *footprint.Job) { j.MostBins = 16 }},
		{map[string]string{"max_leaves": "10"}, func(j *footprint.Job) { j.Nodes, j.Growth.Leaves = 20, 10 }},
		{map[string]string{"max_leaves": "10", "max_cached_hist_node": "8"}, func(j *footprint.Job) { j.Nodes, j.Growth.Leaves = 8, 10 }},
		{map[string]string{"min_child_weight": "10"}, func(j *footprint.Job) { j.Growth.Rows = 300 }},
		{map[string]string{"objective": "binary:logistic"}, func(j *footprint.Job) { j.Growth.Classifies = true }},
	} {
		want := usual
		c.change(&want)
		if diff := cmp.Diff(want, request.Footprint(params.Values{ByName: c.params})); diff != "" {
			t.Errorf("with %v:\n%s", c.params, diff)
		}
	}
}

func TestHeldOutRowsCountAsAValidationSet(t *testing.T) {
	for rule, wantKept := range map[holdout.Rule]bool{{Fraction: 0.25}: false, {Folds: 4}: true} {
		got := ScanRequest{Sets: []Assignment{rowsOf(1000)}, Holdout: rule, Slots: min(rule.Folds, 1)}.Footprint(params.Values{})
		if got.Train.Rows != 750 || len(got.Valid) != 1 || got.Valid[0].Rows != 250 || got.Kept != wantKept {
			t.Errorf("%+v: got %+v", rule, got)
		}
	}
}

func TestAGPUHasNoExternalStorage(t *testing.T) {
	onGPU := ScanRequest{Params: params.Values{ByName: map[string]string{"device": "cuda"}}}
	if got := onGPU.Storages(); !slices.Equal(got, []job.Storage{job.StorageMemory, job.StorageDisk}) {
		t.Errorf("on a GPU: got %v", got)
	}
	if got := (ScanRequest{}).Storages(); !slices.Equal(got, []job.Storage{job.StorageMemory, job.StorageDisk, job.StorageExternal}) {
		t.Errorf("on the CPU: got %v", got)
	}
}

func TestTheAllowanceIsNineTenthsUnlessTheJobSetsIt(t *testing.T) {
	request := ScanRequest{Memory: 1000}
	if byDefault, set := request.Allowance(job.Cluster{}), request.Allowance(job.Cluster{Memory: 5000}); byDefault != 900 || set != 5000 {
		t.Errorf("got %d and %d, want 900 and 5000", byDefault, set)
	}
}
