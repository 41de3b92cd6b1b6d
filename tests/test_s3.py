"""Data, models, predictions and checkpoints in a bucket."""

import concurrent.futures
import io
import itertools
import re
import signal
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import ENDLESS_JOB, PATIENCE, binary, matrix, put, wait_for, write_ipc

pytestmark = pytest.mark.hosts  # The AWS clients must find nothing but this server.


def upload(s3, folder, prefix):
    for path in folder.rglob("*"):
        if path.is_file():
            s3.put(f"{prefix}/{path.relative_to(folder)}", path.read_bytes())
    return f"s3://{prefix}"


def test_a_whole_job_in_a_bucket(bench, s3):
    table = binary(3000)
    local = bench.write("data/region=e u", table.slice(0, 1000), [400]).parent
    (local / "region=us").mkdir()
    write_ipc(local / "region=us" / "part-0.arrow", table.slice(1000, 1000), rows=300)
    table.slice(2000).to_pandas().to_csv(local / "region=us" / "part-1.csv.gz", index=False)
    (local / "_SUCCESS").touch()
    remote, expected = upload(s3, local, "data/whole"), bench.train(data=local, valid=local / "*=us", workers=2)

    job = {"data": remote, "valid": remote + "/*=us", "workers": 2, "env": s3.env, "checkpoint": "s3://data/kept"}
    bench.train(**job, rounds=4, model="s3://data/out/first.ubj")
    run = bench.train(**job, model="s3://data/out/model.ubj", report="s3://data/out/run.html")
    assert run.events("resume")[0]["round"] == 4
    assert s3.get("data/out/model.ubj") == expected.model.read_bytes()
    assert len(s3.names("data/kept")) == 2

    scoring = {"model": "s3://data/out/model.ubj", "data": remote + "/", "workers": 3, "env": s3.env}
    bench.start("predict", **scoring, out="s3://data/out/scores.parquet").finish()
    scores = pq.read_table(io.BytesIO(s3.get("data/out/scores.parquet")))
    np.testing.assert_array_equal(matrix(scores), bench.scores(expected, local))
    assert s3.names("data/out") == ["first.ubj", "model.ubj", "run.html", "scores.parquet"]


def test_a_large_output_goes_in_parts(bench, s3):
    table = put(binary(2000), note=[f"{i:20000}" for i in range(2000)])
    data = bench.write("data", table)
    job = {"model": bench.train(data=data, drop="note").model, "data": data, "keep": "note", "env": s3.env}
    bench.start("predict", **job, out="s3://data/large.arrow").finish()
    assert pa.ipc.open_file(s3.get("data/large.arrow")).read_all()["note"].equals(table["note"])
    assert sum("partNumber" in path for _, path, _ in s3.proxy.log) == 2


def test_each_byte_that_is_needed_is_fetched_once(bench, s3):
    table = put(binary(60_000), junk=np.random.default_rng(5).random(60_000))
    local = bench.write("data", table, row_group_size=10_000, write_page_checksum=True) / "part-0.parquet"
    s3.put("data/one.parquet", local.read_bytes())
    bench.train(data="s3://data/one.parquet", drop="junk", workers=3, env=s3.env)

    fetched = np.zeros(local.stat().st_size, int)
    spans = [span for method, _, span in s3.proxy.log if method == "GET" and span]  # A listing has none.
    for first, last in (map(int, re.findall(r"\d+", span)) for span in spans):
        fetched[first : last + 1] += 1
    footer = pq.read_metadata(local)
    for chunk in (footer.row_group(g).column(c) for g in range(6) for c in range(6)):
        start = chunk.dictionary_page_offset or chunk.data_page_offset
        counts = fetched[start + 4 : start + chunk.total_compressed_size]  # The first bytes come with the magic.
        assert set(counts) == {0 if chunk.path_in_schema == "junk" else 1}
    assert fetched[8:].max() == 3  # Each worker reads the footer.


@pytest.mark.parametrize("workers", [1, 3, 5])
def test_each_footer_is_fetched_about_once(bench, s3, workers):
    files = 24
    local = bench.write("data", binary(100 * files), list(range(100, 100 * files, 100)))
    job = {"data": upload(s3, local, "data/footers"), "workers": workers, "env": s3.env}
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


def test_a_server_that_fails_now_and_then(bench, s3):
    local = bench.write("data", binary(5000), [2000])
    data, turns = upload(s3, local, "data/flaky"), {}

    def spoil(request):
        fates = ["busy", "cut" if request.headers["Range"] else None]
        return next(turns.setdefault((request.command, request.path), itertools.cycle([*fates, None, None, None])))

    s3.proxy.spoil = spoil
    bench.train(data=data, model="s3://data/flaky.ubj", env=s3.env)
    assert s3.get("data/flaky.ubj") == bench.train(data=local).model.read_bytes()
    s3.proxy.spoil = lambda _: "busy"
    run = bench.start("train", data=data, label="y", env={**s3.env, "AWS_MAX_ATTEMPTS": 2})
    assert "the server keeps failing" in run.error(1)


def test_mistakes(bench, s3):
    local = bench.write("data", binary(50))
    data = upload(s3, local, "data/small")
    assert bench.refuse(data="s3://data/nothing", env=s3.env) == "s3://data/nothing: no file matches"
    assert "no such bucket" in bench.refuse(data=local, model="s3://absent/model.ubj", env=s3.env)
    assert "check the credentials" in bench.refuse(data=data, env={**s3.env, "AWS_SECRET_ACCESS_KEY": "wrong"})
    assert "found no AWS credentials" in bench.refuse(data=data, env=s3.anonymous_env)


def test_a_public_bucket_needs_no_credentials(bench, s3):
    s3.files.create_dir("public")
    data = upload(s3, bench.write("data", binary(50)), "public/open")
    assert bench.train(data=data, env=s3.anonymous_env).summary["rows"] == 50


def test_keys_that_read_as_globs(bench, s3):
    data = upload(s3, bench.write("data", binary(50)), "data/run[1]{a,b}?*")
    run = bench.train(data=data, valid=data + "/part-0.parquet", workers=2, model="s3://data/m[1].ubj", env=s3.env)
    assert run.summary["rows"] == 50
    assert s3.get("data/m[1].ubj")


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


def test_a_second_job_on_a_checkpoint_prefix_is_refused(bench, s3):
    job = {**ENDLESS_JOB, "workers": 1, "checkpoint": "s3://data/contested", "env": s3.env}
    runs = [bench.start("train", **job, heartbeat_timeout="10m") for _ in range(2)]
    winner = wait_for(lambda: [run for run in runs if run.events("worker")], "one job to start")[0]
    (loser,) = [run for run in runs if run is not winner]
    with winner.paused(round=1):
        assert "another job is using this checkpoint folder" in loser.error(2)
    winner.process.terminate()
    winner.finish(1)
    assert not winner.warnings
    assert not s3.files.get_file_info("data/contested/xgbrun.lock").is_file


def test_a_job_takes_over_from_a_suspended_one_which_then_writes_nothing(bench, s3):
    """To the second job, a suspended driver looks like one that was killed."""
    job = {**ENDLESS_JOB, "workers": 1, "checkpoint": "s3://data/taken", "env": s3.env, "heartbeat_timeout": "10m"}
    first = bench.start("train", **job, checkpoint_every="1s")
    first.until("checkpoint")
    wait_for(lambda: any(name.startswith("round-") for name in s3.names("data/taken")), "a checkpoint")
    first.process.send_signal(signal.SIGSTOP)

    second = bench.start("train", **job)
    assert second.until("resume")["round"] > 0
    assert f"locked by process {first.process.pid} on" in second.stderr and "waiting up to 20s" in second.stderr
    second.process.terminate()
    second.finish(1)
    left = s3.names("data/taken")

    first.process.send_signal(signal.SIGCONT)
    wait_for(lambda: any("lost its lock" in warning for warning in first.warnings), "the first job to notice")
    first.process.terminate()
    first.finish(1)
    # A write that was on its way when the driver was suspended may still arrive, but nothing is removed.
    assert set(left) <= set(s3.names("data/taken"))


def test_credentials_that_cannot_delete_leave_no_lock_behind(bench, s3):
    s3.proxy.spoil = lambda request: "denied" if request.command == "DELETE" else None
    job = {"data": bench.write("data", binary(500)), "checkpoint": "s3://data/undeletable", "env": s3.env}
    bench.train(**job, rounds=2)
    run = bench.train(**job, rounds=4)
    assert run.events("resume")[0]["round"] == 2
    assert "locked by" not in run.stderr and "second job" not in run.stderr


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
    job = {"data": upload(s3, local, "data/expiring"), "label": "y", "env": {**s3.env, "AWS_MAX_ATTEMPTS": 1}}
    bench.train(**job, workers=1)
    for good in range(len(s3.proxy.log)):
        fates = itertools.chain([None] * good, itertools.repeat("expired"))
        s3.proxy.spoil = lambda _, fates=fates: next(fates)
        assert "credentials have expired" in bench.start("train", **job, workers=1).error(1), good


def test_an_agent_reads_only_under_its_prefix(bench, s3):
    local = bench.write("data", binary(50))
    inside, outside = upload(s3, local, "data/open/a"), upload(s3, local, "data/opener")
    agent = bench.agent(data_root="s3://data/open", env=s3.env)
    assert bench.train(data=inside, hosts=agent.address).summary["rows"] == 50
    for path in (outside, "s3://data/open/../opener", "s3://data/open*"):
        assert "outside the agent's data roots" in bench.refuse(data=path, hosts=agent.address)
