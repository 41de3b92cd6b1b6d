"""Agents, on loopback."""

import signal
import subprocess

import numpy as np
import psutil
import pytest
from harness import (
    BINARY,
    ENDLESS_JOB,
    EXEC_EXAMPLE,
    ROOT,
    SECRET,
    SHORT_JOB,
    binary,
    environment,
    listing,
    put,
    split,
    wait_for,
)

TABLE = binary(600)


@pytest.mark.parametrize("env, expected", [({}, "only with a secret"), ({"XGBRUN_SECRET": "short"}, "at least 16")])
def test_no_listening_beyond_loopback_without_a_secret(env, expected):
    result = subprocess.run(
        [BINARY, "worker", "--listen", ":0"], env=environment(**env), capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 2 and expected in result.stderr


@pytest.mark.parametrize(
    "agent, driver", [(SECRET, {}), (SECRET, {"XGBRUN_SECRET": "another one, just as long"}), ({}, SECRET)]
)
def test_the_secrets_must_match(bench, agent, driver):
    address = bench.agent(env=agent).address
    message = bench.start("train", **ENDLESS_JOB, hosts=address, env=driver).error(1)
    assert address in message and "XGBRUN_SECRET" in message


def test_a_hostfile_places_ranks_by_node(bench):
    a1, b, a2 = (bench.agent(node=name) for name in "aba")
    hostfile = bench.dir / "my hosts"
    hostfile.write_text(f"# a comment\n{a1.address} slots=2 max_slots=4\n\n{b.address}\n{a2.address}\n{b.address}\n")
    workers = bench.train(data=bench.write("data", TABLE), hosts=hostfile).summary["workers"]
    places = [(w["host"], w["node_rank"], w["local_rank"]) for w in workers]
    assert places == [("a", 0, 0), ("a", 0, 1), ("a", 0, 2), ("b", 1, 0), ("b", 1, 1)]


def test_only_the_data_roots_are_read(bench):
    inside, outside = bench.write("root/data", TABLE), bench.write("root-2", TABLE)
    hosts = bench.agent(data_root=bench.dir / "root").address
    bench.train(data=inside, hosts=hosts)
    (bench.dir / "root" / "linked").mkdir()
    (bench.dir / "root" / "linked" / "part.parquet").symlink_to(outside / "part-0.parquet")
    for path in (
        outside,
        f"{inside}/../../root-2",
        bench.dir / "root/linked",
        bench.dir / "root*/*.parquet",
        "/no/such",
    ):
        assert "outside the agent's data roots" in bench.refuse(data=path, hosts=hosts)


def test_exec_must_be_allowed(bench):
    run = bench.start("exec", "--", "touch", bench.dir / "ran", hosts=bench.agent().address)
    assert "--allow-exec" in run.error(1)
    assert not (bench.dir / "ran").exists()


def test_a_busy_agent_refuses_and_the_others_are_released(bench):
    busy, free, data = bench.agent(), bench.agent(), bench.write("data", TABLE)
    holder = bench.start("train", **ENDLESS_JOB, hosts=busy.address)
    holder.until("round")
    message = bench.start("train", data=data, label="y", hosts=listing(free, busy), join_timeout="1h").error(1)
    assert message.startswith(f"host {busy.address}: the agent is busy")
    bench.train(data=data, hosts=free.address)
    holder.process.kill()
    busy.until("job ended")
    bench.train(data=data, hosts=listing(free, busy))


def test_one_of_two_jobs_that_want_the_same_agents_gets_them(bench):
    agents = [bench.agent() for _ in range(4)]
    lists = listing(*agents), listing(*reversed(agents)).replace("127.0.0.1", "localhost")
    for _ in range(5):
        # Agents that are held up until both jobs have called answer them in any order.
        for agent in agents:
            agent.process.send_signal(signal.SIGSTOP)
        runs = [bench.start("train", **ENDLESS_JOB, hosts=hosts, join_timeout="1h") for hosts in lists]
        for run in runs:
            wait_for(lambda run=run: len(psutil.Process(run.process.pid).net_connections("tcp")) == 4, "the calls")
        for agent in agents:
            agent.process.send_signal(signal.SIGCONT)

        (loser, *_) = wait_for(lambda runs=runs: [r for r in runs if r.process.poll() is not None], "a refusal")
        assert "the agent is busy with a job from" in loser.error(1)
        (winner,) = [run for run in runs if run is not loser]
        winner.until("round")
        winner.process.terminate()
        winner.finish(1)
        wait_for(lambda: all(map(is_free, agents)), "the agents")


def is_free(agent):
    log = agent.log.read_text()
    return log.count("job started") == log.count("job ended")


def test_sigterm_drains(bench, undisturbed):
    agent = bench.agent()
    run = bench.start("train", **SHORT_JOB, hosts=f"{agent.address} slots=3")
    run.until("round")
    run.process.send_signal(signal.SIGSTOP)  # keeps the job in progress
    agent.process.terminate()
    agent.until("draining")
    assert "shutting down" in bench.start("train", **ENDLESS_JOB, hosts=agent.address).error(1)
    run.process.send_signal(signal.SIGCONT)
    run.finish().same_as(undisturbed)
    assert agent.process.wait(60) == 0


def test_a_host_that_is_not_there(bench):
    agent = bench.agent()
    agent.process.kill()
    agent.process.wait()
    message = bench.start("train", **ENDLESS_JOB, hosts=f"localhost,{agent.address}", join_timeout="300ms").error(1)
    assert agent.address in message and "refused" in message


@pytest.mark.builds
def test_versions_of_xgbrun_are_compared(bench):
    other = bench.dir / "xgbrun"
    stamp = "-X github.com/xgbrun/xgbrun/internal/version.Version=99.0.0"
    subprocess.run(["go", "build", "-trimpath", "-ldflags", stamp, "-o", other, "./cmd/xgbrun"], cwd=ROOT, check=True)
    agent = bench.agent(binary=other)
    message = bench.start("train", **ENDLESS_JOB, hosts=agent.address).error(1)
    assert agent.address in message and "it runs xgbrun 99.0.0" in message


def test_versions_of_the_library_are_compared(bench):
    # The real library, behind one that only claims another version.
    real, other = (ROOT / "lib/libxgboost.so").resolve(), bench.dir / "libxgboost.so"
    source = "void XGBoostVersion(int *a, int *b, int *c) { *a = 3; *b = 9; *c = 9; }"
    link = ["-Wl,--no-as-needed", real, f"-Wl,-rpath,{real.parent}"]
    subprocess.run(["cc", "-shared", "-o", other, "-xc", "-", "-xnone", *link], input=source, text=True, check=True)
    agent = bench.agent(env={"XGBRUN_LIBXGBOOST": other}, node="odd")
    assert "rank 1 on odd has libxgboost 3.9.9" in bench.start(
        "train", **ENDLESS_JOB, hosts=f"localhost,{agent.address}"
    ).error(1)


def holding(bench, *tables):
    """One agent for each table, which it has under the relative path "data"."""
    return [bench.agent(cwd=bench.write(f"{i}/data", table).parent, node=f"n{i}") for i, table in enumerate(tables)]


def test_local_data(bench):
    first, second, third = holding(bench, *split(TABLE, [0, 100]))
    options = {"hosts": f"{first.address},{second.address},{third.address} slots=2", "local_data": True}
    run, whole = bench.train(data="data", valid="data", **options), bench.write("whole", TABLE)
    assert [w["rows"] for w in run.summary["workers"]] == [0, 100, 250, 250]
    assert run.model.read_bytes() == bench.train(data=whole).model.read_bytes()
    np.testing.assert_array_equal(bench.scores(run, "data", **options), bench.scores(run, whole))


def test_local_data_that_is_really_shared(bench):
    run = bench.train(data="data", hosts=listing(*holding(bench, TABLE, TABLE)), local_data=True)
    assert "count twice" in run.warnings[0]


def test_a_query_on_two_hosts(bench):
    hosts = listing(*holding(bench, *split(put(TABLE, q=[f"q{i // 40}" for i in range(600)]), [300])))
    message = bench.refuse(data="data", group="q", hosts=hosts, local_data=True)
    assert 'query "q7"' in message and "on n0" in message and "on n1" in message


def test_local_data_is_never_given_up(bench):
    agents = holding(bench, *split(TABLE, [300]))
    run = bench.start(
        "train", data="data", label="y", rounds=10**6, hosts=listing(*agents), local_data=True, heartbeat_timeout="2s"
    )
    run.until("round")
    agents[1].process.kill()
    assert "no other host has its data" in run.error(1)


def test_exec_notices_a_rank_that_never_joins(bench):
    script = '[ $XGBRUN_RANK = 1 ] || exec "$@"'
    message = bench.start("exec", "--", "sh", "-c", script, "sh", *EXEC_EXAMPLE, workers=2).error(1)
    assert message.startswith("rank 1 on ") and "without joining" in message
