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
from harness import SOAK, binary, put, wait_for
from test_twins import twinned

MIB = 1 << 20


def storages(run):
    assert len(run.events("storage")) == len(run.summary["workers"])
    return [worker["storage"] for worker in run.summary["workers"]]


def filled_out(table, columns):
    """More columns, so that a matrix on disk has several pages."""
    rng = np.random.default_rng(0)
    return put(table, **{f"x{i}": rng.integers(0, 9, len(table), np.int8) for i in range(columns)})


JOBS = {
    "ordered rows": (binary, {"p": {"objective": "binary:logistic", "eval_metric": "auc", "subsample": 0.5}}),
    "twins": (twinned, {}),
    "queries": (lambda *a: put(binary(*a), q=np.arange(a[0]) // 70), {"group": "q"}),
    "weights": (lambda *a: put(binary(*a), w=np.arange(a[0]) % 3), {"weight": "w", "sketch": "library"}),
}
ALL = ["memory", "disk", "external"]
# A page has 2**21 values, and a worker orders its rows from 2**17 on.
FULL_SIZES = [(name, 280_000 if name == "ordered rows" else 90_000, 80_000, 60, 2, ALL) for name in JOBS]
LEAST_SIZES = [
    ("ordered rows", 132_000, 1000, 14, 1, ALL),
    ("twins", 34_000, 1000, 60, 1, ["memory", "external"]),
    ("queries", 34_000, 34_000, 60, 1, ["memory", "external"]),
]


@pytest.mark.soak
@pytest.mark.parametrize("name, rows, valid_rows, columns, workers, kinds", FULL_SIZES if SOAK else LEAST_SIZES)
def test_every_storage_gives_the_same_model(bench, name, rows, valid_rows, columns, workers, kinds):
    make, job = JOBS[name]
    sets = {
        "data": bench.write("train", filled_out(make(rows), columns)),
        "valid": bench.write("valid", filled_out(make(valid_rows, 1), columns)),
    }
    job = {**job, "rounds": 3 if SOAK else 2, "p": {**job.get("p", {}), "max_depth": 6 if SOAK else 2}}
    runs = {s: bench.train(**sets, **job, workers=workers, storage=s) for s in kinds}
    for storage, run in runs.items():
        assert storages(run) == [storage] * workers
        run.same_as(runs["memory"])


def test_few_rows_on_disk(bench):
    sets = {"data": bench.write("train", binary(50)), "valid": bench.write("valid", binary(1, 1)), "workers": 2}
    bench.train(**sets, rounds=3, storage="external").same_as(bench.train(**sets, rounds=3))


def wide_job(bench, rows):
    rng = np.random.default_rng(0)
    table = pa.table({f"x{i}": rng.integers(0, 4, rows, np.int8) for i in range(200)})
    table = put(table, y=table["x0"].to_numpy() * table["x199"].to_numpy())
    return {"data": bench.write("wide", table, row_group_size=50_000), "rounds": 1, "threads": 1}


@pytest.fixture(scope="module")
def large(shared_bench):
    """Its features take 305 MiB as float32."""
    return wide_job(shared_bench, 400_000)


@pytest.mark.soak
def test_a_worker_picks_the_fastest_storage_that_fits(bench):
    """External matrices save memory only on many rows."""
    rows, allowances, too_little = 15_000, {"memory": 120, "disk": 102}, 90
    leanest = r"rank 0 keeps its decoded rows on disk, .* needs about 9\d MiB of its 102 MiB"
    if SOAK:
        rows, allowances, too_little = 400_000, {"memory": 600, "disk": 300, "external": 200}, 100
        leanest = r"rank 0 keeps its rows on disk, .* needs about 1\d\d MiB of its 200 MiB"
    job = wide_job(bench, rows)
    runs = [bench.train(**job, memory=f"{size}MiB") for size in allowances.values()]
    assert [storages(run) for run in runs] == [[storage] for storage in allowances]
    assert re.search(leanest, runs[-1].stderr)
    assert len({run.model.read_bytes() for run in runs}) == 1
    message = bench.refuse(**job, memory=f"{too_little}MiB")
    needs = re.search(rf"needs about (\d+) MiB for {rows} rows of 200 features .* but has {too_little} MiB", message)
    assert too_little < int(needs[1]) < min(allowances.values())


def test_deep_trees_count_in_the_estimate_and_get_a_warning(bench):
    job = {"data": bench.write("data", binary(20_000)), "drop": "y", "label": "a", "rounds": 3000}

    def estimate(depth):
        run = bench.start("train", "--dry-run", **job, p={"max_depth": depth}).finish()
        return run.summary["workers"][0]["memory"]

    assert estimate(14) > estimate(6) + 500 * MIB
    run = bench.start("train", **job, p={"max_depth": 14}, memory="300MiB")
    run.until("round")
    assert re.match(r"rank 0 may run out of memory: its trees would take about [\d.]+ GiB", run.warnings[0])


def test_ranks_may_choose_differently(bench, port):
    sets = {"data": bench.write("train", binary(3000)), "valid": bench.write("valid", binary(500, 1)), "label": "y"}
    group = {"rounds": 3, "world_size": 2, "tracker": f"127.0.0.1:{port}"}
    first, second = (
        bench.start("train", **sets, **group, rank=i, storage=s) for i, s in enumerate(["memory", "external"])
    )
    first.finish().same_as(bench.train(**sets, rounds=3, workers=2))
    second.finish()
    assert storages(first) == ["memory", "external"]


def test_no_rows_have_a_name_on_disk(bench):
    """So they vanish even if the worker and its driver are killed together."""
    with tempfile.TemporaryDirectory() as folder:  # A long TMPDIR would not be used for the links.
        endless = {"data": bench.write("data", binary(1000)), "label": "y", "rounds": 100_000}
        run = bench.start("train", **endless, storage="external", env={"TMPDIR": folder})
        run.until("round")
        assert [path.is_symlink() for path in Path(folder).rglob("*") if not path.is_dir()] == [True]
        os.kill(run.pid(0), signal.SIGKILL)
        run.until("storage", count=2)
        run.until("round", count=1 + len(run.events("round")))
        run.process.kill()
        wait_for(lambda: not os.listdir(folder), "the links of both attempts to go")


def test_a_scratch_folder_that_is_not_there(bench):
    data = bench.write("data", binary(100))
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
