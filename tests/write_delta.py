"""Writes the Delta tables of test_delta.py into a folder. It runs in an environment of its own, which has deltalake.

After each step of a table's history it saves what deltalake reads, as NAME.STEP.parquet, and notes the version, its
time and its files in steps.json.
"""

import datetime
import decimal
import json
import random
import shutil
import sys
import time
import urllib.parse
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, write_deltalake

FOLDER = Path(sys.argv[1])
STEPS = {}
REGIONS = ["eu", "us-2", "us-10", None]
rng = random.Random(0)


def sales(first, count, month):
    """Rows that a model can learn from, with ids from first on."""
    rows = []
    for n in range(first, first + count):
        a, age, region = rng.gauss(), rng.randrange(18, 80), rng.choice(REGIONS)
        rows.append(
            {
                "id": n,
                "region": region,
                "a": None if rng.random() < 0.1 else a,
                "day": datetime.date(2024, month, rng.choice([1, 15])),
                "user": None if rng.random() < 0.1 else {"age": age, "city": f"city {age % 5}"},
                "y": a + age / 40 + REGIONS.index(region) + rng.gauss() / 2,
            }
        )
    return pa.Table.from_pylist(rows)


def note(name, step):
    table = DeltaTable(FOLDER / name)
    rows = pa.table(QueryBuilder().register("t", table).execute("select * from t").read_all())
    pq.write_table(rows.cast(pa.schema(table.schema().to_arrow())), FOLDER / f"{name}.{step}.parquet")
    paths = pa.table(table.get_add_actions())["path"].to_pylist()
    STEPS[f"{name}.{step}"] = {
        "version": table.version(),
        "time": datetime.datetime.now(datetime.UTC).isoformat(),
        "files": [urllib.parse.unquote(path) for path in paths],
    }
    time.sleep(0.002)  # Commits tell their time in milliseconds.
    return table


def write_history():
    path = FOLDER / "sales"
    for month in (1, 2, 3):
        write_deltalake(path, sales(1000 * month, 400, month), mode="append", partition_by=["region", "day"])
    table = note("sales", "appended")

    table.delete("a > 1 or day = '2024-01-15'")
    table = note("sales", "deleted")

    table.create_checkpoint()
    merge = table.merge(sales(2300, 200, 2), "t.id = s.id", source_alias="s", target_alias="t")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
    note("sales", "merged")

    write_deltalake(path, sales(4000, 300, 3), mode="overwrite", predicate="day >= '2024-03-01'")
    note("sales", "overwritten")

    wider = sales(5000, 300, 3).append_column("bonus", pa.array([rng.random() for _ in range(300)]))
    write_deltalake(path, wider, mode="append", schema_mode="merge")
    table = note("sales", "extended")

    table.optimize.compact()
    table = note("sales", "compacted")

    # A copy whose history has expired, so that only a checkpoint tells of its files.
    shutil.copytree(path, FOLDER / "cleaned")
    DeltaTable(FOLDER / "cleaned").create_checkpoint()
    for version in range(table.version()):
        for old in (FOLDER / "cleaned" / "_delta_log").glob(f"{version:020}.*"):
            old.unlink()
    note("cleaned", "latest")


def write_kinds():
    """One table with many types, a file for each row, and one with the same rows that is partitioned by them."""
    noon = datetime.datetime(2024, 6, 1, 12)
    times = [noon + datetime.timedelta(microseconds=n) for n in (0, 1, 1999)]
    kinds = {
        "big": [-(2**53) - 1, 2**53, 2**53 + 1],
        "small": pa.array([-128, 0, 127], pa.int8()),
        "ratio": pa.array([0.1, 0.2, 0.3], pa.float32()),
        "price": pa.array(map(decimal.Decimal, ["0.07", "1.10", "1234567890123456789.01"]), pa.decimal128(22, 2)),
        "flag": [True, False, True],
        "place": ["a b/c=d%20", "Zürich", "1+1:2"],
        "note": ["x" * 70 + end for end in "abc"],
        "at": pa.array(times, pa.timestamp("us", "UTC")),
        "local": pa.array(times, pa.timestamp("us")),
    }
    rows = pa.table(
        {"id": range(4)} | {name: pa.table({name: values})[0].take([0, 1, 2, None]) for name, values in kinds.items()}
    )
    rows = rows.append_column("a", pa.array([0.5, 1.5, 2.5, 3.5]))
    for n in range(len(rows)):
        write_deltalake(FOLDER / "kinds", rows.slice(n, 1), mode="append")
    note("kinds", "latest")
    write_deltalake(FOLDER / "keys", rows, partition_by=list(kinds))
    note("keys", "latest")


write_history()
write_kinds()
(FOLDER / "steps.json").write_text(json.dumps(STEPS))
