"""Delta tables: those that deltalake writes, and one with the features that only Spark writes."""

import base64
import json
import re
import shutil
import struct
import subprocess
import uuid
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from harness import PATIENCE, ROOT

STEPS = ["appended", "deleted", "merged", "overwritten", "extended", "compacted"]
JOB = {"drop": ["id", "day"], "rounds": 5, "p": {"subsample": 0.8}}


def natural(path):
    """A key under which runs of digits compare as numbers, and otherwise as the character 0 does."""
    return [("0", int(digits)) if digits else (other, 0) for digits, other in re.findall(r"(\d+)|(.)", path)]


class Lake:
    """The folder that write_delta.py fills."""

    def __init__(self, folder):
        writer = [ROOT / ".tools" / "delta" / "bin" / "python", ROOT / "tests" / "write_delta.py", folder]
        subprocess.run(writer, check=True, timeout=PATIENCE)
        self.dir = folder
        self.steps = json.loads((folder / "steps.json").read_text())

    def rows(self, name, step="latest"):
        """What deltalake has read, in the natural order of the files' paths."""
        rows = pq.read_table(self.dir / f"{name}.{step}.parquet")
        files = sorted(self.steps[f"{name}.{step}"]["files"], key=natural)
        ids = pa.concat_tables(pq.ParquetFile(self.dir / name / file).read(["id"]) for file in files)["id"]
        assert len(ids) == len(rows)
        return rows.take(pc.index_in(ids, rows["id"].combine_chunks()))


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return Lake(tmp_path_factory.mktemp("lake"))


@pytest.fixture(scope="module")
def read(shared_bench):
    """Checks that xgbrun reads these rows from a table, by having predict copy them."""
    model = shared_bench.train(
        data=shared_bench.write("tiny", pa.table({"a": [0.0, 1], "y": [0.0, 1]})), rounds=1
    ).model

    def check(path, rows, **options):
        rows = rows.flatten()
        got = shared_bench.predict(model=model, data=path, keep=rows.column_names, **options)
        assert got.select(rows.column_names).to_pylist() == rows.to_pylist()

    return check


def assert_even(run, rows):
    shares = [worker["rows"] for worker in run.summary["workers"]]
    assert sum(shares) == rows and max(shares) - min(shares) <= 1


@pytest.mark.parametrize("step", STEPS)
def test_each_version_has_the_rows_that_deltalake_reads(lake, read, step):
    read(lake.dir / "sales", lake.rows("sales", step), as_of=lake.steps[f"sales.{step}"]["version"])


def test_a_log_that_was_cleaned_up_starts_at_its_checkpoint(bench, lake, read):
    read(lake.dir / "cleaned", lake.rows("cleaned"))
    latest = lake.steps["cleaned.latest"]["version"]
    assert f"the versions {latest} to {latest}" in bench.refuse(data=lake.dir / "cleaned", as_of=1)


def test_partition_values_of_each_type(lake, read):
    read(lake.dir / "keys", lake.rows("keys"))


@pytest.mark.parametrize("name", ["kinds", "keys"])
def test_rounded_statistics_lose_no_row(lake, read, name):
    wanted = [
        "big > 9007199254740992 and small = 127 and ratio > 0.25 and flag",
        "price = 1234567890123456789.01",
        f"note > '{'x' * 70}b'",
        "\"at\" > '2024-06-01 12:00:00.0015' and \"local\" > '2024-06-01 12:00:00.0015'",
    ]
    rows = lake.rows(name)
    where = " and ".join(wanted) + " or price is null"
    read(lake.dir / name, rows.filter(pc.field("id") >= 2), where=where)


def test_the_model_is_that_of_a_parquet_copy(bench, lake):
    rows = lake.rows("sales", "compacted")
    copy = bench.train(data=bench.write("copy", rows), **JOB)
    for workers in (1, 3):
        run = bench.train(data=lake.dir / "sales", workers=workers, **JOB)
        run.same_as(copy)
        assert_even(run, len(rows))


def test_so_it_is_with_filters_at_an_earlier_time(bench, lake):
    rows = lake.rows("sales", "extended").filter((pc.field("region") != "eu") & (pc.field("user", "age") < 70))
    is_valid = pc.month(pc.field("day")) == 2
    train = rows.filter(~is_valid)
    copy = bench.train(data=bench.write("train", train), valid=bench.write("valid", rows.filter(is_valid)), **JOB)
    choice = {
        "where": "region <> 'eu' and user.age < 70",
        "valid_where": "day between date '2024-02-01' and date '2024-02-29'",
        "as_of": lake.steps["sales.extended"]["time"],
    }
    for workers in (1, 3):
        run = bench.train(data=lake.dir / "sales", workers=workers, **choice, **JOB)
        run.same_as(copy)
        assert_even(run, len(train))


def test_files_that_the_log_rules_out_are_never_opened(lake, read, tmp_path):
    table = shutil.copytree(lake.dir / "sales", tmp_path / "sales")
    for file in table.glob("region=*/day=*/*.parquet"):
        if "region=eu" not in file.parts or pc.max(pq.ParquetFile(file).read(["id"])["id"]).as_py() < 2000:
            file.unlink()
    rows = lake.rows("sales", "appended").filter((pc.field("region") == "eu") & (pc.field("id") >= 2000))
    read(table, rows, as_of=2, where="region = 'eu' and id >= 2000")


@pytest.mark.hosts  # The AWS clients must find nothing but the test's server.
def test_a_table_in_a_bucket(lake, read, s3):
    for file in (lake.dir / "cleaned").rglob("*"):
        if file.is_file():
            s3.put(f"data/cleaned/{file.relative_to(lake.dir / 'cleaned')}", file.read_bytes())
    read("s3://data/cleaned", lake.rows("cleaned"), env=s3.env)


def commit(table, version, *actions):
    (table / "_delta_log").mkdir(parents=True, exist_ok=True)
    (table / "_delta_log" / f"{version:020}.json").write_text("".join(json.dumps(a) + "\n" for a in actions))


def protocol(*features):
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    return {"protocol": versions | {"readerFeatures": features, "writerFeatures": features}}


def column(name, kind, number, was=None):
    metadata = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": f"col-{number}"}
    if was:
        metadata["delta.typeChanges"] = [{"fromType": was, "toType": kind}]
    return {"name": name, "type": kind, "nullable": True, "metadata": metadata}


def struct_of(*fields):
    return {"type": "struct", "fields": fields}


def metadata(columns, partition_by=(), mode="none"):
    return {
        "metaData": {
            "id": "by hand",
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json.dumps(struct_of(*columns)),
            "partitionColumns": partition_by,
            "configuration": {"delta.columnMapping.mode": mode},
        }
    }


def deletion_vector(table, rows, inline):
    """Stores the numbers of some rows, all below 65,536, as a Roaring bitmap of one array."""
    data = struct.pack(f"<IQIIIHHI{len(rows)}H", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16, *rows)
    vector = {"sizeInBytes": len(data), "cardinality": len(rows)}
    if inline:
        return vector | {"storageType": "i", "pathOrInlineDv": z85(data)}
    name = uuid.UUID(int=zlib.crc32(data))
    framed = struct.pack(f">BI{len(data)}sI", 1, len(data), data, zlib.crc32(data))
    (table / f"deletion_vector_{name}.bin").write_bytes(framed)
    return vector | {"storageType": "u", "pathOrInlineDv": z85(name.bytes), "offset": 1}


def z85(data):
    return base64.z85encode(data + bytes(-len(data) % 4)).decode()


def write_mapped(table, mode):
    """Writes a table whose columns were renamed, widened, dropped and added again, and returns the rows it has left."""

    def stored(number, kind):
        name = f"col-{number}" if mode == "name" else f"only-the-id-counts-{number}"
        return pa.field(name, kind, metadata={"PARQUET:field_id": str(number)})

    rng = np.random.default_rng(0)
    table.mkdir()
    files, left = [], []
    for n, gone in enumerate([range(0, 300, 3), range(90, 300), range(300), []]):
        is_old = n < 3
        a, b = rng.standard_normal((2, 300), np.float32)
        age = rng.integers(0, 100, 300, np.int8)
        y = a + age / 50 + n
        fields = [
            stored(2, pa.float64()),
            stored(3, pa.float32() if is_old else pa.float64()),
            stored(4, pa.struct([stored(5, pa.int8() if is_old else pa.int64())])),
            stored(6 if is_old else 7, pa.float32()),
        ]
        data = pa.table([y, a, [(int(v),) for v in age], b], schema=pa.schema(fields))
        path = table / f"part-{n + 8}.parquet"
        pq.write_table(data, path, row_group_size=100)
        file = {"path": path.name, "size": path.stat().st_size, "modificationTime": 0, "dataChange": True}
        files.append(file | {"partitionValues": {"col-1": f"shop {n % 2}"}, "stats": '{"numRecords": 300}'})
        rows = {"shop": [f"shop {n % 2}"] * 300, "y": y, "a": a.astype(np.float64)}
        rows |= {"user": [{"age": int(v)} for v in age], "b": pa.array(b, mask=np.full(300, is_old))}
        left.append((gone, pa.table(rows).filter(~np.isin(np.arange(300), gone))))

    before = column("old", "float", 3), column("who", struct_of(column("years", "byte", 5)), 4), column("b", "float", 6)
    user = column("user", struct_of(column("age", "long", 5, was="byte")), 4)
    after = column("a", "double", 3, was="float"), user, column("b", "float", 7)
    before, after = (
        metadata([column("shop", "string", 1), column("y", "double", 2), *more], ["shop"], mode)
        for more in (before, after)
    )
    features = protocol("columnMapping", "deletionVectors", "typeWidening")
    commit(table, 0, features, before, *({"add": file} for file in reversed(files[:3])))
    commit(table, 1, after, {"add": files[3]})
    for n, (gone, _) in enumerate(left[:3]):
        vector = deletion_vector(table, gone, inline=n == 0)
        commit(table, 2 + n, {"remove": files[n]}, {"add": files[n] | {"deletionVector": vector}})
    return pa.concat_tables(rows for _, rows in left)


@pytest.mark.parametrize("mode", ["name", "id"])
def test_deletion_vectors_column_mapping_and_widened_types(bench, read, mode):
    table = bench.dir / "mapped"
    rows = write_mapped(table, mode)
    read(table, rows, workers=2)
    job = {"rounds": 5, "p": {"subsample": 0.8}}
    run = bench.train(data=table, workers=3, **job)
    run.same_as(bench.train(data=bench.write("copy", rows), **job))
    assert_even(run, 200 + 90 + 300)
    read(table, rows.filter(pc.field("a") > 0), where="a > 0")


def test_a_spark_vector_is_features_and_an_unused_variant_does_no_harm(bench):
    values = np.random.default_rng(0).standard_normal((200, 3))
    parts = {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
    rows = pa.table({"x": pa.array([(1, None, None, list(v)) for v in values], pa.struct(parts)), "y": values.sum(1)})
    table = bench.write("vectors", rows.append_column("v", pa.array([{"metadata": b"1", "value": b"2"}] * 200)))
    integers, doubles = ({"type": "array", "elementType": kind} for kind in ("integer", "double"))
    stored = struct_of(
        *({"name": n, "type": t} for n, t in zip(parts, ["byte", "integer", integers, doubles], strict=True))
    )
    columns = [column("x", {"type": "udt", "sqlType": stored}, 1), column("y", "double", 2), column("v", "variant", 3)]
    commit(table, 0, protocol("variantType"), metadata(columns), {"add": {"path": "part-0.parquet"}})
    bench.train(data=table, drop="v").same_as(bench.train(data=bench.write("copy", rows)))
    assert "has the unsupported type" in bench.refuse(data=table)


def test_a_table_is_never_read_in_part(bench):
    table = bench.dir / "mapped"
    write_mapped(table, "name")
    vector = min(table.glob("*.bin"))
    vector.write_bytes(vector.read_bytes()[:-4] + bytes(4))
    assert "its checksum is wrong" in bench.refuse(data=table)
    (table / "part-9.parquet").unlink()
    assert "part-9.parquet" in bench.refuse(data=table, as_of=0)
    commit(table, 5, protocol("columnMapping", "catalogManaged"))
    assert 'the reader feature "catalogManaged"' in bench.refuse(data=table)
