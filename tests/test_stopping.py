"""A job that is stopped, by a signal or by its time, keeps every round that it has finished."""

import contextlib
import os
import signal
import threading

import psutil
import pytest
from harness import ENDLESS_JOB, SHORT_JOB, wait_for


def last_round(run):
    return run.events("round")[-1]["round"]


def newest(folder):
    return max(path.name for path in folder.glob("round-*"))


def start_ranks(bench, port, **job):
    return [bench.start("train", **job, world_size=2, rank=i, tracker=f"127.0.0.1:{port}") for i in range(2)]


@pytest.mark.parametrize("extra", [{}, {"rate_drop": 0.3}], ids=["plain", "dropout"])
def test_sigterm_saves_the_last_round_while_the_next_one_runs(bench, extra):
    job = {**ENDLESS_JOB, "p": {"max_depth": 2, **extra}, "workers": 2}
    kept = bench.dir / "kept"
    run = bench.start("train", **job, checkpoint=kept, heartbeat_timeout="1h")
    with run.paused(round=10):
        run.process.terminate()
        message = run.error(1)
    rounds = last_round(run)
    assert message.endswith(f"the same job goes on from round {rounds}, which is saved in {kept}")

    job["rounds"] = rounds + 3
    resumed = bench.train(**job, checkpoint=kept)
    assert list(resumed.history) == [rounds + 1, rounds + 2, rounds + 3]
    assert resumed.model.read_bytes() == bench.train(**job).model.read_bytes()


@pytest.mark.parametrize("workers_first", [True, False])
def test_sigterm_to_all_ranks_and_their_workers_at_once(bench, port, workers_first):
    ranks = start_ranks(bench, port, **ENDLESS_JOB, checkpoint=bench.dir / "kept")
    ranks[0].until("round", round=10)
    drivers = [psutil.Process(rank.process.pid) for rank in ranks]
    processes = drivers + [worker for driver in drivers for worker in driver.children()]
    for process in reversed(processes) if workers_first else processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.terminate()
    ranks[0].finish(1)
    assert newest(bench.dir / "kept") == f"round-{last_round(ranks[0]):06}.checkpoint"


def test_a_loss_repeats_no_round_that_was_reported(bench, undisturbed):
    run = bench.start("train", **SHORT_JOB, workers=3)
    with run.paused(round=5):
        os.kill(run.pid(0), signal.SIGKILL)
    run.finish().same_as(undisturbed)
    assert run.summary["restarts"] == 1 and len(run.events("round")) == undisturbed.summary["rounds"]


def test_max_time_does_not_wait_for_the_round_in_progress(bench):
    job = {**SHORT_JOB, "rounds": 10**7, "early_stopping": 10**6, "p": {"eta": 1, "max_depth": 3}}
    run = bench.start("train", **job, workers=2, max_time="8s", heartbeat_timeout="1h")
    with run.paused(round=30):
        summary = run.finish().summary
    assert summary["stopped_by"] == "max_time" and "stopped by --max-time" in run.stderr
    assert summary["best_round"] < summary["rounds"] == last_round(run)
    assert all(worker["usage"]["phases"]["boost"]["peak_memory"] for worker in summary["workers"])

    whole = bench.train(**{**job, "rounds": summary["rounds"]}, max_time="1h")
    run.same_as(whole)
    assert "stopped_by" not in whole.summary


def test_max_time_ends_all_ranks_alike(bench, port):
    job = bench.dir / "job.yaml"
    job.write_text("max_time: 4s\ncheckpoint_every: 1s\n")
    first, second = start_ranks(bench, port, **ENDLESS_JOB, config=job, checkpoint=bench.dir / "kept")
    assert first.finish().summary["stopped_by"] == "max_time"
    second.finish()
    assert first.booster.num_boosted_rounds() == first.summary["rounds"]
    assert newest(bench.dir / "kept") == f"round-{first.summary['rounds']:06}.checkpoint"


def test_max_time_ends_the_wait_for_hosts(bench, port):
    job = {**SHORT_JOB, "checkpoint": bench.dir / "kept"}
    bench.train(**{**job, "rounds": 3})
    waiting = {"hosts": f"127.0.0.1:{port}", "join_timeout": "200ms", "wait_for_hosts": "1h"}
    assert bench.start("train", **job, **waiting, max_time="1s").error(1).endswith("giving up after --max-time 1s")


def test_max_time_without_any_round(bench):
    job = {**SHORT_JOB, "checkpoint": bench.dir / "kept"}
    message = bench.start("train", **job, max_time="1ms").error(1)
    assert message == "no round had finished after --max-time 1ms, so there is no model"
    bench.train(**{**job, "rounds": 3})
    assert bench.train(**job, max_time="1ms").summary["rounds"] >= 3


@pytest.mark.hosts
def test_a_checkpoint_that_hangs_holds_up_neither_rounds_nor_sigterm(bench, s3):
    over = threading.Event()

    def hang(request):
        if request.command == "PUT" and ".checkpoint" in request.path:
            over.wait()
            return "busy"
        return None

    s3.proxy.spoil = hang
    try:
        run = bench.start("train", **ENDLESS_JOB, checkpoint="s3://data/hung", checkpoint_every="1s", env=s3.env)
        wait_for(lambda: any("training goes on" in warning for warning in run.warnings), "the warning")
        run.until("round", round=last_round(run) + 20)
        run.process.terminate()
        run.error(1)
    finally:
        over.set()
    assert run.warnings[-1].startswith(f"the checkpoint of round {last_round(run)} was not saved")
    assert not run.events("checkpoint")
