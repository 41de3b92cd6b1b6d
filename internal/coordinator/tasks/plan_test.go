package tasks

import (
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/job"
)

// planOn plans a task for some workers on one host, with sets of so many rows.
func planOn(t *testing.T, workers int, task protocol.Train, rows ...int64) (plan, *scriptedGroup, error) {
	g := assemble(t, job.Cluster{}, slices.Repeat([]string{"a"}, workers), nil)
	p, err := makePlan(g.Group, sharedInventory(g, rows...), singleModel(task), fakeLibrary{})
	return p, g, err
}

func TestWorkersWithoutTrainingRowsStandByAndLeaveTheirPartToTheRest(t *testing.T) {
	p, g, err := planOn(t, 3, trainTask(t, job.Params{"eval_metric": "auc"}), 2, 9)
	succeed(t, err)
	type part struct {
		Train, Valid, Memory int64
		Sorts                bool
	}
	var parts []part
	for _, scan := range p.scans {
		parts = append(parts, part{scan.Sets[0].Rows(), scan.Sets[1].Rows(), scan.Memory, scan.Sorts})
	}
	expectEqual(t, parts, []part{{1, 5, 1 << 29, true}, {1, 4, 1 << 29, true}})
	expectEqual(t, g.Members()[2].Standby, true)
	expectEqual(t, g.messages(job.EventWarning), []string{"1 of 3 workers have no training rows, and stand by"})
}

func TestAnEmptySetIsRefused(t *testing.T) {
	_, _, err := planOn(t, 1, trainTask(t, nil), 0, 5)
	expectRefusal(t, err, "train.csv: the training data has no rows")
	_, _, err = planOn(t, 1, trainTask(t, nil), 5, 0)
	expectRefusal(t, err, "a.csv, b.csv: the validation set valid has no rows")
}

func TestRowsThat32BitsCannotIndexAreRefused(t *testing.T) {
	const most = 1<<32 - 2
	for _, c := range []struct {
		workers int
		metric  string
		rows    []int64
		want    string
	}{
		{1, "auc", []int64{most, most}, ""},
		{2, "auc", []int64{2 * most, 2 * most}, ""},
		{2, "rmse", []int64{2*most + 1, 1},
			"rank 0 on a would hold 4294967295 rows of the training data, but a worker can hold at most 4294967294; use more workers"},
		{1, "rmse", []int64{1, most + 1}, "rank 0 on a would hold 4294967295 rows of the validation set valid, " +
			"but a worker can hold at most 4294967294; use more workers"},
	} {
		_, _, err := planOn(t, c.workers, trainTask(t, job.Params{"eval_metric": c.metric}), c.rows...)
		if c.want == "" {
			succeed(t, err)
		} else {
			expectRefusal(t, err, c.want)
		}
	}
}

func TestCustomCodeMustBeInTheWorkersProgram(t *testing.T) {
	task := trainTask(t, nil)
	task.Job.CustomMetrics = []string{"gain"}
	task.Job.CustomObjective = "huber"
	_, _, err := planOn(t, 1, task, 5, 5)
	expectRefusal(t, err,
		`the program of rank 0 on a has no objective "huber"; it must pass one to worker.Main, and be the one that workers run`)
}

func TestResumingOnOtherWorkersWarnsOnlyIfTheModelDependsOnThem(t *testing.T) {
	const warning = "the job goes on with 2 workers instead of 1; " +
		"as libxgboost draws its samples or finds its bins, the model will differ from that of an undisturbed run"
	for _, c := range []struct {
		subsample float64
		byLibrary bool
		workers   int
		want      []string
	}{{0.5, true, 2, []string{warning}}, {0.5, true, 1, nil}, {1, true, 2, nil}, {0.5, false, 2, nil}} {
		task := trainTask(t, job.Params{"subsample": c.subsample})
		first, _, err := planOn(t, 1, task, 10, 10)
		succeed(t, err)
		header := checkpoint.Header{Settings: first.settings, Shares: first.shares(), LibraryGradients: c.byLibrary}
		task.Resume = &checkpoint.Checkpoint{Header: header}
		_, g, err := planOn(t, c.workers, task, 10, 10)
		succeed(t, err)
		expectEqual(t, g.messages(job.EventWarning), c.want)
	}
}

func TestADryRunNamesAStorageOnlyIfItFitsOrIsForced(t *testing.T) {
	p, _, err := planOn(t, 1, trainTask(t, nil), 1000, 10)
	succeed(t, err)
	for _, c := range []struct {
		cluster job.Cluster
		want    job.Storage
	}{
		{job.Cluster{}, job.StorageMemory},
		{job.Cluster{Memory: 1}, ""},
		{job.Cluster{Memory: 1, Storage: job.StorageDisk}, job.StorageDisk},
	} {
		got := previewMemory(p.scans[0], c.cluster)
		if got.Storage != c.want || (got.Memory <= got.Allowance) != (c.cluster.Memory == 0) {
			t.Errorf("%+v: got %+v", c.cluster, got)
		}
	}
}
