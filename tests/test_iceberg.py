"""Iceberg tables that pyiceberg wrote, against the rows that it reads back. See write_iceberg.py."""

import datetime as dt
import http.server
import json
import shutil
import subprocess
import threading
import urllib.parse
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from harness import ROOT, SOAK, listing

PYTHON = ROOT / ".tools" / "iceberg" / "bin" / "python"
JOB = {"rounds": 3, "p": {"subsample": 0.7}}  # With sampling, a row's place matters.
TOKEN, CLIENT_SECRET = "issued-token", "client-secret"


@pytest.fixture(scope="module")
def states(tmp_path_factory):
    """Each table after each change, with its rows. The fields of its structs are columns there."""
    folder = tmp_path_factory.mktemp("iceberg")
    subprocess.run([PYTHON, ROOT / "tests" / "write_iceberg.py", folder], check=True)
    found = {}
    for name, state in json.loads((folder / "states.json").read_text()).items():
        path = folder / f"{name}.parquet"
        found[name] = SimpleNamespace(**state, rows=pq.read_table(path).flatten() if path.exists() else None)
    return found


@pytest.fixture(scope="module")
def model(shared_bench):
    """It scores any of the tables."""
    data = shared_bench.write("any", pa.table({"id": [1, 2], "y": [0.5, 1.5]}))
    return shared_bench.train(data=data, rounds=1, workers=1).model


def check_rows(bench, model, want, **options):
    got = bench.predict(model=model, keep=want.column_names, **{"workers": 1, **options})
    assert got.select(want.column_names).to_pydict() == want.to_pydict()


def check_model(bench, rows, valid=None, workers=(1, 3), **options):
    copies = {"data": bench.write("copy", rows)} | ({"valid": bench.write("valid", valid)} if valid else {})
    plain = bench.train(**JOB, **copies, workers=1)
    for count in workers:
        run = bench.train(**JOB, workers=count, **options)
        run.same_as(plain)
        shares = [worker["rows"] for worker in run.summary["workers"]]
        assert len(shares) == count and max(shares) - min(shares) <= 1
    return run


@pytest.mark.parametrize(
    "name",
    [
        *["appended", "overwritten", "deleted", "upserted", "compacted"],
        *["evolved", "renamed", "repartitioned", "types", "imported", "position deletes", "deletion vectors"],
    ],
)
def test_rows_are_those_that_pyiceberg_reads(bench, states, model, name):
    check_rows(bench, model, states[name].rows, data=states[name].metadata)


@pytest.mark.soak
@pytest.mark.parametrize("name", ["compacted", "renamed", "repartitioned", "position deletes", "deletion vectors"])
def test_the_model_is_that_of_a_plain_copy(bench, states, name):
    state = states[name]
    data = state.metadata if name == "position deletes" else state.folder  # That table has changed since.
    check_model(bench, state.rows, data=data, workers=(1, 3) if SOAK or name == "position deletes" else [3])


@pytest.mark.parametrize(
    ("name", "where", "wanted"),
    [
        ("position deletes", "region = 'north' OR id < 50", (pc.field("region") == "north") | (pc.field("id") < 50)),
        ("repartitioned", "region IS NULL", pc.field("region").is_null()),
        ("renamed", "a > 20 AND person.years < 5", (pc.field("a") > 20) & (pc.field("person.years") < 5)),
        ("types", "price < 0 AND local < TIMESTAMP '1970-01-01 00:00:00'", pc.field("flag")),
        ("deletion vectors", "tier = 7 AND id >= 300", pc.field("id") >= 300),
    ],
)
def test_where_leaves_the_rows_that_match(bench, states, model, name, where, wanted):
    check_rows(bench, model, states[name].rows.filter(wanted), data=states[name].metadata, where=where)


def test_where_and_valid_where_give_the_model_of_a_plain_copy(bench, states):
    state = states["position deletes"]
    chosen, held_out = state.rows.filter(pc.field("n") >= 5), pc.field("id") >= 700
    options = {"data": state.metadata, "where": "n >= 5", "valid_where": "id >= 700"}
    check_model(bench, chosen.filter(~held_out), chosen.filter(held_out), **options)


def test_files_that_a_filter_rules_out_are_not_opened(bench, states, model):
    state = states["repartitioned"]
    copy = shutil.copytree(state.folder, bench.dir / "copy")
    unwanted = [*copy.glob("data/region=south/**/*.parquet"), *copy.glob("data/*/day=2024-06-01/*.parquet")]
    for path in {*unwanted, *copy.glob("data/*.parquet")}:  # The last are ruled out by their bounds of id.
        path.unlink()
    want = state.rows.filter((pc.field("region") == "north") & (pc.field("day") > dt.date(2024, 6, 1)))
    where = "region = 'north' AND day > DATE '2024-06-01' AND id >= 200"
    check_rows(bench, model, want.filter(pc.field("id") >= 200), data=copy, where=where)


def test_as_of_a_snapshot_or_a_time(bench, states, model):
    first, deleted = states["first schema"], states["deleted"]
    check_model(bench, first.rows, data=first.folder, as_of=first.snapshot, workers=[3])
    moment = dt.datetime(1970, 1, 1, tzinfo=dt.UTC) + dt.timedelta(milliseconds=deleted.millis)
    check_rows(bench, model, deleted.rows, data=deleted.folder, as_of=moment.isoformat())
    assert "has no snapshot 7," in bench.refuse(data=first.folder, as_of=7)


def test_the_lineage_names_the_snapshot_and_its_schema(bench, states, model):
    evolved, renamed = states["evolved"], states["renamed"]
    (source,) = bench.train(data=renamed.folder, workers=1).summary["lineage"]["inputs"]
    assert source["version"] == f"{evolved.snapshot}/{renamed.schema}"
    check_rows(bench, model, renamed.rows, data=renamed.folder, as_of=source["version"])
    check_rows(bench, model, evolved.rows, data=renamed.folder, as_of=evolved.snapshot)


def test_a_table_that_was_moved_is_read_where_it_lies(bench, states, model):
    state = states["position deletes"]
    moved = Path(state.folder).rename(bench.dir / "moved")
    try:
        check_rows(bench, model, state.rows, data="moved", as_of=state.snapshot, cwd=bench.dir, workers=2)
    finally:
        moved.rename(state.folder)


@pytest.mark.hosts  # The clouds' clients must find nothing but their servers.
@pytest.mark.parametrize("cloud", ["s3", "gcs", "azure"])
@pytest.mark.parametrize("name", ["position deletes", "deletion vectors"])
def test_a_table_in_a_bucket(bench, states, request, cloud, name):
    state, store = states[name], request.getfixturevalue(cloud)
    data = store.upload(Path(state.folder), f"data/iceberg-{name.split()[0]}")
    check_model(bench, state.rows, data=data, as_of=f"{state.snapshot}/{state.schema}", env=store.env, workers=[3])


def test_tables_that_cannot_be_trained_on(bench, states):
    refusal = bench.refuse(data=states["equality deletes"].folder, where="region = 'south'")
    assert "uses equality deletes, which xgbrun does not support" in refusal
    assert "no rows" in bench.refuse(data=states["created"].metadata)


class Catalog(http.server.BaseHTTPRequestHandler):
    """A REST catalog of one table, sales.eu.orders in the warehouse "lake"."""

    def do_POST(self):
        form = urllib.parse.parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        if self.path != "/api/v1/oauth/tokens" or form["client_secret"] != [CLIENT_SECRET]:
            return self.answer(401, {"error": "invalid_client"})
        self.answer(200, {"access_token": TOKEN, "token_type": "bearer"})

    def do_GET(self):
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.answer(401, {"error": {"message": "Who is it?", "type": "NotAuthorized", "code": 401}})
        if self.path == "/api/v1/config?warehouse=lake":
            return self.answer(200, {"defaults": {}, "overrides": {"prefix": "w1"}})
        if self.path == "/api/v1/w1/namespaces/sales%1Feu/tables/orders":
            path = Path(self.server.metadata)
            return self.answer(200, {"metadata-location": path.as_uri(), "metadata": json.loads(path.read_text())})
        self.answer(404, {"error": {"message": "No such table", "type": "NoSuchTableException", "code": 404}})

    def answer(self, status, body):
        self.server.answers += 1
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def catalog(states):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Catalog) as server:
        server.metadata, server.answers = states["position deletes"].metadata, 0
        server.url = f"http://127.0.0.1:{server.server_port}/api"
        server.table = f"iceberg+{server.url}/sales.eu.orders?warehouse=lake"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_pyiceberg_takes_the_catalog_for_a_real_one(states, catalog):
    script = (
        "import sys; from pyiceberg.catalog.rest import RestCatalog;"
        "catalog = RestCatalog('test', uri=sys.argv[1], credential=sys.argv[2], warehouse='lake');"
        "print(catalog.load_table('sales.eu.orders').current_snapshot().snapshot_id)"
    )
    loaded = subprocess.check_output([PYTHON, "-c", script, catalog.url, f"me:{CLIENT_SECRET}"])
    assert int(loaded) == states["position deletes"].snapshot


def test_a_table_in_a_catalog(bench, states, catalog):
    env = {"XGBRUN_ICEBERG_CREDENTIAL": f"me:{CLIENT_SECRET}"}
    run = check_model(bench, states["position deletes"].rows, data=catalog.table, env=env, workers=[3])
    said = run.stdout + run.stderr + json.dumps(run.events())
    assert catalog.table in said and CLIENT_SECRET not in said and TOKEN not in said


def test_what_a_catalog_refuses(bench, catalog):
    env = {"XGBRUN_ICEBERG_TOKEN": TOKEN}
    assert "data roots" in bench.refuse(data=catalog.table, env=env, hosts=listing(bench.agent(env=env)))
    for wrong in catalog.table.replace("//", "//me:hush@"), catalog.table + "&token=hush":
        run = bench.start("train", data=wrong, label="y")
        assert "takes no credentials" in run.error()
        assert "hush" not in run.stdout + run.stderr + json.dumps(run.events())
    assert catalog.answers == 0
    assert "set XGBRUN_ICEBERG_TOKEN" in bench.refuse(data=catalog.table)
    assert "No such table" in bench.refuse(data=catalog.table.replace("orders", "other"), env=env)
