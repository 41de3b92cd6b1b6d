"""Where a worker keeps its rows: its own choice, its limits, and one model whatever it is."""

import os
import re
import signal
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from cgroup import memory_limit
from harness import ENDLESS_JOB, binary, put, wait_for
from test_twins import twinned

MIB = 1 << 20


def storages(run):
    assert len(run.events("storage")) == len(run.summary["workers"])
    return [worker["storage"] for worker in run.summary["workers"]]


def filled_out(table, columns=60):
    """More columns, so that a matrix on disk has several pages."""
    rng = np.random.default_rng(0)
    return put(table, **{f"x{i}": rng.integers(0, 9, len(table), np.int8) for i in range(columns)})


JOBS = {
    "ordered rows": (binary, 280_000, {"p": {"objective": "binary:logistic", "eval_metric": "auc", "subsample": 0.5}}),
    "twins": (twinned, 90_000, {}),
    "queries": (lambda *a: put(binary(*a), q=np.arange(a[0]) // 70), 90_000, {"group": "q"}),
    "weights": (lambda *a: put(binary(*a), w=np.arange(a[0]) % 3), 90_000, {"weight": "w", "sketch": "library"}),
}


@pytest.mark.parametrize("name", JOBS)
def test_every_storage_gives_the_same_model(bench, name):
    make, rows, job = JOBS[name]
    sets = {
        "data": bench.write("train", filled_out(make(rows))),
        "valid": bench.write("valid", filled_out(make(80_000, 1))),
    }
    runs = {s: bench.train(**sets, **job, workers=2, rounds=3, storage=s) for s in ("memory", "disk", "external")}
    for storage, run in runs.items():
        assert storages(run) == [storage] * 2
        assert run.model.read_bytes() == runs["memory"].model.read_bytes()
        assert run.summary["metrics"]["valid"] == pytest.approx(runs["memory"].summary["metrics"]["valid"], abs=1e-9)


def test_few_rows_on_disk(bench):
    sets = {"data": bench.write("train", binary(50)), "valid": bench.write("valid", binary(1, 1)), "workers": 2}
    bench.train(**sets, storage="external").same_as(bench.train(**sets))


@pytest.fixture(scope="module")
def large(shared_bench):
    """Its features take 305 MiB as float32."""
    rng = np.random.default_rng(0)
    table = pa.table({f"x{i}": rng.integers(0, 4, 400_000, np.int8) for i in range(200)})
    table = put(table, y=table["x0"].to_numpy() * table["x199"].to_numpy())
    return {"data": shared_bench.write("large", table, row_group_size=50_000), "rounds": 1, "threads": 1}


def test_a_worker_picks_the_fastest_storage_that_fits(bench, large):
    runs = [bench.train(**large, memory=memory) for memory in ("600MiB", "300MiB", "200MiB")]
    assert [storages(run) for run in runs] == [["memory"], ["disk"], ["external"]]
    assert re.search(r"rank 0 keeps its rows on disk, .* needs about 1\d\d MiB of its 200 MiB", runs[2].stderr)
    assert len({run.model.read_bytes() for run in runs}) == 1
    message = bench.refuse(**large, memory="100MiB")
    assert re.search(r"needs about 1\d\d MiB for 400000 rows of 200 features .* but has 100 MiB", message)


def test_ranks_may_choose_differently(bench, port):
    sets = {"data": bench.write("train", binary(3000)), "valid": bench.write("valid", binary(500, 1)), "label": "y"}
    group = {"rounds": 10, "world_size": 2, "tracker": f"127.0.0.1:{port}"}
    first, second = (
        bench.start("train", **sets, **group, rank=i, storage=s) for i, s in enumerate(["memory", "external"])
    )
    first.finish().same_as(bench.train(**sets, workers=2))
    second.finish()
    assert storages(first) == ["memory", "external"]


def test_no_rows_have_a_name_on_disk(bench):
    """So they vanish even if the worker and its driver are killed together."""
    with tempfile.TemporaryDirectory() as folder:  # A long TMPDIR would not be used for the links.
        run = bench.start("train", **ENDLESS_JOB, storage="external", env={"TMPDIR": folder})
        run.until("round")
        assert [path.is_symlink() for path in Path(folder).rglob("*") if not path.is_dir()] == [True]
        os.kill(run.pid(0), signal.SIGKILL)
        run.until("storage", count=2)
        run.until("round", count=1 + len(run.events("round")))
        run.process.kill()
        wait_for(lambda: not os.listdir(folder), "the links of both attempts to go")


def test_bad_settings(bench):
    data = bench.write("data", binary(100))
    assert "memory, disk or external" in bench.refuse(data=data, storage="tape")
    absent = bench.dir / "absent"
    assert str(absent) in bench.start("train", data=data, label="y", storage="disk", scratch=absent).error(1)


@pytest.mark.hosts
@pytest.mark.parametrize(("storage", "room"), [("disk", "100m"), ("external", "700m")])
def test_a_full_scratch_disk(bench, large, storage, room):
    (scratch := bench.dir / "scratch").mkdir()
    mounted = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs -o size={room} none "$0" && exec "$@"', scratch]
    valid = {"valid": large["data"]} if storage == "external" else {}
    run = bench.start("train", **large, **valid, label="y", storage=storage, scratch=scratch, prefix=mounted)
    assert re.search(r"cannot keep \d+ MiB of scratch data in .*scratch: no space left on device", run.error(1))


@pytest.mark.hosts
def test_the_limit_of_a_cgroup_is_divided_and_kept(bench, large):
    with memory_limit(340 * MIB) as limited:
        run = bench.train(**large, workers=2, max_restarts=0, prefix=limited)
    assert storages(run) == ["external"] * 2
    assert "of its 153 MiB" in run.stderr  # Nine tenths of a half.
    assert run.model.read_bytes() == bench.train(**large, workers=2).model.read_bytes()


@pytest.mark.hosts
def test_a_worker_that_is_killed_for_memory_is_reported_as_such(bench, large):
    with memory_limit(150 * MIB) as limited:
        message = bench.start("train", **large, label="y", storage="memory", max_restarts=0, prefix=limited).error(1)
    assert "the kernel killed the worker for lack of memory" in message
