"""Writes the tables of test_iceberg.py with pyiceberg, into the folder that it is given. Run it with .tools/iceberg.

states.json there describes each table after each change. For each such state, a Parquet file has the rows that
pyiceberg reads back, in the natural order of their files' paths.
"""

import datetime as dt
import decimal
import json
import random
import re
import struct
import sys
import uuid
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg import manifest, types
from pyiceberg.avro.file import AvroOutputFile
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.io.pyarrow import ArrowScan
from pyiceberg.table import StaticTable
from pyiceberg.table.snapshots import Operation
from pyiceberg.table.update.snapshot import _FastAppendFiles
from pyiceberg.transforms import DayTransform
from pyroaring import BitMap

FOLDER = Path(sys.argv[1]).absolute()
REGIONS = ["north", "south", "a/b =ü%20", None]
PATH_ID, POSITION_ID = 2147483546, 2147483545

# File names and snapshot ids come from these, and the names decide the order of the rows.
names = random.Random(0)
uuid.uuid4 = lambda: uuid.UUID(int=names.getrandbits(128), version=4)

catalog = SqlCatalog("test", uri=f"sqlite:///{FOLDER}/catalog.db", warehouse=FOLDER.as_uri())
catalog.create_namespace("db")
states = {}


def rows(first, count=200, seed=0, **more):
    rng = np.random.default_rng([first, seed])
    a, n = rng.standard_normal(count), rng.integers(0, 50, count)
    region = rng.integers(0, len(REGIONS), count)
    columns = {
        "id": np.arange(first, first + count),
        "a": pa.array(a.astype(np.float32), mask=rng.random(count) < 0.1),
        "n": n.astype(np.int32),
        "region": pa.array([REGIONS[k] for k in region], pa.string()),
        "y": a + n / 25 + region + rng.standard_normal(count) / 4,
    }
    return pa.table(columns | {name: values(count) for name, values in more.items()})


def create(name, like, **properties):
    properties = {"write.parquet.row-group-limit": "64", **properties}
    return catalog.create_table(f"db.{name}", like.schema, properties=properties)


def natural(path):
    """Folder by folder, with each run of digits as a number that sorts where a digit would."""
    return [
        [(ord("0"), int(run)) if run.isdigit() else (ord(run), 0) for run in re.findall(r"[0-9]+|.", name)]
        for name in path.split("/")
    ]


def data_files(table):
    return sorted((task.file for task in table.scan().plan_files()), key=lambda file: natural(file.file_path))


def record(name, table, read=True):
    snapshot = table.current_snapshot()
    states[name] = {
        "folder": table.location().removeprefix("file://"),
        "metadata": table.metadata_location.removeprefix("file://"),
        "snapshot": snapshot and snapshot.snapshot_id,
        "millis": snapshot and snapshot.timestamp_ms,
        "schema": table.schema().schema_id,
    }
    if read:
        scan = table.scan()
        reader = ArrowScan(table.metadata, table.io, scan.projection(), scan.row_filter)
        tasks = sorted(scan.plan_files(), key=lambda task: natural(task.file.file_path))
        parts = [reader.to_table([task]) for task in tasks]
        pq.write_table(pa.concat_tables(parts, promote_options="permissive"), FOLDER / f"{name}.parquet")


def write_changes():
    table = create("changes", rows(0))
    record("created", table, read=False)
    for first in 0, 200, 400:
        table.append(rows(first))
    record("appended", table)
    table.overwrite(rows(150, 100, seed=1), overwrite_filter="id >= 150 and id < 250")
    record("overwritten", table)
    table.delete("n < 10")
    record("deleted", table)
    table.upsert(rows(590, 20, seed=2), join_cols=["id"])
    record("upserted", table)
    table.overwrite(table.scan().to_arrow())
    record("compacted", table)


def write_schemas():
    def user(*fields):
        return lambda count: pa.array([dict.fromkeys(fields, i % 7) if i % 9 else None for i in range(count)])

    table = create("schemas", rows(0, user=user("age")))
    table.append(rows(0, user=user("age")))
    record("first schema", table)

    with table.update_schema() as update:
        update.update_column("a", types.DoubleType())
        update.update_column("n", types.LongType())
        update.add_column(("user", "visits"), types.LongType())
        update.delete_column("region")
    with table.update_schema() as update:
        update.add_column("region", types.StringType())  # It is another column, so the old rows have none.
    wider = rows(200, user=user("age", "visits"))
    table.append(wider.set_column(2, "n", pa.array(wider["n"].to_numpy().astype(np.int64) << 33)))
    record("evolved", table)

    for old, new in ("a", "spare"), ("n", "a"), ("spare", "n"), ("user.age", "years"), ("user", "person"):
        with table.update_schema() as update:
            update.rename_column(old, new)
    with table.update_schema() as update:
        update.move_first("region")
    record("renamed", table)


def write_partitions():
    def day(count):
        return pa.array([dt.date(2024, 6, 1 + i % 3) for i in range(count)])

    table = create("partitions", rows(0, day=day), **{"format-version": "1"})
    table.append(rows(0, day=day))
    with table.update_spec() as update:
        update.add_identity("region")
    table.append(rows(200, day=day))
    with table.update_spec() as update:
        update.add_identity("day")
    table.append(rows(400, day=day))
    record("repartitioned", table)


def write_types():
    """Partitioned by a column of each type."""
    moment = dt.datetime(1969, 12, 31, 23, 59, 59, 999999)
    pairs = {
        "flag": pa.array([True, False]),
        "small": pa.array([-3, None], pa.int32()),
        "large": pa.array([2**62 + 1, -1]),
        "ratio": pa.array([0.1, -2.5], pa.float32()),
        "price": pa.array([decimal.Decimal("-12.34"), decimal.Decimal("0.05")], pa.decimal128(9, 2)),
        "day": pa.array([dt.date(1960, 2, 29), dt.date(2024, 6, 1)]),
        "clock": pa.array([dt.time(1, 2, 3, 4), dt.time(23, 59)]),
        "local": pa.array([moment, dt.datetime(2024, 6, 1, 12)]),
        "instant": pa.array([moment, dt.datetime(2024, 6, 1, 12)], pa.timestamp("us", "UTC")),
    }
    data = rows(0, **{name: lambda count, pair=pair: pair.take(np.arange(count) % 2) for name, pair in pairs.items()})
    data = data.append_column("tags", pa.array([["x"] * (i % 3) for i in range(len(data))]))
    data = data.append_column("notes", pa.array([[("k", 1)]] * len(data), pa.map_(pa.string(), pa.int64())))
    table = create("types", data)
    with table.update_spec() as update:
        for name in pairs:
            update.add_identity(name)
    table.append(data)
    record("types", table)


def write_imports():
    """Files without field ids, outside the table's folder, each of one day."""
    (FOLDER / "outside").mkdir()
    paths = []
    for day in 9, 10, 11:
        start = dt.datetime(2024, 6, day)
        data = rows(day * 200).append_column("at", pa.array([start + dt.timedelta(minutes=7 * i) for i in range(200)]))
        paths.append(str(FOLDER / "outside" / f"day-{day}.parquet"))
        pq.write_table(data.select(data.column_names[::-1]), paths[-1])
    table = create("imports", data)
    with table.update_spec() as update:
        update.add_field("at", DayTransform())
    table.add_files(paths)
    with table.update_schema() as update:
        update.rename_column("a", "alpha")
    record("imported", table)


class DeleteManifestWriter(manifest.ManifestWriterV2):
    """pyiceberg reads delete files, but does not write them. This has the fields of format version 3."""

    def content(self):
        return manifest.ManifestContent.DELETES

    def new_writer(self):
        schema, notes = self._with_partition(3), self._meta | {"content": "deletes"}
        return AvroOutputFile(self._output_file, schema, "manifest_entry", metadata=notes)


class AddDeletes(_FastAppendFiles):
    def _manifests(self):
        output, spec = self.new_manifest_output(), self._transaction.table_metadata.spec()
        with DeleteManifestWriter(spec, self.schema(), output, self.snapshot_id, "deflate") as writer:
            for file in self.delete_files:
                writer.add(manifest.ManifestEntry.from_args(data_file=file))
        return [writer.to_manifest_file(), *self._existing_manifests()]

    def schema(self):
        return self._transaction.table_metadata.schema()


def commit_deletes(table, files):
    with table.transaction() as transaction, AddDeletes(Operation.DELETE, transaction, table.io) as snapshot:
        snapshot.delete_files = files


def new_path(table, suffix):
    return Path(table.location().removeprefix("file://"), "data", f"{uuid.uuid4()}-deletes.{suffix}")


def delete_file(path, partition, count, content=manifest.DataFileContent.POSITION_DELETES, **more):
    return manifest.DataFile.from_args(
        3,
        content=content,
        file_path=path.as_uri(),
        file_format=manifest.FileFormat(path.suffix[1:].upper()),
        partition=partition,
        record_count=count,
        file_size_in_bytes=path.stat().st_size,
        **more,
    )


def position_deletes(table, files, step):
    """One delete file, of every so many rows of some files in one partition."""
    pairs = sorted((file.file_path, position) for file in files for position in range(0, file.record_count, step))
    columns = ("file_path", pa.string(), PATH_ID), ("pos", pa.int64(), POSITION_ID)
    schema = pa.schema(pa.field(name, kind, False, {"PARQUET:field_id": str(n)}) for name, kind, n in columns)
    path = new_path(table, "parquet")
    pq.write_table(pa.table(list(zip(*pairs, strict=True)), schema=schema), path, row_group_size=16)
    bounds = {"lower_bounds": {PATH_ID: pairs[0][0].encode()}, "upper_bounds": {PATH_ID: pairs[-1][0].encode()}}
    return delete_file(path, files[0].partition, len(pairs), **bounds)


def write_deletes():
    table = create("deletes", rows(0))
    with table.update_spec() as update:
        update.add_identity("region")
    table.append(rows(0, 400))
    table.append(rows(400, 400))
    record("before deletes", table)
    north, south, unknown = ([f for f in data_files(table) if f.partition[0] == r] for r in ("north", "south", None))
    commit_deletes(table, [position_deletes(table, north, 3), position_deletes(table, unknown, 2)])
    commit_deletes(table, [position_deletes(table, north[:1], 5), position_deletes(table, south[:1], 1)])
    table.append(rows(800))
    record("position deletes", table)

    path = new_path(table, "parquet")
    pq.write_table(pa.table({"id": [5]}), path)
    equality = manifest.DataFileContent.EQUALITY_DELETES
    commit_deletes(table, [delete_file(path, north[0].partition, 1, equality, equality_ids=[1])])
    record("equality deletes", table, read=False)


def write_vectors():
    """Two deletion vectors in one Puffin file."""
    table = create("vectors", rows(0))
    for first in 0, 200, 400:
        table.append(rows(first))
    puffin, blobs = b"PFA1", []
    files = data_files(table)
    for file, deleted in zip(files, [BitMap(range(0, 200, 3)), BitMap(range(60, 200))], strict=False):
        body = b"\xd1\xd3\x39\x64" + struct.pack("<QI", 1, 0) + deleted.serialize()
        blob = struct.pack(">I", len(body)) + body + struct.pack(">I", zlib.crc32(body))
        about = {"referenced-data-file": file.file_path, "cardinality": str(len(deleted))}
        constant = {"type": "deletion-vector-v1", "fields": [], "snapshot-id": -1, "sequence-number": -1}
        blobs.append(constant | {"offset": len(puffin), "length": len(blob), "properties": about})
        puffin += blob
    footer = json.dumps({"blobs": blobs}).encode()
    path = new_path(table, "puffin")
    path.write_bytes(puffin + b"PFA1" + footer + struct.pack("<II", len(footer), 0) + b"PFA1")
    vectors = [
        delete_file(
            path,
            files[0].partition,
            int(blob["properties"]["cardinality"]),
            referenced_data_file=blob["properties"]["referenced-data-file"],
            content_offset=blob["offset"],
            content_size_in_bytes=blob["length"],
        )
        for blob in blobs
    ]
    commit_deletes(table, vectors)

    # pyiceberg reads format version 3, but does not write it.
    metadata = Path(table.metadata_location.removeprefix("file://"))
    upgraded = json.loads(metadata.read_text()) | {"format-version": 3, "next-row-id": 0}
    upgraded["schemas"][0]["fields"].append(
        {"id": 6, "name": "tier", "type": "int", "required": False, "initial-default": 7}
    )
    metadata.write_text(json.dumps(upgraded | {"last-column-id": 6}))
    record("deletion vectors", StaticTable.from_metadata(table.metadata_location))


write_changes()
write_schemas()
write_partitions()
write_types()
write_imports()
write_deletes()
write_vectors()
(FOLDER / "states.json").write_text(json.dumps(states))
