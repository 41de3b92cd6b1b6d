package scheduler

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/xgbrun/xgbrun/job"
)

// environmentOf has these variables, no processes, and names that all resolve.
func environmentOf(variables string) *environment {
	env := map[string]string{}
	for _, pair := range strings.Fields(variables) {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return &environment{
		get: func(name string) string { return env[name] }, proc: fstest.MapFS{},
		resolve: func(string) []string { return []string{"192.0.2.1"} },
	}
}

func find(given job.Rank, variables string) (*job.Rank, error) {
	return environmentOf(variables).find(given)
}

const (
	batch = "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_JOB_NODELIST=n[08-11] SLURM_CPUS_PER_TASK=3 "
	step  = batch + "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=2 SLURM_STEP_NUM_NODES=2 " +
		"SLURM_STEP_NODELIST=n[10-11] SLURMD_NODENAME=n11 "
	mpi  = "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=6 OMPI_COMM_WORLD_LOCAL_SIZE=3 "
	dmlc = "DMLC_TASK_ID=1 DMLC_NUM_WORKER=2 DMLC_TRACKER_URI=myjob-node-0-0.myjob DMLC_TRACKER_PORT=29400 JOB_COMPLETION_INDEX=1 "

	// These are from real launches, on the third of three hosts.
	mpi4 = mpi + "PMIX_HOSTNAME=node-c PMIX_NAMESPACE=2064056321 PMIX_SERVER_URI2=2064056320.2;tcp4://127.0.0.1:35859 " +
		"OMPI_MCA_orte_hnp_uri=2064056320.0;tcp://10.77.0.2,10.78.0.2:50557;tcp6://[fd77::2]:36519 "
	mpi5 = mpi + "PMIX_HOSTNAME=node-c PMIX_NAMESPACE=prterun-node-a-4981@1 " +
		"PMIX_SERVER_URI2=prterun-node-a-4981@0.2;tcp4://127.0.0.1:40345 "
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
		{none, step + "SLURM_PTY_PORT=4000", "2 of 4 from Slurm"},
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
		{none, mpi4, "5 of 6 from Open MPI at 10.77.0.2:2"},
		{none, mpi5, "5 of 6 from Open MPI at node-a:2"},
		{none, batch + mpi5, "5 of 6 from Open MPI at n08:2"},
		{none, mpi5 + "OMPI_COMM_WORLD_RANK=0 PMIX_SERVER_URI2=prterun-node-a-4981@0.0;", "0 of 6 from Open MPI at node-a:2"},
		{none, mpi4 + "OMPI_COMM_WORLD_RANK=0", "add --tracker node-c, or start mpirun there"},
		{job.Rank{Index: -1, Tracker: "node-c"}, mpi5 + "OMPI_COMM_WORLD_RANK=0", "0 of 6 from Open MPI at node-c:2"},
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

// fakeProcess adds a process to proc. Its parent is 1, and a terminal of 0 is none.
func fakeProcess(proc fstest.MapFS, pid, command string, group, terminal, ignoredSignals int) {
	stat := fmt.Sprintf("9 (a) b) S 1 %d 9 %d %s%d 0", group, terminal, strings.Repeat("0 ", 25), ignoredSignals)
	proc[pid+"/stat"] = &fstest.MapFile{Data: []byte(stat)}
	proc[pid+"/cmdline"] = &fstest.MapFile{Data: []byte(strings.ReplaceAll(command+" ", " ", "\x00"))}
}

func TestWhatOnlyInheritsAStepRunsAlone(t *testing.T) {
	const pts, jobControl = 34817, 0x384004 // as Linux reports them for an interactive bash
	for name, c := range map[string]struct {
		parent, task               string
		terminal, ignored, myGroup int
		alone                      bool
	}{
		"typed in the shell of srun --pty": {"[7.0]", "bash", pts, jobControl, 11, true},
		"in $(...) there":                  {"[7.0]", "bash", pts, jobControl, 10, true},
		"in a shell below the task":        {"[7.0]", "apptainer shell image", pts, 0, 11, true},
		"in a shell in a container":        {"", "", pts, 0, 11, true},
		"in a script submitted from there": {"", "sh /spool/job00008/slurm_script", 0, 0, 10, true},
		"in place of that script":          {"[8.batch]", "xgbrun train", 0, 0, 10, true},
		"under srun from there":            {"[7.1]", "xgbrun train", 0, 0, 10, false},
		"under srun and timeout":           {"[7.1]", "sh train.sh", 0, 0, 11, false},
		"under srun in a container":        {"", "", 0, 0, 10, false},
		"as the command of srun --pty":     {"[7.0]", "xgbrun train", pts, 0, 10, false},
	} {
		proc := fstest.MapFS{}
		fakeProcess(proc, "1", "slurmstepd: "+c.parent, 1, 0, 0)
		fakeProcess(proc, "self", "xgbrun train", c.myGroup, c.terminal, 0)
		if c.task != "" {
			fakeProcess(proc, "10", c.task, 10, c.terminal, c.ignored)
		}
		e := environmentOf(step + "SLURM_PROCID=0 SLURM_TASK_PID=10 SLURM_PTY_PORT=4000")
		e.proc = proc
		if rank, err := e.find(none); err != nil || (rank == nil) != c.alone {
			t.Errorf("xgbrun %s gives %+v, %v", name, rank, err)
		}
	}
}

func TestANodeWhoseNameDoesNotResolveIsReachedAtItsNodeAddr(t *testing.T) {
	for _, c := range []struct {
		variables string
		addresses []string
		want      string
	}{
		{step, nil, "n10-ib:"},
		{step, []string{"127.0.1.1"}, "n10-ib:"},
		{step, []string{"192.0.2.1"}, "n10:"},
		{step + mpi, nil, "n08-ib:"},
		{step + "SLURM_STEP_NODELIST=unknown", nil, "unknown:"},
	} {
		e := environmentOf(c.variables)
		e.resolve = func(string) []string { return c.addresses }
		e.showNode = func(name string) string {
			if name == "unknown" {
				return "Node unknown not found"
			}
			return fmt.Sprintf("NodeName=%s Arch=x86_64\n   NodeAddr=%[1]s-ib NodeHostName=other", name)
		}
		if rank, err := e.find(none); err != nil || !strings.HasPrefix(rank.Tracker, c.want) {
			t.Errorf("with %q it gives %+v, %v; want %s", c.addresses, rank, err, c.want)
		}
	}
}
