"""One command for each rank: on real hosts, under a real mpirun, and under a real Slurm."""

import json
import os
import shlex
import signal

import pytest
from harness import ENDLESS_JOB, ROOT, SECRET, SHORT_JOB, flags, wait_for
from slurm import Slurm

pytestmark = pytest.mark.hosts

MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe"]
SMALL_JOB = {"data": SHORT_JOB["data"], "label": "late", "rounds": 2}


@pytest.fixture(scope="module")
def slurm(hosts, tmp_path_factory):
    made = Slurm(tmp_path_factory.mktemp("slurm"), "10.77.0.1", [hosts.a, hosts.b])
    yield made
    made.close()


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


@pytest.mark.usefixtures("hosts")
def test_mpirun(bench, undisturbed):
    run = bench.train(prefix=[*MPIRUN, "-n", "3"], **SHORT_JOB)
    run.same_as(undisturbed)
    assert all(f"rank {rank} of 3, from Open MPI" in run.stderr for rank in range(3))

    run = bench.start("train", prefix=[*MPIRUN, "-n", "3"], **ENDLESS_JOB, heartbeat_timeout="2s")
    run.until("round")
    os.kill(run.pid(1), signal.SIGSTOP)
    assert "xgbrun: rank 1 on " in run.finish(code=1).stderr


def test_srun(bench, slurm, undisturbed):
    run = bench.train(prefix=["srun", "--ntasks=3", "--cpus-per-task=2"], env=slurm.env, **SHORT_JOB)
    run.same_as(undisturbed)
    assert all(f"rank {rank} of 3, from Slurm" in run.stderr for rank in range(3))
    assert [w["threads"] for w in run.summary["workers"]] == [2, 2, 2]


def test_nodes_whose_names_do_not_resolve(bench, slurm, network, undisturbed):
    run = bench.train(prefix=["srun", "--partition=far", "--nodes=2", "--ntasks=3"], env=slurm.env, **SHORT_JOB)
    run.same_as(undisturbed)
    assert run.stderr.count(f"from Slurm; the tracker is at {network.a.ip}:") == 3
    assert [w["host"] for w in run.summary["workers"]] == ["label0", "label0", "label1"]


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


def test_the_example_script_requeues_and_resumes(bench, slurm):
    long = {**SHORT_JOB, "rounds": 300, "early_stopping": 0}
    events, log = bench.dir / "events", bench.dir / "log"
    layout = ["--nodes=1", "--ntasks-per-node=3", "--cpus-per-task=1", f"--output={log}"]
    script = [ROOT / "examples/slurm/train.sbatch", *flags(**long, model="model.ubj", events=events)]
    job = slurm.run("sbatch", "--parsable", *layout, *script, cwd=bench.dir)
    wait_for(lambda: events.exists() and '"checkpoint"' in events.read_text(), "a checkpoint")
    pids = [e["pid"] for e in map(json.loads, events.read_text().splitlines()[:4]) if e["event"] == "worker"]
    os.kill(pids[2], signal.SIGKILL)

    wait_for(lambda: slurm.state(job) == "COMPLETED", "the second run")
    assert log.read_text().count("xgbrun: rank 2 on ") == 3
    assert "resuming from the checkpoint" in log.read_text()
    assert (bench.dir / "model.ubj").read_bytes() == bench.train(**long, workers=3).model.read_bytes()
