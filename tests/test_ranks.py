"""The same command, started once for each rank, as a scheduler does it."""

import os
import signal
import socket

import pytest
from harness import ENDLESS_JOB, SECRET, SHORT_JOB, SOAK, binary, spoil, wait_for


@pytest.fixture
def launch(bench, port):
    def launch(ranks, size=3, command="train", **options):
        group = {"world_size": size, "tracker": f"127.0.0.1:{port}"}
        return [bench.start(command, rank=rank, **group, **options) for rank in ranks]

    return launch


def test_ranks_in_any_order_give_the_model_of_workers(launch, undisturbed):
    others = launch([2, 1], **SHORT_JOB)
    wait_for(lambda: all("the tracker is at" in run.stderr for run in others), "the others to start")
    (first,) = launch([0], **SHORT_JOB)
    first.finish().same_as(undisturbed)
    assert first.events()[0]["message"].startswith("rank 0 of 3, from its options")
    for run in others:
        assert not run.finish().stdout
        assert {f.name for f in run.dir.iterdir()} == {"stdout", "stderr"}


@pytest.mark.parametrize("scheduler", ["Kubeflow Trainer", "a Kubernetes Indexed Job"])
def test_pods_find_their_ranks(bench, port, scheduler):
    def start(rank):
        if scheduler == "Kubeflow Trainer":
            env = {"DMLC_TRACKER_URI": "localhost", "DMLC_TRACKER_PORT": port, "DMLC_NUM_WORKER": 4}
            options = {"env": {**env, "DMLC_TASK_ID": rank}}
        else:
            options = {"env": {"JOB_COMPLETION_INDEX": rank}, "world_size": 4, "tracker": f"localhost:{port}"}
        return bench.start("train", data=SHORT_JOB["data"], label="late", rounds=3, node="ab"[rank % 2], **options)

    first, *_ = [run.finish() for run in [start(rank) for rank in range(4)]]
    assert f"rank 0 of 4, from {scheduler}" in first.stderr
    places = [(w["host"], w["node_rank"], w["local_rank"]) for w in first.summary["workers"]]
    assert places == [("a", 0, 0), ("a", 0, 1), ("b", 1, 0), ("b", 1, 1)]
    assert first.model.read_bytes() == bench.train(data=SHORT_JOB["data"], label="late", rounds=3).model.read_bytes()


# In the first four, each value meets each value of the other two parameters.
LOSSES = [
    (0, signal.SIGKILL, "command"),
    (0, signal.SIGSTOP, "worker"),
    (2, signal.SIGKILL, "worker"),
    (2, signal.SIGSTOP, "command"),
    (0, signal.SIGKILL, "worker"),
    (0, signal.SIGSTOP, "command"),
    (2, signal.SIGKILL, "command"),
    (2, signal.SIGSTOP, "worker"),
]


@pytest.mark.soak
@pytest.mark.parametrize(("victim", "sent", "process"), LOSSES if SOAK else LOSSES[:4])
def test_a_lost_rank_ends_the_others_and_is_named(launch, victim, sent, process):
    runs = launch(range(3), **ENDLESS_JOB, heartbeat_timeout="2s")
    runs[0].until("round")
    os.kill(runs[victim].process.pid if process == "command" else runs[0].pid(victim), sent)
    for rank, run in enumerate(runs):
        if rank != victim or process == "worker":
            assert run.error(code=1).startswith(f"rank {victim} on {socket.gethostname()}: ")


def test_a_requeued_job_resumes(launch, bench, undisturbed):
    job = {**SHORT_JOB, "checkpoint": bench.dir / "checkpoints"}
    runs = launch(range(3), **job)
    runs[0].until("checkpoint")
    with runs[0].paused(round=1):
        runs[1].process.terminate()
        runs[1].process.wait()
    for run in runs:
        run.error(code=1)
    first, *_ = [run.finish() for run in launch(range(3), **job)]
    assert first.events("resume")
    assert first.model.read_bytes() == undisturbed.model.read_bytes()


def test_all_ranks_give_the_one_cause(launch, bench):
    data = bench.write("bad", spoil(binary(300), "y", 250, None))
    (message,) = {run.error() for run in launch(range(3), data=data, label="y")}
    assert "row 251" in message

    # Only rank 0 looks at the outputs.
    others = launch([1, 2], data=data, label="y", model="/nowhere/model.ubj")
    wait_for(lambda: all("the tracker is at" in run.stderr for run in others), "the others to start")
    (message,) = {run.error() for run in launch([0], data=data, label="y", model="/nowhere/model.ubj") + others}
    assert "cannot write into /nowhere" in message


def test_missing_ranks_are_named(launch):
    for run in launch([0, 2], size=4, **ENDLESS_JOB, join_timeout="4s"):
        assert run.error(code=1).startswith("rank 1, rank 3 did not reach")
    (alone,) = launch([1], **ENDLESS_JOB, join_timeout="1s")
    assert "found no rank 0" in alone.error(code=1)


def test_strangers_take_no_rank(launch):
    job = {"data": SHORT_JOB["data"], "label": "late", "rounds": 2, "size": 2}
    (first,) = launch([0], **job, env=SECRET)
    assert "another XGBRUN_SECRET" in launch([1], **job)[0].error(code=1)
    assert "another job" in launch([1], **job, p={"eta": 0.1}, env=SECRET)[0].error()
    assert "another job" in launch([1], **job, ring="plain", env=SECRET)[0].error()
    assert "cannot listen" in launch([0], **job)[0].error(code=1)
    launch([1], **job, env=SECRET)[0].finish()
    assert first.finish().summary["rows"] == 3500


def test_an_allotment_for_one_rank_is_not_divided(bench, port):
    def start(rank):
        env = {"SLURM_STEP_NUM_TASKS": 2, "SLURM_PROCID": rank, "SLURM_CPUS_PER_TASK": 2 - rank}
        return bench.start("train", data=SHORT_JOB["data"], label="late", rounds=1, tracker=f"[::1]:{port}", env=env)

    first, _ = [run.finish() for run in [start(0), start(1)]]
    assert [w["threads"] for w in first.summary["workers"]] == [2, 1]


def test_own_workers_leave_the_scheduler_out(bench):
    env = {"SLURM_STEP_NUM_TASKS": 2, "SLURM_PROCID": 1, "SLURM_STEP_NUM_NODES": 1}
    run = bench.train(data=SHORT_JOB["data"], label="late", rounds=1, workers=1, env=env)
    assert "each task a job of its own" in run.stderr and run.model.exists()
    assert "do not apply" in bench.refuse(data="x", workers=2, rank=0, world_size=2, tracker="127.0.0.1")
    assert "not in a group of 2" in bench.refuse(data="x", rank=2, world_size=2, tracker="127.0.0.1")


def test_ranks_predict_too(launch, bench, undisturbed):
    job = {"model": undisturbed.model, "data": SHORT_JOB["data"]}
    first, second = [run.finish() for run in launch(range(2), size=2, command="predict", **job)]
    assert first.table == bench.predict(**job)
    assert not second.out.exists()
