"""Data, models, predictions and checkpoints in a bucket, on each of the three kinds of store."""

import io
import itertools
import json
import re
import signal
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from azurite import ACCOUNT, KEY, sas_token
from harness import ENDLESS_JOB, ROOT, SOAK, binary, matrix, put, wait_for, write_ipc

pytestmark = pytest.mark.hosts  # The clouds' clients must find nothing but these servers.

STORES = ["s3", "gcs", "azure"]


@pytest.fixture(params=STORES)
def store(request):
    return request.getfixturevalue(request.param)


def test_a_whole_job_in_a_bucket(bench, store):
    table = binary(3000)
    local = bench.write("data/region=e u", table.slice(0, 1000), [400]).parent
    (local / "region=us").mkdir()
    write_ipc(local / "region=us" / "part-0.arrow", table.slice(1000, 1000), rows=300)
    table.slice(2000).to_pandas().to_csv(local / "region=us" / "part-1.csv.gz", index=False)
    (local / "_SUCCESS").touch()
    remote, expected = store.upload(local, "data/whole"), bench.train(data=local, valid=local / "*=us", workers=2)

    job = {
        "data": remote,
        "valid": remote + "/*=us",
        "workers": 2,
        "env": store.env,
        "checkpoint": f"{store.scheme}://data/kept",
    }
    bench.train(**job, rounds=4, model=f"{store.scheme}://data/out/first.ubj")
    run = bench.train(**job, model=f"{store.scheme}://data/out/model.ubj", report=f"{store.scheme}://data/out/run.html")
    assert run.events("resume")[0]["round"] == 4
    assert store.get("data/out/model.ubj") == expected.model.read_bytes()
    assert len(store.names("data/kept")) == 2

    scoring = {"model": f"{store.scheme}://data/out/model.ubj", "data": remote + "/", "workers": 3, "env": store.env}
    bench.start("predict", **scoring, out=f"{store.scheme}://data/out/scores.parquet").finish()
    scores = pq.read_table(io.BytesIO(store.get("data/out/scores.parquet")))
    np.testing.assert_array_equal(matrix(scores), bench.scores(expected, local))
    assert store.names("data/out") == ["first.ubj", "model.ubj", "run.html", "scores.parquet"]


def test_a_job_file_in_a_bucket(bench, store):
    local = bench.write("data", binary(200))
    job = {"data": store.upload(local, "data/described"), "label": "y", "rounds": 10}
    store.put("data/job.json", json.dumps(job).encode())
    run = bench.start("train", config=f"{store.scheme}://data/job.json", env=store.env).finish()
    assert run.model.read_bytes() == bench.train(data=local).model.read_bytes()


@pytest.fixture(scope="module")
def delta_table(shared_bench):
    """A table whose first rows were overwritten, and a plain copy of those that replaced them."""
    parts = [put(binary(300, seed), day=["a b:c"] * 300) for seed in (0, 1)]
    plain, table = shared_bench.write("plain", parts), shared_bench.dir / "table"
    script = """
import sys, deltalake, pyarrow.parquet as pq
for part in sys.argv[2:]:
    deltalake.write_deltalake(sys.argv[1], pq.read_table(part), mode="overwrite", partition_by=["day"])
"""
    python = ROOT / ".tools" / "delta" / "bin" / "python"
    subprocess.run([python, "-c", script, table, plain / "part-0.parquet", plain / "part-1.parquet"], check=True)
    return table, plain / "part-1.parquet"


def test_a_delta_table_in_a_bucket(bench, store, delta_table):
    table, plain = delta_table
    run = bench.train(data=store.upload(table, "data/delta"), workers=2, env=store.env)
    assert run.model.read_bytes() == bench.train(data=plain).model.read_bytes()


def test_a_folder_of_predictions_in_a_bucket(bench, store):
    data = bench.write("data", binary(600), [300])
    trained = bench.train(data=data)
    job = {"model": trained.model, "data": data, "workers": 2, "env": store.env}
    bench.start("predict", **job, out=f"{store.scheme}://data/scores/").finish()
    # SeaweedFS shows a folder for a while after its last file is gone.
    success, *parts = (
        name for name in store.names("data/scores") if store.files.get_file_info(f"data/scores/{name}").is_file
    )
    assert success == "_SUCCESS"
    scores = pa.concat_tables(pq.read_table(io.BytesIO(store.get(f"data/scores/{name}"))) for name in parts)
    np.testing.assert_array_equal(matrix(scores), bench.scores(trained, data))


def test_a_large_output_goes_in_parts(bench, store):
    table = put(binary(2000), note=[f"{i:20000}" for i in range(2000)])
    data = bench.write("data", table)
    job = {"model": bench.train(data=data, drop="note").model, "data": data, "keep": "note", "env": store.env}
    bench.start("predict", **job, out=f"{store.scheme}://data/large.arrow").finish()
    assert pa.ipc.open_file(store.get("data/large.arrow")).read_all()["note"].equals(table["note"])
    assert sum(method == "PUT" and store.part_mark in path for method, path, _ in store.proxy.log) == 2


def test_each_byte_that_is_needed_is_fetched_once(bench, store):
    table = put(binary(60_000), junk=np.random.default_rng(5).random(60_000))
    local = bench.write("data", table, row_group_size=10_000, write_page_checksum=True) / "part-0.parquet"
    store.put("data/one.parquet", local.read_bytes())
    bench.train(data=f"{store.scheme}://data/one.parquet", drop="junk", workers=3, env=store.env)

    fetched = np.zeros(local.stat().st_size, int)
    spans = [span for method, _, span in store.proxy.log if method == "GET" and span]  # A listing has none.
    for first, last in (map(int, re.findall(r"\d+", span)) for span in spans):
        fetched[first : last + 1] += 1
    footer = pq.read_metadata(local)
    for chunk in (footer.row_group(g).column(c) for g in range(6) for c in range(6)):
        start = chunk.dictionary_page_offset or chunk.data_page_offset
        counts = fetched[start + 4 : start + chunk.total_compressed_size]  # The first bytes come with the magic.
        assert set(counts) == {0 if chunk.path_in_schema == "junk" else 1}
    assert fetched[8:].max() == 3  # Each worker reads the footer.


def test_a_server_that_fails_now_and_then(bench, store):
    local = bench.write("data", binary(5000), [2000])
    data, turns = store.upload(local, "data/flaky"), {}

    def spoil(request):
        fates = ["busy", "cut" if request.span else None]
        return next(turns.setdefault((request.command, request.path), itertools.cycle([*fates, None, None, None])))

    store.proxy.spoil = spoil
    bench.train(data=data, model=f"{store.scheme}://data/flaky.ubj", env=store.env)
    assert store.get("data/flaky.ubj") == bench.train(data=local).model.read_bytes()


def test_a_missing_bucket_or_object(bench, store):
    local, root = bench.write("data", binary(50)), f"{store.scheme}://"
    assert bench.refuse(data=root + "data/nothing", env=store.env) == root + "data/nothing: no file matches"
    assert "no such bucket" in bench.refuse(data=root + "absent/rows", env=store.env)
    assert "no such bucket" in bench.refuse(data=local, model=root + "absent/model.ubj", env=store.env)
    run = bench.start("predict", data=local, model=root + "data/nothing.ubj", env=store.env)
    assert "no such bucket or object" in run.error()


def test_bad_credentials(bench, store):
    local = bench.write("data", binary(50))
    data = store.upload(local, "data/small")
    for job in ({"data": data}, {"data": local, "model": f"{store.scheme}://data/forbidden.ubj"}):
        run = bench.start("train", **job, label="y", env=store.wrong_env)
        assert "check the credentials" in run.error()
        assert store.wrong_secret not in run.stderr + json.dumps(run.events())
        assert not run.events("round")
    assert f"found no {store.cloud} credentials" in bench.refuse(data=data, env=store.anonymous_env)


def test_checking_an_output_leaves_what_is_there(bench, store):
    store.put("data/checked/model.ubj", b"yesterday's")
    outputs = {"model": f"{store.scheme}://data/checked/model.ubj", "report": f"{store.scheme}://data/checked/run.html"}
    assert "absent" in bench.refuse(data=bench.write("data", binary(50)), label="absent", **outputs, env=store.env)
    assert any("run.html" in path for _, path, _ in store.proxy.log)
    assert (store.names("data/checked"), store.get("data/checked/model.ubj")) == (["model.ubj"], b"yesterday's")


def test_an_object_that_is_replaced_while_it_is_read(bench, store):
    old, new = (bench.write(f"data-{seed}", binary(500, seed)) / "part-0.parquet" for seed in (0, 1))
    store.put("data/replaced.parquet", old.read_bytes())
    downloads = itertools.count()

    def replace(request):
        if request.span and next(downloads) == 1:
            store.put("data/replaced.parquet", new.read_bytes())

    store.proxy.spoil = replace
    path = f"{store.scheme}://data/replaced.parquet"
    message = bench.refuse(data=path, workers=1, env=store.env)
    assert message.startswith(path) and "the file changed while the job ran" in message


def test_a_public_bucket_needs_no_credentials(bench, store):
    store.make_public_bucket()
    data = store.upload(bench.write("data", binary(50)), "public/open")
    assert bench.train(data=data, env=store.anonymous_env).summary["rows"] == 50


def test_keys_that_read_as_globs(bench, store):
    data = store.upload(bench.write("data", binary(50)), "data/run[1]{a,b}?*@#%41+é")
    run = bench.train(
        data=data, valid=data + "/part-0.parquet", workers=2, model=f"{store.scheme}://data/m[1].ubj", env=store.env
    )
    assert run.summary["rows"] == 50
    assert store.get("data/m[1].ubj")


def test_a_second_job_on_a_checkpoint_prefix_is_refused(bench, store):
    job = {**ENDLESS_JOB, "workers": 1, "checkpoint": f"{store.scheme}://data/contested", "env": store.env}
    runs = [bench.start("train", **job, heartbeat_timeout="10m") for _ in range(2)]
    winner = wait_for(lambda: [run for run in runs if run.events("worker")], "one job to start")[0]
    (loser,) = [run for run in runs if run is not winner]
    with winner.paused(round=1):
        assert "another job is using this checkpoint folder" in loser.error(2)
    winner.process.terminate()
    winner.finish(1)
    assert not winner.warnings
    assert not store.files.get_file_info("data/contested/xgbrun.lock").is_file


@pytest.mark.soak
@pytest.mark.parametrize("store", STORES if SOAK else ["s3"], indirect=True)  # Each waits for 20 s.
def test_a_job_takes_over_from_a_suspended_one_which_then_writes_nothing(bench, store):
    """To the second job, a suspended driver looks like one that was killed."""
    job = {
        **ENDLESS_JOB,
        "workers": 1,
        "checkpoint": f"{store.scheme}://data/taken",
        "env": store.env,
        "heartbeat_timeout": "10m",
    }
    first = bench.start("train", **job, checkpoint_every="1s")
    first.until("checkpoint")
    wait_for(lambda: any(name.startswith("round-") for name in store.names("data/taken")), "a checkpoint")
    first.process.send_signal(signal.SIGSTOP)

    second = bench.start("train", **job)
    assert second.until("resume")["round"] > 0
    assert f"locked by process {first.process.pid} on" in second.stderr and "waiting up to 20s" in second.stderr
    second.process.terminate()
    second.finish(1)
    left = store.names("data/taken")

    first.process.send_signal(signal.SIGCONT)
    wait_for(lambda: any("lost its lock" in warning for warning in first.warnings), "the first job to notice")
    first.process.terminate()
    first.finish(1)
    # A write that was on its way when the driver was suspended may still arrive, but nothing is removed.
    assert set(left) <= set(store.names("data/taken"))


def test_credentials_that_cannot_delete_leave_no_lock_behind(bench, store):
    store.proxy.spoil = lambda request: "denied" if request.command == "DELETE" else None
    job = {
        "data": bench.write("data", binary(500)),
        "checkpoint": f"{store.scheme}://data/undeletable",
        "env": store.env,
    }
    bench.train(**job, rounds=2)
    run = bench.train(**job, rounds=4)
    assert run.events("resume")[0]["round"] == 2
    assert "locked by" not in run.stderr and "second job" not in run.stderr


def test_an_agent_reads_only_under_its_prefix(bench, store):
    local = bench.write("data", binary(50))
    inside, outside = store.upload(local, "data/open/a"), store.upload(local, "data/opener")
    agent = bench.agent(data_root=f"{store.scheme}://data/open", env=store.env)
    assert bench.train(data=inside, hosts=agent.address).summary["rows"] == 50
    for path in (outside, f"{store.scheme}://data/open/../opener", f"{store.scheme}://data/open*"):
        assert "outside the agent's data roots" in bench.refuse(data=path, hosts=agent.address)


@pytest.mark.parametrize(
    ("store", "other"),
    [
        ("s3", "s3a://data"),
        ("azure", "abfs://data"),
        ("azure", f"abfss://data@{ACCOUNT}.dfs.core.windows.net"),
    ],
    indirect=["store"],
)
def test_another_spelling_names_the_same_files(bench, store, other):
    local, usual = bench.write("data", binary(200)), f"{store.scheme}://data"
    store.upload(local, "data/spelled/rows")
    job = {"data": f"{other}/spelled/rows", "env": store.env}
    kept = f"spelled/kept-{other.partition(':')[0]}"
    agent = bench.agent(data_root=f"{usual}/spelled", env=store.env)
    bench.train(**job, rounds=4, checkpoint=f"{usual}/{kept}", hosts=agent.address)
    run = bench.train(**job, checkpoint=f"{other}/{kept}", model=f"{other}/spelled/model.ubj")
    assert run.events("resume")[0]["round"] == 4
    assert store.get("data/spelled/model.ubj") == bench.train(data=local).model.read_bytes()

    overwriting = bench.start(
        "predict", **job, model=f"{usual}/spelled/model.ubj", out=f"{usual}/spelled/rows/part-0.parquet"
    )
    assert "the output would replace the input" in overwriting.error()
    assert store.get("data/spelled/rows/part-0.parquet") == (local / "part-0.parquet").read_bytes()


def test_a_listing_of_gcs_has_every_page(bench, gcs):
    def shorten_pages(request):
        request.path = request.path.replace("maxResults=1000", "maxResults=2")

    gcs.proxy.spoil = shorten_pages
    data = gcs.upload(bench.write("data", binary(500), [100, 200, 300, 400]), "data/paged")
    assert bench.train(data=data, env=gcs.env).summary["rows"] == 500
    assert any("pageToken" in path for _, path, _ in gcs.proxy.log)


def test_an_object_of_gcs_that_is_stored_with_gzip_encoding(bench, gcs):
    local = bench.dir / "rows.csv.gz"
    binary(500).to_pandas().to_csv(local, index=False)
    gcs.unsigned(
        "POST", "upload/storage/v1/b/data/o?uploadType=media&name=packed.csv&contentEncoding=gzip", local.read_bytes()
    )
    run = bench.train(data="gs://data/packed.csv", env=gcs.env)
    assert run.model.read_bytes() == bench.train(data=local).model.read_bytes()


def test_an_emulator_of_gcs_gets_no_credentials(bench, gcs):
    data = gcs.upload(bench.write("data", binary(50)), "data/emulated")
    assert (
        bench.train(data=data, env={**gcs.wrong_env, "STORAGE_EMULATOR_HOST": f"127.0.0.1:{gcs.port}"}).summary["rows"]
        == 50
    )


def test_the_ways_to_give_azure_a_key_or_a_sas_token(bench, azure):
    data = azure.upload(bench.write("data", binary(50)), "data/ways")
    plain = {**azure.env, "AZURE_STORAGE_CONNECTION_STRING": "", "AZURE_STORAGE_SERVICE_ENDPOINT": azure.endpoint}
    for settings in (
        {"AZURE_STORAGE_ACCOUNT": ACCOUNT, "AZURE_STORAGE_KEY": KEY},
        {"AZURE_STORAGE_ACCOUNT_NAME": ACCOUNT, "AZURE_STORAGE_ACCOUNT_KEY": KEY},
        {"AZURE_STORAGE_ACCOUNT": ACCOUNT, "AZURE_STORAGE_SAS_TOKEN": "?" + sas_token()},
        azure.connection(f"SharedAccessSignature={sas_token()}"),
    ):
        assert bench.train(data=data, model="az://data/ways.ubj", env={**plain, **settings}).summary["rows"] == 50

    reader = azure.connection(f"SharedAccessSignature={sas_token(permissions='rl')}")
    run = bench.start("train", data=data, label="y", model="az://data/ways.ubj", env=reader)
    assert "AuthorizationPermissionMismatch" in run.error() and not run.events("round")
    expired = azure.connection(f"SharedAccessSignature={sas_token(expiry='2020-01-01T00:00:00Z')}")
    message = bench.start("train", data=data, label="y", env=expired).error(1)
    assert "credentials have expired" in message and "sig=" not in message


def test_a_listing_of_azure_has_every_page_but_no_directories(bench, azure):
    local = bench.write("data/day=1", binary(500), [100, 200, 300, 400]).parent
    data = azure.upload(local, "data/tree")
    for directory in ("tree", "tree/day=1", "tree/day=2", "tree/like-a-file.parquet"):
        azure.make_directory(f"data/{directory}")

    def shorten_pages(request):  # A SAS token does not sign the query.
        if "comp=list" in request.path:
            request.path += "&maxresults=2"

    azure.proxy.spoil = shorten_pages
    env = azure.connection(f"SharedAccessSignature={sas_token()}")
    run = bench.train(data=data, valid=data + "/**/*.parquet", env=env)
    assert run.learned == bench.train(data=local).learned
    assert any("marker=" in path for _, path, _ in azure.proxy.log)
    assert "no such bucket or object" in bench.start("predict", data=local, model=data, env=env).error()
