"""Kill or freeze a random rank at a random moment. CHAOS_SEEDS=100 runs more seeds."""

import contextlib
import os
import random
import signal
import time

import psutil
import pytest
from harness import SAMPLED_JOB, alive, wait_for


@pytest.mark.parametrize("seed", range(int(os.environ.get("CHAOS_SEEDS", 8))))
def test_chaos(bench, undisturbed, seed, record_property):
    rng, seconds = random.Random(seed), undisturbed.summary["seconds"]
    run = bench.start("train", **SAMPLED_JOB, workers=3, heartbeat_timeout="2s")
    driver = psutil.Process(run.process.pid)
    workers = wait_for(lambda: len(found := driver.children()) == 3 and found, "three workers")
    # Rounds take most of the time, so aim at the short phases on purpose.
    phase = ["join", "load", "boost", "report"][seed % 4]
    if phase == "join":
        time.sleep(rng.uniform(0, seconds["join"] + 0.05))
    elif phase == "load":
        run.until("worker")
        time.sleep(rng.uniform(0, seconds["scan"] + seconds["agree"] + seconds["build"]))
    else:
        last = undisturbed.summary["rounds"]
        run.until("round", round=rng.randrange(1, last) if phase == "boost" else last - 1)
        time.sleep(rng.uniform(0, seconds["boost"] / last + (seconds["report"] if phase == "report" else 0)))
    with contextlib.suppress(psutil.NoSuchProcess):
        rng.choice(workers).send_signal(rng.choice([signal.SIGKILL, signal.SIGSTOP]))

    run.finish().same_as(undisturbed)
    assert not any(alive(worker.pid) for worker in workers)
    record_property("restarts", run.summary["restarts"])
