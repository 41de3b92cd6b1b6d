"""A long job on four hosts, which are killed, frozen, cut off and given back."""

import collections
import contextlib
import faulthandler
import random
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pyarrow as pa
import pytest
from harness import SECRET, SOAK
from network import Host

pytestmark = [pytest.mark.hosts, pytest.mark.soak]

# In seconds. --max-time ends the job, so it lasts this long on any machine.
DURATION, MEAN_GAP, HEARTBEAT = (30 * 60, 30, 10) if SOAK else (25, 4, 2)
SEED = 14
# Slow links make a round take about half a second on the hosts. One worker has no links, so its run is short.
LINK_RATE = "40mbit" if SOAK else "200mbit"
MOST_DOWN = 2


class Machine:
    """A host with an agent, and what can happen to it."""

    def __init__(self, bench, host):
        self.bench, self.host, self.address, self.fault = bench, host, f"{host.ip}:7070", None
        host.sh(f"tc qdisc add dev eth0 root tbf rate {LINK_RATE} burst 128kb latency 100ms")
        self.start_agent()

    def start_agent(self):
        self.agent = self.bench.agent(self.address, prefix=self.host.prefix, env=SECRET).process

    def signal_all(self, number):
        self.agent.send_signal(signal.SIGSTOP)  # so that it starts no worker meanwhile
        for worker in psutil.Process(self.agent.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                worker.send_signal(number)
        self.agent.send_signal(number)

    def harm(self, fault):
        self.fault = fault
        if fault == "killed":
            self.signal_all(signal.SIGKILL)
            self.agent.wait()
        elif fault == "frozen":
            self.signal_all(signal.SIGSTOP)
        else:
            self.host.cut_off()

    def give_back(self):
        if self.fault == "killed":
            self.start_agent()
        elif self.fault == "frozen":
            self.signal_all(signal.SIGCONT)
        else:
            self.host.sh("nft flush ruleset")
        self.fault = None


@pytest.fixture
def machines(bench, network):
    hosts = [Host(network, 11 + i, letter) for i, letter in enumerate("wxyz")]
    yield [Machine(bench, host) for host in hosts]
    for host in hosts:
        host.close()


def wide_table(rng):
    """Its many bins make large histograms, and so much traffic for little computing."""
    x = rng.standard_normal((200, 2000)).astype(np.float32)
    y = x[:20].sum(axis=0) + rng.standard_normal(2000)
    return pa.table({**{f"x{i}": column for i, column in enumerate(x)}, "y": y})


def has_ended(run, within):
    with contextlib.suppress(subprocess.TimeoutExpired):
        run.process.wait(max(within, 0))
    return run.process.returncode is not None


def disturb(run, machines, rng):
    """Harm or give back one machine after another, until the job ends. Return how often each thing was done."""
    done, furthest = collections.Counter(), 0
    run.until("round")
    due = time.monotonic()
    while not has_ended(run, within=(due := due + MEAN_GAP * rng.uniform(1 / 3, 5 / 3)) - time.monotonic()):
        down = [m for m in machines if m.fault]
        if rng.random() < len(down) / MOST_DOWN:
            rng.choice(down).give_back()
            done["given back"] += 1
            continue
        # A job that gets no round done between its losses is right to give up.
        while max(run.history) == furthest:
            if has_ended(run, within=0.1):
                return done
        furthest = max(run.history)
        fault = rng.choice(["killed", "frozen", "cut off"])
        rng.choice([m for m in machines if not m.fault]).harm(fault)
        done[fault] += 1
    return done


def test_a_long_job_on_hosts_that_come_and_go(bench, machines, capsys):
    faulthandler.dump_traceback_later(DURATION + 600, exit=True, file=sys.__stderr__)  # in place of pytest's limit
    data = bench.write("data", wide_table(np.random.default_rng(SEED)), [700, 900])
    params = {"max_depth": 2, "eta": 0.01, "subsample": 0.8, "colsample_bytree": 0.8}
    job = {"data": data, "label": "y", "valid_fraction": 0.1, "p": params, "threads": 1}
    cluster = {"hosts": ",".join(m.address for m in machines), "env": SECRET}
    sample = bench.train(**job, **cluster, rounds=40 if SOAK else 3).summary

    recovery = {"min_workers": 2, "wait_for_hosts": "10m", "heartbeat_timeout": f"{HEARTBEAT}s"}
    run = bench.start("train", **job, **cluster, **recovery, rounds=50_000, max_time=f"{DURATION}s")
    done = disturb(run, machines, random.Random(SEED))
    for machine in machines:
        machine.give_back()
    summary = run.finish().summary
    calm = bench.train(**job, rounds=summary["rounds"])

    taken_in = sum("taking in host" in note for note in run.notes)
    more_rounds = summary["rounds"] - sample["rounds"]
    estimate = sample["seconds"]["total"] + more_rounds * sample["seconds"]["boost"] / sample["rounds"]
    with capsys.disabled():
        print(f"\n{summary['rounds']} rounds on four hosts, with links of {LINK_RATE}/s")
        print(f"  hosts: {dict(done)}; {summary['restarts']} restarts, {taken_in} hosts taken in")
        print(f"  disturbed:                 {summary['seconds']['total']:6.0f} s")
        print(f"  undisturbed, on the hosts: {estimate:6.0f} s (an estimate, from {sample['rounds']} rounds)")
        print(f"  undisturbed, one worker:   {calm.summary['seconds']['total']:6.0f} s (it uses no network)")

    assert run.model.read_bytes() == calm.model.read_bytes()
    assert run.history == calm.history
    assert summary["seconds"]["total"] >= DURATION
    assert summary["restarts"] >= (20 if SOAK else 1)
    if SOAK:
        assert taken_in >= 15 and len(done) == 4
