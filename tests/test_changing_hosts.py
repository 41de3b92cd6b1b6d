"""Hosts that come and go, as agents on loopback."""

import os
import signal

import pytest
from harness import ENDLESS_JOB, SHORT_JOB, binary, listing, wait_for

# It has so many rounds left that another host always pays.
LONG_JOB = {**{k: v for k, v in SHORT_JOB.items() if k != "early_stopping"}, "rounds": 100_000}


def gone(agent):
    agent.process.kill()
    agent.process.wait()
    return agent


def until_told(run, text):
    """Wait for a warning or a note, and for some rounds after it."""

    def told():
        assert run.process.poll() is None, run.stderr
        return any(text in message for message in run.warnings + run.notes)

    wait_for(told, text)
    run.until("round", round=max(run.history, default=0) + 3)


def last_group(run):
    """The nodes of the latest attempt."""
    nodes = {}
    for event in run.events("worker"):
        nodes = nodes if event["rank"] else {}
        nodes[event["rank"]] = event["host"]
    return sorted(nodes.values())


def test_a_host_that_returns_is_taken_in(bench):
    a, b = bench.agent(node="a"), bench.agent(node="b")
    kept = bench.dir / "kept"
    run = bench.start("train", **LONG_JOB, hosts=listing(a, b), max_restarts=1, checkpoint=kept)
    run.until("round")
    gone(a)
    until_told(run, "going on without it")
    assert last_group(run) == ["b"]
    bench.agent(a.address, node="a")
    until_told(run, f"taking in host {a.address}")
    assert last_group(run) == ["a", "b"]
    assert len(run.events("restart")) == 1

    run.process.terminate()
    run.finish(1)
    job = {**LONG_JOB, "rounds": max(run.history) + 3}
    calm = bench.train(**job)
    assert run.history.items() <= calm.history.items()
    assert bench.train(**job, checkpoint=kept).model.read_bytes() == calm.model.read_bytes()


@pytest.mark.hosts
def test_a_host_that_was_cut_off_is_taken_in_over_ssh(bench, network):
    run = bench.start("train", **LONG_JOB, **network.ssh, heartbeat_timeout="3s")
    run.until("round")
    network.b.cut_off()
    until_told(run, "going on without it")
    network.mend()
    until_told(run, "taking in host node-b")
    assert "node-b" in last_group(run)


def test_a_job_starts_with_the_hosts_that_answer(bench):
    a, b = bench.agent(node="a"), gone(bench.agent())
    run = bench.start("train", **LONG_JOB, hosts=listing(a, b), min_workers=1, join_timeout="1h", max_restarts=0)
    until_told(run, "going on without it")
    bench.agent(b.address, node="b")
    until_told(run, f"taking in host {b.address}")
    assert last_group(run) == ["a", "b"]


def test_a_job_whose_model_depends_on_its_workers_keeps_them(bench):
    a, b = bench.agent(node="a"), gone(bench.agent())
    params = {**LONG_JOB["p"], "num_parallel_tree": 2}  # The library samples the rows of a forest.
    run = bench.start("train", **{**LONG_JOB, "p": params}, hosts=listing(a, b), min_workers=1)
    run.until("round")
    bench.agent(b.address, node="b").until("job started")
    run.until("round", round=max(run.history) + 300)
    os.kill(run.pid(0), signal.SIGKILL)
    run.until("worker", count=2)
    run.until("round", round=max(run.history) + 1)
    assert [e["host"] for e in run.events("worker")] == ["a", "a"]


def test_a_host_without_the_data_does_not_end_the_job(bench):
    data = bench.write("data", binary(600))
    (bench.dir / "elsewhere").mkdir()
    a, b = bench.agent(node="a"), gone(bench.agent())
    run = bench.start("train", data=data, label="y", rounds=100_000, hosts=listing(b, a), min_workers=1, max_restarts=0)
    run.until("round")
    bench.agent(b.address, node="b", data_root=bench.dir / "elsewhere")
    until_told(run, f"could not take in host {b.address}")
    assert "outside the agent's data roots" in run.warnings[-1]
    assert not run.events("restart")


def test_a_restart_lets_go_of_an_agent_that_is_shutting_down(bench):
    a, b = bench.agent(node="a"), bench.agent(node="b")
    run = bench.start("train", **LONG_JOB, hosts=listing(a, b))
    run.until("round")
    b.process.terminate()
    b.until("draining")
    run.until("round", round=max(run.history) + 3)
    os.kill(run.pid(0), signal.SIGKILL)
    until_told(run, "the agent is shutting down; going on without it")
    assert b.process.wait(60) == 0


def test_a_busy_agent_is_taken_in_when_it_is_free(bench):
    a, b = bench.agent(node="a"), bench.agent(node="b")
    holder = bench.start("train", **ENDLESS_JOB, hosts=b.address)
    holder.until("round")
    run = bench.start("train", **LONG_JOB, hosts=listing(a, b), min_workers=1)
    until_told(run, "the agent is busy")
    holder.process.terminate()
    until_told(run, f"taking in host {b.address}")


def until_waiting(run):
    wait_for(lambda: any("--wait-for-hosts" in w for w in run.warnings), "the job to wait")


def test_a_job_waits_for_hosts(bench, undisturbed):
    a, b = bench.agent(), gone(bench.agent())
    options = {"min_workers": 2, "wait_for_hosts": "1h", "join_timeout": "3s", "heartbeat_timeout": "3s"}
    run = bench.start("train", **SHORT_JOB, hosts=listing(a, b), **options)
    until_waiting(run)
    bench.agent(b.address)
    with run.paused(round=1):
        gone(a)
    wait_for(lambda: sum("--wait-for-hosts" in w for w in run.warnings) == 2, "the job to wait again")
    bench.agent(a.address)
    run.finish().same_as(undisturbed)
    assert (run.summary["restarts"], len(run.summary["workers"])) == (1, 2)


def test_a_job_waits_for_the_host_of_its_local_data(bench):
    folders = [bench.write(f"{i}/data", binary(300, seed=i)).parent for i in range(2)]
    a, b = (bench.agent(cwd=folder) for folder in folders)
    options = {"local_data": True, "wait_for_hosts": "1h", "heartbeat_timeout": "3s"}
    run = bench.start("train", data="data", label="y", rounds=100_000, hosts=listing(a, b), **options)
    run.until("round")
    gone(b)
    until_waiting(run)
    bench.agent(b.address, cwd=folders[1])
    run.until("round", round=max(run.history) + 1)


@pytest.mark.parametrize("wait, expected", [("1s", "giving up after waiting 1s"), ("1h", "the job was stopped")])
def test_waiting_ends(bench, wait, expected):
    run = bench.start(
        "train", **SHORT_JOB, hosts=gone(bench.agent()).address, join_timeout="200ms", wait_for_hosts=wait
    )
    until_waiting(run)
    if wait == "1h":
        run.process.terminate()
    assert expected in run.error(1)
