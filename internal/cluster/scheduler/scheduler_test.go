package scheduler

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/job"
)

func find(given job.Rank, variables string) (*job.Rank, error) {
	env := map[string]string{}
	for _, pair := range strings.Fields(variables) {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return Find(given, func(name string) string { return env[name] })
}

const (
	batch = "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_JOB_NODELIST=n[08-11] SLURM_CPUS_PER_TASK=3 "
	step  = batch + "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=2 SLURM_STEP_NUM_NODES=2 " +
		"SLURM_STEP_NODELIST=n[10-11] SLURMD_NODENAME=n11 "
	mpi  = "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=6 OMPI_COMM_WORLD_LOCAL_SIZE=3 "
	dmlc = "DMLC_TASK_ID=1 DMLC_NUM_WORKER=2 DMLC_TRACKER_URI=myjob-node-0-0.myjob DMLC_TRACKER_PORT=29400 JOB_COMPLETION_INDEX=1 "
)

var none = job.Rank{Index: -1}

func TestFind(t *testing.T) {
	for _, c := range []struct {
		given           job.Rank
		variables, want string
	}{
		{none, "", "alone"},
		{none, batch, "alone"},
		{none, step + "SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0", "alone"},
		{none, step + "SLURM_PTY_PORT=4000", "alone"},
		{none, "JOB_COMPLETION_INDEX=3", "alone"},
		{none, dmlc + "DMLC_TASK_ID=secret:1 XGBRUN_RABIT_ARGS={}", "alone"},
		{none, step, "2 of 4 from Slurm at n10:2"},
		{none, step + "SLURM_STEP_NUM_NODES=1", "2 of 4 from Slurm at 127.0.0.1:2"},
		{none, step + "PMI_RANK=2 PMI_SIZE=4", "2 of 4 from Slurm"},
		{none, step + mpi, "5 of 6 from Open MPI at n08:"},
		{none, step + "PMI_RANK=5 PMI_SIZE=6 MPI_LOCALNRANKS=3", "5 of 6 from PMI at n08:"},
		{none, "PMI_RANK=1 PMI_SIZE=2 MPI_LOCALNRANKS=2", "1 of 2 from PMI at 127.0.0.1:29500"},
		{none, mpi + "OMPI_COMM_WORLD_LOCAL_SIZE=6", "5 of 6 from Open MPI at 127.0.0.1:"},
		{none, mpi, "add --tracker"},
		{job.Rank{Index: -1, Tracker: "fd00::1"}, mpi, "5 of 6 from Open MPI at [fd00::1]:29500"},
		{none, dmlc, "1 of 2 from Kubeflow Trainer at myjob-node-0-0.myjob:29400"},
		{none, dmlc + "DMLC_TASK_ID=worker-1", `DMLC_TASK_ID is "worker-1"`},
		{
			job.Rank{Index: -1, WorldSize: 4, Tracker: "j-0.j"}, "JOB_COMPLETION_INDEX=3",
			"3 of 4 from a Kubernetes Indexed Job at j-0.j:29500",
		},
		{job.Rank{Index: -1, Tracker: "j-0.j"}, "JOB_COMPLETION_INDEX=3", "add --world-size"},
		{job.Rank{Index: -1, WorldSize: 2, Tracker: "a"}, "", "add --rank"},
		{job.Rank{Index: 0, WorldSize: 2, Tracker: "[::1]:77"}, step, "0 of 2 from its options at [::1]:77"},
	} {
		rank, err := find(c.given, c.variables)
		got := "alone"
		if err != nil {
			got = err.Error()
		} else if rank != nil {
			got = fmt.Sprintf("%d of %d from %s at %s", rank.Index, rank.WorldSize, rank.Scheduler, rank.Tracker)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v in %s:\ngot  %s\nwant %s", c.given, c.variables, got, c.want)
		}
	}
}

func TestAnAllotmentIsTakenOnlyFromTheLauncherOfTheRank(t *testing.T) {
	if rank, _ := find(none, step); rank.Cores != 3 || rank.Node != "n11" {
		t.Errorf("srun gives %+v", rank)
	}
	if rank, _ := find(none, step+mpi); rank.Cores != 0 {
		t.Errorf("mpirun in an allocation gives %+v", rank)
	}
}

func TestLaunchesAreToldApart(t *testing.T) {
	first, _ := find(none, step)
	if same, _ := find(none, step+"SLURM_PROCID=1"); same.Tracker != first.Tracker || same.Secret != first.Secret {
		t.Errorf("%+v would not meet %+v", same, first)
	}
	for _, change := range []string{"SLURM_JOB_ID=8", "SLURM_STEP_ID=1", "SLURM_RESTART_COUNT=1", "XGBRUN_SECRET=s"} {
		if other, _ := find(none, step+change); other.Secret == first.Secret {
			t.Errorf("%s keeps the secret", change)
		}
	}
}

func TestFirstHost(t *testing.T) {
	for list, want := range map[string]string{"a": "a", "a,b": "a", "n[007-010,12],m": "n007", "r[1,3]-n[02-4]x,r9": "r1-n02x", "": ""} {
		if got := firstHost(list); got != want {
			t.Errorf("%q starts with %q, not %q", list, want, got)
		}
	}
}
