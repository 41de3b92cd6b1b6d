"""Kill or freeze a random rank at a random moment. The first seeds run under the race detector."""

import contextlib
import random
import signal
import time

import psutil
import pytest
from harness import BINARY, RACE_BINARY, SHORT_JOB, SOAK, alive, wait_for

# Rounds take most of the time, so the seeds aim at the short phases on purpose.
PHASES = ["join", "load", "boost", "report"]
# How a job describes each fault, in a restart's cause or, while the workers start, in a warning.
SYMPTOMS = {signal.SIGKILL: ["SIGKILL"], signal.SIGSTOP: ["frozen", "did not start in time"]}
# The race detector makes a job several times dearer. These seeds have each fault in each phase.
RACE_SEEDS = range(8)


def wait_for_the_moment(run, phase, rng, calm, earlier):
    """Sleep until a random moment of a phase. A larger `earlier` moves that towards the start of the job."""
    seconds, last = calm["seconds"], calm["rounds"]
    if phase == "join":
        span = seconds["join"] + 0.05
    elif phase == "load":
        run.until("worker")
        span = seconds["scan"] + seconds["agree"] + seconds["build"]
    elif phase == "boost":
        run.until("round", round=max(1, rng.randrange(1, last) - earlier))
        span = seconds["boost"] / last
    else:
        run.until("round", round=max(1, last - 1 - earlier))
        span = seconds["boost"] / last + seconds["report"]
    time.sleep(rng.uniform(0, span) / (1 + earlier))


def disturb(bench, undisturbed, phase, harm, rng, earlier, binary):
    """Run the job with one fault. Return what the job says it met, which is nothing if the fault came too late."""
    timeout = "1s" if harm == signal.SIGSTOP else "1h"
    run = bench.start("train", **SHORT_JOB, workers=3, heartbeat_timeout=timeout, binary=binary)
    driver = psutil.Process(run.process.pid)
    workers = wait_for(lambda: len(found := driver.children()) == 3 and found, "three workers")
    wait_for_the_moment(run, phase, rng, undisturbed.summary, earlier)
    with contextlib.suppress(psutil.NoSuchProcess):
        rng.choice(workers).send_signal(harm)

    run.finish().same_as(undisturbed)
    assert not any(alive(worker.pid) for worker in workers)
    return [e["cause"] for e in run.events("restart")] + [w for w in run.warnings if "trying again" in w]


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(1000) if SOAK else [0, 3, 5, 6])
def test_chaos(bench, undisturbed, seed):
    rng = random.Random(seed)
    phase, harm = PHASES[seed % 4], [signal.SIGKILL, signal.SIGSTOP][seed // 4 % 2]
    binary = RACE_BINARY if seed in RACE_SEEDS else BINARY
    # A fault after the last round changes nothing and shows nothing, so then the seed aims earlier.
    for earlier in (0, 1, 3, 9, 27):
        if met := disturb(bench, undisturbed, phase, harm, rng, earlier, binary):
            break
    assert met, "the fault never landed"
    assert any(symptom in met[0] for symptom in SYMPTOMS[harm]), met
