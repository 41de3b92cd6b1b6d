"""Predictions as a folder of Parquet parts."""

import datetime
import decimal
import io
import json
import os
import signal
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from harness import ROOT, binary, dmatrix, listing, put, split, wait_for
from test_plugin import proto, start  # noqa: F401

ROWS = 3000


@pytest.fixture(scope="module")
def trained(shared_bench):
    return shared_bench.train(data=shared_bench.write("train", binary(1000)))


@pytest.fixture
def table():
    return put(binary(ROWS, seed=1), id=np.arange(ROWS))


@pytest.fixture
def job(bench, trained, table):
    data = bench.write("data", table, [700, 700, 2900], row_group_size=400)
    return {"model": trained.model, "data": data, "keep": ["id"], "out": f"{bench.dir}/scores/"}


def contents(folder):
    """All files, hidden ones too."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def in_order(folder):
    names = list(contents(folder))
    assert names == ["_SUCCESS", *(f"part-{i:05}.xgbrun.parquet" for i in range(len(names) - 1))]
    return [pq.read_table(folder / name) for name in names[1:]]


def read_hive(folder, **types):
    partitioning = ds.partitioning(pa.schema(types), flavor="hive")
    return ds.dataset(folder, partitioning=partitioning).to_table().sort_by("id")


def test_parts_have_the_rows_of_the_single_file_on_any_workers(bench, job, trained, table):
    single = bench.predict(**{**job, "out": bench.dir / "single.parquet"})
    np.testing.assert_array_equal(single["prediction"], trained.booster.predict(dmatrix(table)))
    for workers in (1, 5):
        run = bench.start("predict", **job, workers=workers).finish()
        parts = in_order(run.out)
        assert [len(part) for part in parts] == [250] * 12
        assert pa.concat_tables(parts).equals(single) and run.table.equals(single)
        assert run.summary["rows"] == ROWS and all(w["rows"] for w in run.summary["workers"])
    assert len(os.listdir(run.out)) == 13
    assert max(path.stat().st_mtime_ns for path in run.out.iterdir()) == (run.out / "_SUCCESS").stat().st_mtime_ns


def test_readers_get_the_values_of_partitions_back(bench, job, table):
    texts = ["eu", "../../up", "a/b=c", "100% +x", "Zürich 東京", "..", "*?[", "line\nbreak", None]
    days = [datetime.date(2026, 3, 1 + i // 2000) for i in range(ROWS)]
    table = put(table, region=[texts[i % 9] for i in range(ROWS)], day=days)
    job["data"] = bench.write("regions", table, [1000])
    single = bench.predict(**{**job, "keep": ["id", "day", "region"], "out": bench.dir / "single.parquet"})

    config = bench.dir / "job.json"
    config.write_text(json.dumps({"partition_by": ["day", "region"], "keep": ["id", "region"], "out": job["out"]}))
    out = (
        bench.start("predict", model=job["model"], data=job["data"], out=job["out"], config=config, workers=3)
        .finish()
        .out
    )
    assert read_hive(out, day=pa.date32(), region=pa.string()).select(single.column_names).equals(single)
    assert sorted(os.listdir(out)) == ["_SUCCESS", "day=2026-03-01", "day=2026-03-02"]
    assert (out / "day=2026-03-01" / "region=__HIVE_DEFAULT_PARTITION__").is_dir()

    query = f"select region from read_parquet('{out}/**/*.parquet', hive_partitioning = true) order by id"
    script = "import duckdb, json, sys; print(json.dumps([row[0] for row in duckdb.sql(sys.argv[1]).fetchall()]))"
    read = subprocess.check_output([ROOT / ".tools" / "iceberg" / "bin" / "python", "-c", script, query])
    assert json.loads(read) == table["region"].to_pylist()

    model = bench.train(data=out, label="prediction", drop="day", rounds=1).model
    again = bench.predict(model=model, data=out, keep=["id", "region"]).sort_by("id")
    assert again["region"].to_pylist() == table["region"].to_pylist()


def test_kept_columns_of_any_type_are_partitioned(bench, job, table):
    def some(values, kind):
        return pa.array([[*values, None][i % (len(values) + 1)] for i in range(ROWS)], kind)

    kept = {
        "list": some([[1], [], [2, None]], pa.list_(pa.int32())),
        "map": some([[("a", 1)], [], [("b", 2), ("c", 3)]], pa.map_(pa.string(), pa.int8())),
        "money": some([decimal.Decimal("1.10")], pa.decimal128(9, 2)),
        "flag": some([True, False], pa.bool_()),
        "wait": some([5], pa.duration("s")),
        "blob": some([b"\0", b""], pa.binary()),
        "nothing": pa.nulls(ROWS),
    }
    table = put(table, **kept, k=np.arange(ROWS) % 5)
    job.update(data=bench.write("types", table), keep=["id", *kept])
    single = bench.predict(**{**job, "out": bench.dir / "single.parquet"})
    out = bench.start("predict", **job, partition_by="k").finish().out
    assert read_hive(out, k=pa.int64()).equals(put(single, k=table["k"]))


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_after_a_loss_only_unfinished_parts_are_written(bench, fault):
    model = bench.train(data=bench.write("train", binary(2000)), rounds=20).model
    rows = 8000
    table = put(binary(rows, seed=1), id=np.arange(rows), city=["city 1", "new"] * (rows // 2))
    job = {"model": model, "data": bench.write("data", table), "keep": "id", "output": "contribs", "threads": 1}
    out = bench.dir / "scores"
    run = bench.start("predict", **job, out=f"{out}/", workers=2, heartbeat_timeout="2s")

    def identities():
        return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in out.glob("part-*")}

    # The second worker has the parts from 8 on. It has reported each before it begins the next.
    run.until("worker", count=2)
    wait_for(lambda: (out / "part-00009.xgbrun.parquet").exists(), "two parts")
    os.kill(run.pid(1), fault)
    before = identities()
    assert "part-00015.xgbrun.parquet" not in before and not (out / "_SUCCESS").exists()
    of_first = sorted(name for name in before if name < "part-00008")
    finished = of_first[:-1] + sorted(before.keys() - of_first)[:-1]

    assert run.finish().summary["restarts"] == 1
    assert all(identities()[name] == before[name] for name in finished)
    assert pa.concat_tables(in_order(out)).equals(bench.predict(**job))
    assert run.summary["rows"] == rows > sum(w["rows"] for w in run.summary["workers"])
    assert run.warnings == ['values of categories unseen in training count as missing: 4000 in all (4000 in "city")']


def test_an_earlier_output_is_replaced_whole_or_not_at_all(bench, job, table):
    bench.start("predict", **job, partition_by="y", workers=2).finish()
    out = bench.dir / "scores"
    before = contents(out)
    names = ["short"] * (ROWS - 1) + ["long" * 100]
    bad = {**job, "data": bench.write("bad", put(table, name=names)), "partition_by": "name", "workers": 2}
    assert f'part-0.parquet, row {ROWS}: column "name" gives a folder name' in bench.start("predict", **bad).error()
    assert contents(out) == before and len(os.listdir(out)) == 3

    bench.start("predict", **{**job, "data": job["data"] / "part-0.parquet"}).finish()
    assert pa.concat_tables(in_order(out))["id"].to_pylist() == list(range(700))
    assert len(os.listdir(out)) == 4


def test_bad_outputs_are_refused(bench, job):
    theirs = bench.write("theirs", binary(5))
    (bench.dir / "file").write_text("a file")
    before = contents(theirs), contents(job["data"])
    for options, words in [
        ({"out": bench.dir / "scores"}, "or in a slash for a folder"),
        ({"out": bench.dir / "s.parquet", "partition_by": "y"}, "--partition-by needs an --out that is a folder"),
        ({"partition_by": "cty"}, '--partition-by column "cty" is missing'),
        ({"partition_by": ["y", "y"]}, "twice"),
        ({"partition_by": "a"}, 'column "a" has the type float64'),
        ({"out": f"{theirs}/"}, "the folder holds part-0.parquet, which xgbrun predict did not write"),
        ({"out": f"{job['data']}/"}, "would become part of the input"),
        ({"out": f"{job['data']}/scores/"}, "would become part of the input"),
        ({"out": f"{bench.dir}/file/"}, "cannot write into this folder"),
    ]:
        assert words in bench.start("predict", **{**job, **options}).error()
    assert (contents(theirs), contents(job["data"])) == before and not (bench.dir / "scores").exists()


def test_no_rows_give_an_empty_table(bench, job, table):
    job.update(data=bench.write("empty", table.slice(0, 0)), keep=["id", "y"], workers=2)
    outs = [{}, {"partition_by": "y"}, {"out": bench.dir / "single.parquet"}]
    for run in (bench.start("predict", **{**job, **options}).finish() for options in outs):
        assert (run.table.column_names, len(run.table), run.summary["rows"]) == (["id", "y", "prediction"], 0, 0)
    assert len(in_order(bench.dir / "scores")) == 1
    csv, arrow = [
        bench.start("predict", **{**job, "out": bench.dir / name}).finish().out for name in ("s.csv", "s.arrow")
    ]
    assert csv.read_text() == "id,y,prediction\n"
    assert pa.ipc.open_file(arrow).read_all().shape == (0, 3)


def test_parts_have_the_rows_that_a_filter_leaves(bench, job):
    run = bench.start("predict", **job, where="id < 300 OR id BETWEEN 650 AND 1999", workers=2).finish()
    assert pa.concat_tables(in_order(run.out))["id"].to_pylist() == [*range(300), *range(650, 2000)]
    for out in (job["out"], bench.dir / "single.parquet"):
        none = bench.predict(**{**job, "out": out}, where="id < 0", workers=2)
        assert (none.column_names, len(none)) == (["id", "prediction"], 0)


def test_agents_write_only_under_their_output_roots(bench, job):
    (bench.dir / "allowed").mkdir()
    agents = [bench.agent(output_root=bench.dir / "allowed", cwd="/") for _ in range(2)]
    job.update(hosts=listing(*agents), cwd=bench.dir)
    assert "outside the agent's output roots" in bench.start("predict", **job).error()
    assert not (bench.dir / "scores").exists()

    bench.start("predict", **{**job, "out": "allowed/a/b/"}).finish()
    assert pa.concat_tables(in_order(bench.dir / "allowed/a/b"))["id"].to_pylist() == list(range(ROWS))

    run = bench.start("predict", **{**job, "out": "allowed/local/"}, local_data=True).finish()
    assert pa.concat_tables(in_order(bench.dir / "allowed/local"))["id"].to_pylist() == list(range(ROWS)) * 2
    assert run.summary["rows"] == 2 * ROWS


def test_a_job_that_is_stopped_leaves_nothing(bench, job):
    large = bench.write("large", put(binary(100_000), id=np.arange(100_000)))
    run = bench.start("predict", **{**job, "data": large}, output="contribs", workers=2, threads=1)
    wait_for(lambda: list(run.out.glob("part-*")), "a part")
    run.process.send_signal(signal.SIGINT)
    assert not run.finish(1).out.exists()


def test_the_plugin_writes_the_rows_that_it_is_sent(start, bench, job, table):  # noqa: F811
    request = {"out": job["out"], "keep": ["id"], "partition_by": ["y"], "cluster": {"workers": 2}}
    start().call("Predict", request, model=job["model"].read_bytes(), sets=[split(table, [10, 2000])])
    single = bench.predict(**{**job, "out": bench.dir / "single.parquet"})
    assert read_hive(job["out"], y=pa.int64()).equals(put(single, y=table["y"]))


def test_ranks_of_a_scheduler_write_one_folder(bench, job, port):
    group = {"world_size": 3, "tracker": f"127.0.0.1:{port}"}
    first, *_ = [run.finish() for run in [bench.start("predict", **job, rank=rank, **group) for rank in range(3)]]
    assert pa.concat_tables(in_order(first.out))["id"].to_pylist() == list(range(ROWS))
    assert [w["rows"] for w in first.summary["workers"]] == [1000] * 3


@pytest.mark.hosts
def test_a_host_with_a_folder_of_its_own_is_refused(bench, job):
    mount = bench.dir / "mount"
    mount.mkdir()
    own_disk = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs none "$0"; exec "$@"', mount]
    agents = [bench.agent(output_root=mount), bench.agent(output_root=mount, prefix=own_disk, node="apart")]
    message = bench.start("predict", **{**job, "out": f"{mount}/scores/"}, hosts=listing(*agents)).error()
    assert "do not all see the same folder" in message and "apart" in message
    assert not os.listdir(mount)


@pytest.mark.hosts
def test_a_full_disk_keeps_the_earlier_output(bench, job):
    mount = bench.dir / "mount"
    mount.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200k", "none", mount], check=True)
    try:
        job["out"] = f"{mount}/"
        bench.start("predict", **job).finish()
        before = contents(mount)
        large = bench.write("large", put(binary(400_000), id=np.arange(400_000)))
        assert "no space left" in bench.start("predict", **{**job, "data": large}, workers=2).error(1)
        assert contents(mount) == before
    finally:
        subprocess.run(["umount", mount], check=True)


@pytest.mark.hosts
def test_a_folder_in_a_bucket(bench, job, s3):
    def read():
        found = s3.files.get_file_info(pa.fs.FileSelector("data/parts", recursive=True))
        return {info.path.removeprefix("data/parts/"): s3.get(info.path) for info in found if info.is_file}

    for options in ({"partition_by": "city"}, {"keep": ["id", "n"]}):
        local = bench.start("predict", **{**job, **options}).finish().out
        bench.start("predict", **{**job, **options, "out": "s3://data/parts/"}, workers=2, env=s3.env).finish()
        remote = read()
        assert sorted(remote) == list(contents(local)) and remote.pop("_SUCCESS") == b""
        assert all(
            pq.read_table(io.BytesIO(data)).equals(pq.ParquetFile(local / name).read()) for name, data in remote.items()
        )
        stored = [path for method, path, _ in s3.proxy.log if method == "PUT" and "xgbrun.lock" not in path]
        assert "/_SUCCESS" in stored[-1]
