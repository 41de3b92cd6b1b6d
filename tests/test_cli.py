"""What scripts and people see of the command line."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import termios
from pathlib import Path

import psutil
import pytest
from harness import BINARY, PATIENCE, ROOT, SOAK, binary, environment, flags, wait_for


def xgbrun(*args, binary=BINARY, **env):
    return subprocess.run([binary, *args], capture_output=True, text=True, env=environment(**env), timeout=PATIENCE)


@pytest.fixture(scope="module")
def endless(shared_bench):
    return {"data": shared_bench.write("endless", binary(20_000)), "label": "y", "rounds": 100_000}


def test_summary_events_and_plain_lines(bench):
    data = bench.write("data", binary(101))
    run = bench.train(data=data, valid=data, rounds=3, workers=2, threads=1)
    summary, host = run.summary, os.uname().nodename
    workers = [
        {"rank": rank, "local_rank": rank, "node_rank": 0, "world_size": 2, "host": host, "threads": 1, "rows": rows}
        for rank, rows in enumerate([51, 50])
    ]
    expected = {"rounds": 3, "best_round": 3, "rows": 101, "restarts": 0, "metrics": run.history[3], "workers": workers}
    for worker, reported in zip(workers, summary["workers"], strict=True):
        worker |= {"storage": "memory", "usage": reported["usage"]}
        assert set(reported["usage"]["phases"]) == {"scan", "agree", "build", "boost"}
    assert summary == {**expected, **{key: summary[key] for key in ("seconds", "driver_peak_memory", "lineage")}}
    assert set(summary["seconds"]) >= {"join", "plan", "scan", "agree", "build", "boost", "report", "total"}
    kinds = [e["event"] for e in run.events() if e["event"] != "checkpoint"]
    assert kinds == ["worker", "worker", "storage", "storage", "round", "round", "round", "done"]
    assert run.events("done")[0]["summary"] == summary
    assert "round 2/3  valid-rmse " in run.stderr and "\x1b" not in run.stderr and "\r" not in run.stderr


def test_a_terminal_gets_a_table_and_a_bar(bench, endless):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    words = flags(**endless, valid=endless["data"], model=bench.dir / "m.ubj")
    with subprocess.Popen([BINARY, "train", *words], stderr=theirs, env=environment(TERM="xterm")) as process:
        os.close(theirs)
        screen = b""
        while b"left  valid-rmse" not in screen:
            screen += os.read(ours, 4096)
        process.terminate()
    os.close(ours)
    assert screen.index(b"rank  host") < screen.index(b"/100000 [")
    assert not re.search(rb"\x1b\[[\d;]*m", screen), "nothing reads NO_COLOR, so nothing may be in colour"


def test_bad_usage_has_its_exit_code():
    result = xgbrun("trian")
    assert (result.returncode, result.stdout) == (2, "")
    assert "train" in result.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_everything(bench, endless, stop):
    run = bench.start("train", **endless, workers=3)
    run.until("round")
    run.process.send_signal(stop)
    run.process.wait(PATIENCE)
    assert not run.survivors()
    assert "stopped" in run.error(1)


def openmp_team(run):
    """Count the threads that compute in rank 0's library. They take their name from the thread that calls it."""
    run.until("round")
    worker = psutil.Process(run.pid(0))

    def seconds():
        """The user time of each, which is counted in hundredths."""
        names = {t: Path(f"/proc/{worker.pid}/task/{t.id}/comm").read_text() for t in worker.threads()}
        return [t.user_time for t, name in names.items() if re.fullmatch(r"xg[0-9a-f]{4}\n", name)]

    wait_for(lambda: max(seconds()) >= 0.2, "the library to compute")
    return sum(time > 0 for time in seconds())


CPUS = sorted(os.sched_getaffinity(0))[:2]
TWO_CPUS = ["taskset", "-c", ",".join(map(str, CPUS))]
THREADS = [
    ({"prefix": TWO_CPUS, "env": {"OMP_NUM_THREADS": 1, "OMP_THREAD_LIMIT": 1}}, 2),
    ({"prefix": ["taskset", "-c", str(CPUS[0])]}, 1),
    ({"prefix": TWO_CPUS, "workers": 2}, 1),
]
MORE_THREADS = [
    ({"prefix": TWO_CPUS}, 2),
    ({"prefix": TWO_CPUS, "workers": 3}, 1),
    ({"prefix": TWO_CPUS, "workers": 2, "threads": 2}, 2),
    ({"prefix": TWO_CPUS, "p": {"nthread": 1}}, 1),
    ({"prefix": TWO_CPUS, "hosts": "localhost cores=1"}, 1),
]


@pytest.mark.soak
@pytest.mark.parametrize("options, threads", THREADS + (MORE_THREADS if SOAK else []))
def test_threads(bench, endless, options, threads):
    assert len(CPUS) == 2, "this test needs two CPUs"
    run = bench.start("train", **endless, **options)
    assert openmp_team(run) == threads
    assert {e["threads"] for e in run.events("worker")} == {threads}


def test_a_long_temporary_folder(bench):
    folder = bench.dir / ("x" * 120)
    folder.mkdir()
    bench.train(data=bench.write("data", binary(100)), env={"TMPDIR": folder})
    assert not list(folder.iterdir())


def test_where_the_library_is_found(bench, endless):
    library = (ROOT / "lib" / "libxgboost.so").resolve()
    assert str(library) in xgbrun("version").stdout
    (bench.dir / "bin").mkdir()
    alone = shutil.copy(BINARY, bench.dir / "bin")
    assert os.path.realpath(sys.prefix) in xgbrun("version", binary=alone, CONDA_PREFIX=sys.prefix).stdout
    assert str(library) in xgbrun("version", binary=alone, XGBRUN_LIBXGBOOST=library.parent).stdout

    missing = xgbrun("train", *flags(**endless, model=bench.dir / "m.ubj"), XGBRUN_LIBXGBOOST="/no/libxgboost.so")
    assert missing.returncode == 1
    assert "/no/libxgboost.so: no such file" in missing.stderr and "conda install" in missing.stderr


def test_a_library_that_is_too_old(bench):
    source = "void XGBoostVersion(int *a, int *b, int *c) { *a = 3; *b = 4; *c = 0; }"
    old = bench.dir / "libxgboost.so"
    subprocess.run(["cc", "-shared", "-xc", "-o", old, "-"], input=source, text=True, check=True)
    result = xgbrun("version", XGBRUN_LIBXGBOOST=old)
    assert result.returncode == 1 and f"{old}: version 3.4.0 is too old" in result.stderr


STOCK_WORKER = """
import hashlib, json, sys
sys.modules["sklearn"] = sys.modules["pandas"] = None  # Optional for xgboost, and slow to import.
import numpy as np, xgboost
from xgboost import collective
with collective.CommunicatorContext(**json.loads(sys.argv[1]), dmlc_task_id=sys.argv[2]):
    x = np.random.default_rng(collective.get_rank()).random((100, 2))
    collective.communicator_print("hello")
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(x, x[:, 0]), 3)
    cover = json.loads(booster.get_dump(with_stats=True, dump_format="json")[0])["cover"]
    print(json.dumps([collective.get_rank(), float(cover), hashlib.sha256(booster.save_raw()).hexdigest()]))
"""


@pytest.mark.soak
@pytest.mark.parametrize("address, secret", [("[::1]:0", "open sesame")] + ([("127.0.0.1:0", "")] if SOAK else []))
def test_the_tracker_serves_stock_python_workers(address, secret):
    pipes = {"stdout": subprocess.PIPE, "text": True, "env": environment(XGBRUN_SECRET=secret)}
    with subprocess.Popen(
        [BINARY, "tracker", "--workers", "3", "--listen", address], stderr=subprocess.PIPE, **pipes
    ) as tracker:
        env = tracker.stdout.readline()
        assert set(json.loads(env)) == {"dmlc_tracker_uri", "dmlc_tracker_port"}
        tasks = [f"{secret}:{task}" if secret else task for task in ("10", "2", "9")]
        workers = [subprocess.Popen([sys.executable, "-c", STOCK_WORKER, env, task], **pipes) for task in tasks]
        results = [json.loads(w.communicate(timeout=PATIENCE)[0].splitlines()[-1]) for w in workers]
        assert "[2] hello" in tracker.communicate(timeout=PATIENCE)[1]
    assert tracker.returncode == 0
    assert results == [[rank, 300, results[0][2]] for rank in (2, 0, 1)]


@pytest.mark.parametrize("own", [None, "glibc.malloc.perturb=0:glibc.malloc.check=0"])
def test_workers_ask_for_huge_pages_and_their_programs_do_not(bench, own):
    script = 'echo "${GLIBC_TUNABLES-unset}"; grep -cz ^GLIBC_TUNABLES=glibc.malloc.hugetlb=1 /proc/$PPID/environ'
    prefix = ["env", f"GLIBC_TUNABLES={own}"] if own else ["env", "-u", "GLIBC_TUNABLES"]
    run = bench.start("exec", "--", "sh", "-c", script, prefix=prefix).finish()
    assert run.stdout.splitlines() == [f"[0] {own or 'unset'}", "[0] 1"]


@pytest.mark.parametrize("flag", ["data", "valid", "model", "report", "init_model", "config"])
def test_no_error_shows_the_signature_of_a_url(bench, flag):
    options = {"data": bench.dir / "none", flag: "signed://container/name?sv=1&sig=SECRET"}
    message = bench.refuse(**options)
    assert "ends in a signature" in message and "SECRET" not in message
