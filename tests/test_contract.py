"""What holds for every way of starting workers."""

import os
import signal

import numpy as np
import pytest
from harness import ENDLESS_JOB, EXEC_EXAMPLE, SECRET, SHORT_JOB, alive, binary, spoil, wait_for

ON_HOSTS = pytest.mark.hosts


@pytest.fixture(
    params=["local", "loopback agents", pytest.param("agents", marks=ON_HOSTS), pytest.param("ssh", marks=ON_HOSTS)]
)
def cluster(request, bench):
    """The options for three workers."""
    if request.param == "local":
        return {"workers": 3, "env": {}}
    if request.param == "loopback agents":
        first, second = (bench.agent(allow_exec=True, node=name) for name in ("one", "two"))
        return {"hosts": f"{first.address} slots=2,{second.address}", "env": {}}
    network = request.getfixturevalue("network")
    if request.param == "ssh":
        return network.ssh
    agents = [bench.agent(f"{h.ip}:0", prefix=h.prefix, env=SECRET, allow_exec=True) for h in network.hosts]
    return {"hosts": ",".join(a.address for a in agents), "env": SECRET}


def test_train_and_predict(bench, cluster, undisturbed):
    run = bench.train(**SHORT_JOB, **cluster)
    run.same_as(undisturbed)
    rows = SHORT_JOB["valid"]
    np.testing.assert_array_equal(bench.scores(run, rows, **cluster), bench.scores(run, rows))


def test_paths_and_names_stay_text(bench, cluster):
    folder, label = 'it\'s $(touch pwned) "here"; `x` ü', 'y\' $HOME "z"'
    data = bench.write(folder, binary(300).rename_columns({"y": label}))
    assert bench.train(data=folder, label=label, cwd=data.parent, **cluster).summary["rows"] == 300


def test_bad_data_is_not_retried(bench, cluster):
    data = bench.write("data", spoil(binary(300), "y", 299, None))
    run = bench.start("train", data=data, label="y", **cluster)
    assert run.error() == f'{data}/part-0.parquet, row 300: label "y" is null; drop or fill such rows'
    assert not run.events("restart")
    bench.train(data=bench.write("good", binary(300)), **cluster)


@pytest.mark.parametrize("rank", [0, 2])
@pytest.mark.parametrize("harm", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_worker_does_not_change_the_answer(bench, cluster, undisturbed, rank, harm):
    # A kill must be noticed without the help of heartbeats.
    run = bench.start("train", **SHORT_JOB, **cluster, heartbeat_timeout="2s" if harm == signal.SIGSTOP else "1h")
    run.until("round", round=5)
    os.kill(run.pid(rank), harm)
    run.finish().same_as(undisturbed)
    (restart,) = run.events("restart")
    assert restart["cause"].startswith(f"rank {rank} on ") and restart["round"] >= 1
    assert ("SIGKILL" if harm == signal.SIGKILL else "frozen") in restart["cause"]
    assert run.summary["restarts"] == 1


@pytest.mark.parametrize("harm", [signal.SIGKILL, signal.SIGTERM])
def test_workers_end_with_their_driver(bench, cluster, harm):
    scratch = bench.dir / "scratch"
    scratch.mkdir()
    options = {**cluster, "env": {**cluster["env"], "TMPDIR": scratch}}
    run = bench.start("train", **ENDLESS_JOB, **options, storage="external", scratch=scratch, heartbeat_timeout="1h")
    run.until("round")
    os.kill(run.pid(1), signal.SIGSTOP)
    run.process.send_signal(harm)
    run.finish(-harm if harm == signal.SIGKILL else 1)
    assert not list(scratch.iterdir())


def test_exec_trains_with_python(bench, cluster):
    run = bench.start("exec", "--", *EXEC_EXAMPLE, **cluster).finish()
    assert {f"[{r}] rank {r} of 3 trained on 3000 rows" for r in range(3)} <= set(run.stdout.splitlines())
    assert not run.warnings


def test_exec_environment_and_arguments(bench, cluster):
    script = (
        'echo "$XGBRUN_RANK $XGBRUN_LOCAL_RANK $XGBRUN_NODE_RANK $DMLC_NUM_WORKER $OMP_NUM_THREADS'
        ' $PWD <$1> <$XGBRUN_SECRET>"; printf end >&2'
    )
    run = bench.start("exec", "--", "sh", "-c", script, "sh", "a 'b' $c", cwd=bench.dir, threads=1, **cluster).finish()
    places = [(e["rank"], e["local_rank"], e["node_rank"]) for e in run.events("worker")]
    assert sorted(run.stdout.splitlines()) == [
        f"[{r}] {r} {local} {node} 3 1 {bench.dir} <a 'b' $c> <>" for r, local, node in places
    ]
    assert "[2] end" in run.stderr and "no rank joined" in run.warnings[0]


def test_exec_stops_all_when_one_fails(bench, cluster):
    script = (
        "if [ $XGBRUN_RANK = 1 ]; then until [ -e go ]; do sleep 0.01; done; exit 7; fi; sleep 1000 & echo $!; wait"
    )
    run = bench.start("exec", "--", "sh", "-c", script, cwd=bench.dir, **cluster)
    run.until("output", count=2)
    (bench.dir / "go").touch()
    message = run.error(1)
    assert message.startswith("rank 1 on ") and "exit status 7" in message
    wait_for(lambda: not any(alive(int(e["message"])) for e in run.events("output")), "the commands' children to end")
