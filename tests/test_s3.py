"""What only S3 has, and what is the same for all stores and too slow to try on each. See also test_stores.py."""

import concurrent.futures
import itertools
import threading
from pathlib import Path

import pytest
from harness import PATIENCE, binary, write_ipc

pytestmark = pytest.mark.hosts  # The AWS clients must find nothing but this server.


@pytest.mark.parametrize("workers", [1, 3, 5])
def test_each_footer_is_fetched_about_once(bench, s3, workers):
    files = 24
    local = bench.write("data", binary(100 * files), list(range(100, 100 * files, 100)))
    job = {"data": s3.upload(local, "data/footers"), "workers": workers, "env": s3.env}
    last_bytes = {path.name: f"-{path.stat().st_size - 1}" for path in local.iterdir()}
    assert len(last_bytes) == files
    model = bench.train(data=local, rounds=1).model

    for command, options in [
        ("train", {"label": "y", "rounds": 1}),
        ("train", {"label": "y", "rounds": 1, "local_data": True}),
        ("train", {"label": "y", "dry_run": True}),
        ("cv", {"label": "y", "rounds": 1, "folds": 2}),
        ("predict", {"model": model, "out": bench.dir / "scores.parquet"}),
    ]:
        s3.reset()
        bench.start(command, **job, **options).finish()
        ranges = [(path.split("?")[0].split("/")[-1], span) for _, path, span in s3.proxy.log if span]
        footers = sum(span.endswith(last_bytes[name]) for name, span in ranges)
        assert files <= footers < files + workers, (command, options)  # Two workers may share a file.


def test_a_listing_of_several_pages(bench, s3):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: s3.put(f"data/many/part-{i}.csv", f"a,y\n{i},1\n".encode()), range(1010)))
    assert bench.train(data="s3://data/many", rounds=1, env=s3.env).summary["rows"] == 1010
    assert any("continuation-token" in path for _, path, _ in s3.proxy.log)


def test_a_bucket_with_object_lock(bench, s3):
    s3.make_locked_bucket()
    job = {"data": bench.write("data", binary(500)), "checkpoint": "s3://locked/kept", "env": s3.env}
    for rounds in (2, 4, 6):
        run = bench.train(**job, rounds=rounds, model="s3://locked/model.ubj")
        assert not run.warnings
    assert run.events("resume")[0]["round"] == 4
    assert s3.get("locked/model.ubj") == bench.train(data=job["data"], rounds=6).model.read_bytes()
    assert len(s3.names("locked/kept")) == 2
    # The checks that the paths can be written have left no version, which nobody could remove.
    versions = s3.unsigned("GET", "locked?versions")
    assert versions.count("<Key>model.ubj</Key>") == 3
    assert "round-0.checkpoint" not in versions


def test_a_server_that_ignores_conditions_gets_a_warning(bench, s3):
    def drop_conditions(request):
        if request.command == "PUT" and "xgbrun.lock" in request.path:
            for name in ("If-Match", "If-None-Match", "Authorization"):  # The signature covers the conditions.
                del request.headers[name]

    s3.unsigned("PUT", "careless")
    s3.proxy.spoil = drop_conditions
    run = bench.train(data=bench.write("data", binary(500)), checkpoint="s3://careless/kept", env=s3.env)
    assert "nothing keeps a second job out" in run.warnings[0] and "no conditional writes" in run.warnings[0]
    assert {name.split("-")[0] for name in s3.names("careless/kept")} == {"round"}


@pytest.mark.parametrize("fate", ["expired", "hang"])
def test_a_model_that_the_bucket_will_not_take_is_saved_on_the_disk(bench, s3, fate):
    asked, over = threading.Event(), threading.Event()

    def spoil(request):
        if request.command != "PUT":
            return None
        asked.set()
        if fate == "hang":
            over.wait(PATIENCE)
        return "expired"

    s3.proxy.spoil = spoil
    job = {"data": bench.write("data", binary(500)), "label": "y", "rounds": 10}
    run = bench.start("train", **job, model="s3://data/refused.ubj", env=s3.env, cwd=bench.dir)
    assert asked.wait(PATIENCE)
    if fate == "expired":
        assert "credentials have expired" in run.until("warning")["message"]
    run.process.terminate()
    message = run.error(1)
    over.set()
    rescued = Path(message.rpartition("so it is saved as ")[2])
    assert rescued.read_bytes() == bench.train(**job).model.read_bytes()


def test_credentials_that_expire_at_any_request_are_not_bad_input(bench, s3):
    table = binary(50)
    local = bench.write("data", table)
    write_ipc(local / "part-1.arrow", table, rows=50)
    table.to_pandas().to_csv(local / "part-2.csv", index=False)
    job = {"data": s3.upload(local, "data/expiring"), "label": "y", "env": {**s3.env, "AWS_MAX_ATTEMPTS": 1}}
    bench.train(**job, workers=1)
    for good in range(len(s3.proxy.log)):
        fates = itertools.chain([None] * good, itertools.repeat("expired"))
        s3.proxy.spoil = lambda _, fates=fates: next(fates)
        assert "credentials have expired" in bench.start("train", **job, workers=1).error(1), good


def test_a_server_that_keeps_failing(bench, s3):
    s3.proxy.spoil = lambda _: "busy"
    run = bench.start("train", data="s3://data/any", label="y", env={**s3.env, "AWS_MAX_ATTEMPTS": 2})
    assert "the server keeps failing" in run.error(1)
