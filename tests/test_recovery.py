"""Telling slow from dead, and going on after a loss."""

import contextlib
import ctypes
import fcntl
import os
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from harness import ENDLESS_JOB, FLIGHTS, SHORT_JOB, binary, features, put, spoil, wait_for


def test_a_round_may_outlast_the_timeout(bench):
    job = {**ENDLESS_JOB, "rounds": 1, "workers": 2, "heartbeat_timeout": "500ms"}
    trees, seconds = 40, 0
    while seconds <= 1:  # Only a round of two timeouts shows anything. The last try tells how many trees that takes.
        summary = bench.train(**job, p={"num_parallel_tree": trees}).summary
        assert summary["restarts"] == 0
        seconds = summary["seconds"]["boost"]
        trees = int(trees * 1.4 / seconds)


def test_a_worker_that_waits_for_its_files_is_waited_for(bench):
    data = bench.write("data", binary(300))
    previous = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with open(data / "part-0.parquet", "r+b") as file:
        # While we hold a lease, opening the file blocks, as on a file server that is slow.
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        run = bench.start("train", data=data, label="y", workers=2, heartbeat_timeout="500ms")
        wait_for(lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "a worker to open the file")
        time.sleep(1.5)
        assert not run.events()
    signal.signal(signal.SIGIO, previous)
    assert run.finish().summary["restarts"] == 0


def stall_io_thread(pid):
    """Stop only the thread that moves libxgboost's bytes, as its own race does. Heartbeats go on."""
    (tid,) = [int(t.name) for t in Path(f"/proc/{pid}/task").iterdir() if ">" in (t / "comm").read_text()]
    seize, interrupt, all_children = 0x4206, 0x4207, 0x40000000
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(seize, tid, None, None) == 0 and ptrace(interrupt, tid, None, None) == 0

    def reap():
        while os.WIFSTOPPED(os.waitpid(tid, all_children)[1]):
            pass

    threading.Thread(target=reap, daemon=True).start()


def test_a_group_that_hangs_in_a_collective_is_restarted(bench, undisturbed):
    run = bench.start("train", **SHORT_JOB, workers=3, heartbeat_timeout="1s")
    with run.paused(round=5):
        stall_io_thread(run.pid(1))
    run.finish().same_as(undisturbed)
    assert [e["cause"].split(":")[0] for e in run.events("restart")] == ["the group hangs"]


def test_early_stopping_survives_a_loss_after_the_best_round(bench):
    # At this rate the loss is lowest within a few rounds. AUC would go on rising for hundreds.
    params = {**SHORT_JOB["p"], "eta": 1, "eval_metric": ["auc", "logloss"]}
    job = {**SHORT_JOB, "p": params, "rounds": 500, "early_stopping": 100, "workers": 2}
    calm = bench.train(**job)
    assert calm.summary["rounds"] == calm.summary["best_round"] + 100
    # Checkpoints go by time, so a shorter job makes sure of one in which some patience is used up.
    start, job["checkpoint"] = calm.summary["best_round"] + 20, bench.dir / "kept"
    first = bench.train(**{**job, "rounds": start})
    run = bench.start("train", **job)
    run.until("round")
    os.kill(run.pid(0), signal.SIGKILL)
    assert run.finish().model.read_bytes() == calm.model.read_bytes()
    assert first.history | run.history == calm.history
    assert all(run.summary[key] == calm.summary[key] for key in ("rounds", "best_round", "metrics"))
    (restart,) = run.events("restart")
    assert restart["round"] >= start


@pytest.mark.parametrize("task", ["classes", "ranking", "dropout", "library sketch"])
def test_other_tasks_resume_exactly(bench, task):
    table, margin = features(2000)
    options = {
        "classes": {"label": "name", "drop": ["q", "y"], "p": {"subsample": 0.7}},
        "ranking": {"group": "q", "drop": "name", "p": {"lambdarank_pair_method": "mean"}},
        "dropout": {"drop": ["q", "name"], "p": {"rate_drop": 0.2}},
        "library sketch": {"drop": ["q", "name"], "sketch": "library"},
    }[task]
    grade = np.digitize(margin, [-1, 1])
    data = bench.write("data", put(table, y=grade, name=np.array(["x", "y", "z"])[grade], q=np.arange(2000) % 90))
    job = {"data": data, "valid": data, "workers": 2, **options}
    bench.train(**job, rounds=4, checkpoint=bench.dir / "kept")
    resumed = bench.train(**job, rounds=9, checkpoint=bench.dir / "kept")
    straight = bench.train(**job, rounds=9)
    assert resumed.model.read_bytes() == straight.model.read_bytes()
    assert resumed.history == {r: straight.history[r] for r in range(5, 10)}


@pytest.mark.parametrize("allowed", [0, 2])
def test_restarts_run_out(bench, allowed):
    run = bench.start("train", **ENDLESS_JOB, workers=2, max_restarts=allowed)
    for attempt in range(allowed + 1):
        os.kill(run.until("worker", count=2 * attempt + 2)["pid"], signal.SIGKILL)
    message = run.error(1)
    assert message.startswith("rank 1 on ") and "SIGKILL" in message
    assert len(run.events("restart")) == allowed


def test_progress_refills_the_restarts(bench):
    run = bench.start("train", **ENDLESS_JOB, workers=2)
    for attempt in range(6):
        run.until("worker", count=2 * attempt + 2)
        run.until("round", round=max(run.history, default=0) + 1)
        os.kill(run.pid(1), signal.SIGKILL)
    run.until("restart", count=6)


def test_restarts_without_progress_run_out(bench):
    # A round of so many trees takes minutes.
    run = bench.start("train", **{**ENDLESS_JOB, "rounds": 1}, p={"num_parallel_tree": 65_536}, threads=1)
    for attempt in range(4):
        os.kill(run.until("worker", count=attempt + 1)["pid"], signal.SIGKILL)
    assert "giving up after 3 restarts in a row without progress" in run.error(1)


def test_a_crash_is_a_loss_without_a_stack_trace(bench):
    run = bench.start("train", **ENDLESS_JOB, workers=2, max_restarts=0)
    run.until("round")
    os.kill(run.pid(1), signal.SIGABRT)
    assert "SIGABRT" in run.error(1)


def test_a_loss_after_the_last_round_costs_nothing(bench, undisturbed):
    run = bench.start("train", **SHORT_JOB, workers=3, max_restarts=0)
    run.until("round", round=undisturbed.summary["rounds"])
    for pid in run.survivors():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    run.finish().same_as(undisturbed)


def test_a_suspended_driver_blames_nobody_for_good(bench, undisturbed):
    run = bench.start("train", **SHORT_JOB, workers=3, heartbeat_timeout="1s")
    run.until("round", round=5)
    run.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: not run.survivors(), "the workers to give up on their driver")
    run.process.send_signal(signal.SIGCONT)
    run.finish().same_as(undisturbed)


def test_a_restart_never_goes_on_with_other_data(bench):
    table = binary(300)
    plain = {"compression": "none", "write_statistics": False}  # The footer stays the same, so only the values tell.
    run = bench.start("train", data=bench.write("data", table, **plain), label="y", rounds=10**6, workers=2)
    run.until("checkpoint")
    bench.write("data", spoil(table, "a", 200, 99.0), **plain)
    os.kill(run.pid(1), signal.SIGKILL)
    assert run.error() == 'the data changed while the job ran: column "a" of the training data changed'


def test_prediction_starts_over(bench, undisturbed):
    options = {
        "model": undisturbed.model,
        "data": FLIGHTS / "valid" / "part-2.parquet",
        "output": "contribs",
        "workers": 2,
    }
    run = bench.start("predict", **options)
    os.kill(run.until("worker", count=2)["pid"], signal.SIGKILL)
    assert run.finish().summary["restarts"] == 1
    assert run.table == bench.predict(**options)


def lose_an_agent(bench, job, index, **options):
    agents = [bench.agent() for _ in range(3)]
    run = bench.start("train", **job, hosts=",".join(a.address for a in agents), heartbeat_timeout="2s", **options)
    with run.paused(round=5):
        agents[index].process.kill()
    return run, agents[index]


@pytest.mark.parametrize("index", [0, 2])
def test_the_job_goes_on_without_a_host(bench, index):
    run, gone = lose_an_agent(bench, SHORT_JOB, index)
    assert [w["rows"] for w in run.finish().summary["workers"]] == [1750, 1750]
    assert any(gone.address in w and "going on without it" in w for w in run.warnings)
    assert not any("will differ" in w for w in run.warnings)
    run.same_as(bench.train(**SHORT_JOB))


def test_fewer_workers_with_the_library_sketch_is_a_warning(bench):
    run, _ = lose_an_agent(bench, {**SHORT_JOB, "sketch": "library"}, 1)
    assert any("the model will differ" in w for w in run.finish().warnings)


def test_min_workers(bench):
    run, gone = lose_an_agent(bench, SHORT_JOB, 1, min_workers=3)
    message = run.error(1)
    assert gone.address in message and "--min-workers 3" in message


def test_a_host_that_comes_back_is_used(bench, undisturbed):
    run, gone = lose_an_agent(bench, SHORT_JOB, 0)
    run.until("restart")
    bench.agent(gone.address)
    run.finish().same_as(undisturbed)
