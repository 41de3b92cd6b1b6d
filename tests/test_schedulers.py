"""One command for each rank: on real hosts, under a real mpirun, and under a real Slurm."""

import contextlib
import json
import os
import shlex
import shutil
import signal

import psutil
import pytest
from gpus import gpu
from harness import BINARY, ENDLESS_JOB, PATIENCE, ROOT, SECRET, SHORT_JOB, SOAK, flags, wait_for
from slurm import Slurm

pytestmark = pytest.mark.hosts

MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe"]
SMALL_JOB = {"data": SHORT_JOB["data"], "label": "late", "rounds": 2}
LONG_JOB = {**SHORT_JOB, "rounds": 300, "early_stopping": 0}
THREE_NODES = ["--partition=far", "--nodes=3"]
# Which rank gets which signal. A killed rank 0 saves nothing more, so the job goes on from an earlier checkpoint.
KILLS = [(2, signal.SIGKILL)] + ([(0, signal.SIGKILL)] if SOAK else [])
FREEZES = [(1, signal.SIGSTOP)] if SOAK else []


@pytest.fixture(scope="module")
def slurm(hosts, tmp_path_factory):
    made = Slurm(tmp_path_factory.mktemp("slurm"), "10.77.0.1", hosts.hosts)
    yield made
    made.close()


@pytest.fixture(scope="module")
def long_run(shared_bench):
    return shared_bench.train(**LONG_JOB)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """xgbrun and its library in a folder that all hosts see. What logs in there does not see those of the checkout."""
    home, real = tmp_path_factory.mktemp("installed"), (ROOT / "lib/libxgboost.so").resolve()
    for folder in ("bin", "lib"):
        (home / folder).mkdir()
    for name in ("libgomp.so.1", "libstdc++.so.6", "libgcc_s.so.1"):
        shutil.copy(real.parent / name, home / "lib")
    shutil.copy(real, home / "lib/libxgboost.so")
    return shutil.copy(BINARY, home / "bin")


def mpirun_on_hosts(network, installed, start_on=None):
    """The options of a run that mpirun starts over ssh, from one of the hosts or else from a fourth machine."""
    exports = ["-x", "XGBRUN_SECRET", "-x", "OMP_WAIT_POLICY"]
    mpirun = [*MPIRUN, "--host", network.ssh["hosts"], "--bind-to", "none", *exports]
    prefix = [*start_on.prefix, *mpirun] if start_on else mpirun
    return {"prefix": prefix, "binary": installed, "env": network.ssh["env"] | SECRET}


def harm_task(worker_pid, harm):
    """Signal the process that the scheduler has started, and its child, the worker."""
    worker = psutil.Process(worker_pid)
    worker.parent().send_signal(harm)
    with contextlib.suppress(psutil.NoSuchProcess):
        worker.send_signal(harm)


def on_hosts(bench, network, **job):
    group = {"world_size": 3, "tracker": "node-a.test", "env": SECRET}
    return [bench.start("train", rank=i, prefix=host.prefix, **group, **job) for i, host in enumerate(network.hosts)]


def test_ranks_on_hosts_wait_for_a_name_that_resolves_late(bench, network, undisturbed):
    runs = on_hosts(bench, network, **SHORT_JOB)
    wait_for(lambda: all("the tracker is at" in run.stderr for run in runs), "the ranks to start")
    network.names.write_text(f"127.0.0.1 localhost\n{network.a.ip} node-a.test\n")
    first, *_ = [run.finish() for run in runs]
    first.same_as(undisturbed)
    assert [w["host"] for w in first.summary["workers"]] == ["node-a", "node-b", "node-c"]


def test_a_rank_that_is_cut_off_is_named(bench, network):
    network.names.write_text(f"127.0.0.1 localhost\n{network.a.ip} node-a.test\n")
    first, second, third = on_hosts(bench, network, **ENDLESS_JOB, heartbeat_timeout="2s")
    first.until("round")
    network.b.cut_off()
    assert all(run.error(code=1).startswith("rank 1 on node-b") for run in (first, third))
    assert second.error(code=1).startswith("rank 0 on node-a")


def test_mpirun_on_three_hosts(bench, network, installed, undisturbed):
    run = bench.train(**mpirun_on_hosts(network, installed, start_on=network.a), **SHORT_JOB)
    run.same_as(undisturbed)
    assert all(f"rank {rank} of 3, from Open MPI; the tracker is at {network.a.ip}:" in run.stderr for rank in range(3))
    assert [w["host"] for w in run.summary["workers"]] == ["node-a", "node-b", "node-c"]


def test_mpirun_on_another_machine_needs_the_tracker(bench, network, installed):
    mpirun = mpirun_on_hosts(network, installed)
    refused = bench.start("train", **mpirun, **SMALL_JOB).finish(code=2)
    assert "; add --tracker node-a, or start mpirun there" in refused.stderr

    run = bench.start("train", **mpirun, **ENDLESS_JOB, tracker=network.a.ip, heartbeat_timeout="2s")
    run.until("round")
    os.kill(run.pid(1), signal.SIGSTOP)
    assert "xgbrun: rank 1 on node-b" in run.finish(code=1).stderr


@pytest.mark.soak
@pytest.mark.parametrize(("victim", "harm"), KILLS)
def test_mpirun_again_goes_on_after_a_killed_rank(bench, network, installed, long_run, victim, harm):
    job = {**mpirun_on_hosts(network, installed, start_on=network.a), **LONG_JOB, "checkpoint": bench.dir / "saved"}
    first = bench.start("train", **job)
    first.until("checkpoint")
    harm_task(first.pid(victim), harm)
    assert first.process.wait(PATIENCE) in (1, 128 + harm)  # mpirun gives the code of the first end that it hears of.
    assert not first.model.exists()

    second = bench.train(**job)
    assert min(second.history) > 1
    assert second.model.read_bytes() == long_run.model.read_bytes()


def test_srun_on_three_nodes_whose_names_do_not_resolve(bench, slurm, network, undisturbed):
    run = bench.train(prefix=["srun", *THREE_NODES, "--ntasks=4", "--cpus-per-task=2"], env=slurm.env, **SHORT_JOB)
    run.same_as(undisturbed)
    assert all(f"rank {rank} of 4, from Slurm; the tracker is at {network.a.ip}:" in run.stderr for rank in range(4))
    assert [w["host"] for w in run.summary["workers"]] == ["label0", "label0", "label1", "label2"]
    assert [w["threads"] for w in run.summary["workers"]] == [2, 2, 2, 2]


@pytest.mark.parametrize(
    ("request_", "ordinals"),
    [("--gpus-per-task=1", [0, 0, 0, 0]), ("--gres=gpu:2", [0, 1, 0, 1])],
    ids=["task", "node"],
)
def test_srun_with_gpus(bench, slurm, fake_gpus, request_, ordinals):
    srun = ["srun", "--partition=far", "--nodes=2", "--ntasks=4", "--ntasks-per-node=2", request_]
    on_each_node = ["sh", "-c", 'FAKE_GPUS=$((2 * SLURM_NODEID)),$((2 * SLURM_NODEID + 1)) exec "$@"', "sh"]
    run = bench.train(prefix=srun + on_each_node, env=slurm.env | fake_gpus.env(), **SMALL_JOB, p={"device": "cuda"})
    assert [w["gpu"] for w in run.summary["workers"]] == [gpu(number) for number in range(4)]
    assert [fake_gpus.told(run, rank, "device") for rank in range(4)] == [{f"cuda:{n}"} for n in ordinals]


@pytest.mark.parametrize("shell", [["salloc", "-n4"], ["srun", "-n4", "--pty", "bash"]], ids=["salloc", "srun --pty"])
def test_commands_in_an_interactive_shell(bench, slurm, shell):
    train = shlex.join(["xgbrun", "train", *flags(**SMALL_JOB, model="model.ubj", json=True)])
    lines = [
        'test -n "$SLURM_PTY_PORT"',
        f"{train} >plain",
        f'echo "$({train})" >substituted',
        f"srun --overlap -n4 {train} >nested",
        f"sbatch --wait -n1 --output=batch --error=log --wrap {shlex.quote('exec ' + train)}",
    ]
    slurm.on_terminal(*shell, typed=" && ".join(lines), cwd=bench.dir)
    for name, workers in {"plain": 1, "substituted": 1, "nested": 4, "batch": 1}.items():
        assert len(json.loads((bench.dir / name).read_text())["workers"]) == workers, name


def test_srun_with_a_terminal(bench, slurm):
    train = ["xgbrun", "train", *flags(**SMALL_JOB, model="model.ubj")]
    assert "rank 0 of 3, from Slurm" in slurm.on_terminal("srun", "-n3", "--pty", *train, cwd=bench.dir)


@pytest.mark.parametrize(
    ("inside", "found"),
    [([], None), (["srun", "--mpi=pmi2"], "Slurm"), ([*MPIRUN, "-n", "3"], "Open MPI")],
    ids=["plain", "srun with PMI", "mpirun"],
)
def test_a_command_in_a_batch_script(bench, slurm, inside, found):
    script, out = bench.dir / "script", bench.dir / "out"
    script.write_text('#!/bin/sh\nexec "$@"\n')
    command = [*inside, "xgbrun", "train", *flags(**SMALL_JOB, model="model.ubj", json=True)]
    job = slurm.run(
        "sbatch", "--parsable", "--ntasks=3", f"--output={out}", "--error=err", script, *command, cwd=bench.dir
    )
    wait_for(lambda: slurm.state(job) in ("COMPLETED", "FAILED"), "the job")
    log = (bench.dir / "err").read_text()
    assert len(json.loads(out.read_text())["workers"]) == (3 if found else 1), log
    assert f"of 3, from {found}" in log if found else "the tracker is at" not in log


@pytest.mark.soak
@pytest.mark.parametrize(("victim", "harm"), KILLS + FREEZES)
def test_the_example_script_requeues_and_resumes(bench, slurm, long_run, victim, harm):
    events, log = bench.dir / "events", bench.dir / "log"
    script = [ROOT / "examples/slurm/train.sbatch", *flags(**LONG_JOB, model="model.ubj", events=events)]
    job = slurm.run(
        "sbatch", "--parsable", *THREE_NODES, "--cpus-per-task=1", f"--output={log}", *script, cwd=bench.dir
    )
    wait_for(lambda: events.exists() and '"checkpoint"' in events.read_text(), "a checkpoint")
    pids = [e["pid"] for e in map(json.loads, events.read_text().splitlines()[:4]) if e["event"] == "worker"]
    harm_task(pids[victim], harm)

    wait_for(lambda: slurm.state(job) == "COMPLETED", "the second run")
    assert log.read_text().count(f"xgbrun: rank {victim} on label{victim}") == 2, log.read_text()
    assert "resuming from the checkpoint" in log.read_text()
    assert (bench.dir / "model.ubj").read_bytes() == long_run.model.read_bytes()
