package scheduler

import (
	"maps"
	"slices"

	"github.com/xgbrun/xgbrun/internal/resources/cores"
)

// Open MPI allots cores by binding each rank to them, which workers see for themselves.
func openMPI(e *environment) *placement {
	if !e.has("OMPI_COMM_WORLD_RANK") {
		return nil
	}
	s := &placement{
		scheduler: "Open MPI", index: e.number("OMPI_COMM_WORLD_RANK"), size: e.number("OMPI_COMM_WORLD_SIZE"),
		id: e.get("PMIX_NAMESPACE"), fromMpirun: true,
	}
	e.locateMPI(s, e.number("OMPI_COMM_WORLD_LOCAL_SIZE"))
	return s
}

// pmi covers MPICH's and Intel MPI's launcher, Hydra. srun --mpi=pmi2 sets the same rank and size, and knows more.
func pmi(e *environment) *placement {
	if !e.has("PMI_RANK") || (e.has("SLURM_STEP_ID") && !e.has("MPI_LOCALNRANKS")) {
		return nil
	}
	s := &placement{scheduler: "PMI", index: e.number("PMI_RANK"), size: e.number("PMI_SIZE"), id: e.get("SLURM_JOB_ID")}
	e.locateMPI(s, e.number("MPI_LOCALNRANKS"))
	return s
}

// slurm counts only the tasks of a step. A batch script has SLURM_PROCID and
// SLURM_NTASKS too, though it runs once, and so does the shell of srun --pty.
func slurm(e *environment) *placement {
	if !e.has("SLURM_STEP_NUM_TASKS") || !e.has("SLURM_PROCID") || e.inheritsStep() {
		return nil
	}
	s := &placement{
		scheduler: "Slurm", index: e.number("SLURM_PROCID"), size: e.number("SLURM_STEP_NUM_TASKS"),
		firstNode: firstHost(e.get("SLURM_STEP_NODELIST")), node: e.get("SLURMD_NODENAME"),
		cores: e.number("SLURM_CPUS_PER_TASK"), id: e.slurmLaunch(),
	}
	if e.number("SLURM_STEP_NUM_NODES") == 1 {
		s.host = loopback
	}
	return s
}

// kubeflow ignores its variables under xgbrun exec, which sets the same ones for a tracker of its own.
func kubeflow(e *environment) *placement {
	if !e.has("DMLC_TASK_ID") || e.has("XGBRUN_RABIT_ARGS") {
		return nil
	}
	return &placement{
		scheduler: "Kubeflow Trainer", index: e.number("DMLC_TASK_ID"), size: e.number("DMLC_NUM_WORKER"),
		host: e.get("DMLC_TRACKER_URI"), port: e.number("DMLC_TRACKER_PORT"), cores: podCores(),
	}
}

// indexedJob tells nothing but the index. Without a world size, its pods are as likely to be separate jobs.
func indexedJob(e *environment) *placement {
	if !e.has("JOB_COMPLETION_INDEX") {
		return nil
	}
	return &placement{scheduler: "a Kubernetes Indexed Job", index: e.number("JOB_COMPLETION_INDEX"), cores: podCores()}
}

// podCores returns the CPU limit of this container, or 0.
func podCores() int {
	own, err := cores.Own()
	if err != nil || len(own.Quotas) == 0 {
		return 0
	}
	tightest := slices.Min(slices.Collect(maps.Values(own.Quotas)))
	return min(max(int(tightest), 1), len(own.CPUs))
}
