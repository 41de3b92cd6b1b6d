"""Choosing one day of a year with --where, beside naming that day's files."""

import datetime
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from workloads import DATA, numbers

DAYS = [datetime.date(2023, 1, 1) + datetime.timedelta(n) for n in range(365)]
CHOSEN = DAYS[180]
FILES_A_DAY, ROWS_A_FILE, COLUMNS = 4, 2500, 20
REPEATS = 11

# Each runs in the environment of its library, and makes a table of the files in the folder that it is given.
TO_DELTA = """
import sys, deltalake, pyarrow.dataset
rows = pyarrow.dataset.dataset(sys.argv[1] + "/flat").scanner(use_threads=False).to_reader()
deltalake.write_deltalake(sys.argv[1] + "/delta", rows, partition_by=["day"])
"""
TO_ICEBERG = """
import glob, sys, pyarrow.parquet, pyiceberg.catalog.sql
folder = sys.argv[1]
files = sorted(glob.glob(folder + "/flat/*"))
catalog = pyiceberg.catalog.sql.SqlCatalog("bench", uri=f"sqlite:///{folder}/catalog.db", warehouse=folder)
catalog.create_namespace("bench")
catalog.create_table("bench.year", pyarrow.parquet.read_schema(files[0]), location=folder + "/iceberg").add_files(files)
"""


def make_year() -> Path:
    """Write the same rows in four forms, unless they are there."""
    folder = DATA / "year"
    if (folder / "ready").exists():
        return folder
    (folder / "flat").mkdir(parents=True)
    for day in DAYS:
        (folder / f"hive/day={day}").mkdir(parents=True)
        for part in range(FILES_A_DAY):
            features, odds = numbers(np.random.default_rng([day.toordinal(), part]), ROWS_A_FILE, COLUMNS)
            rows = pa.table(features | {"label": (odds > 0).astype(np.float32)})
            pq.write_table(rows, folder / f"hive/day={day}/part-{part}.parquet")
            with_day = rows.append_column("day", pa.array([day] * ROWS_A_FILE))
            pq.write_table(with_day, folder / f"flat/{day}-{part}.parquet")
    for environment, script in (("delta", TO_DELTA), ("iceberg", TO_ICEBERG)):
        subprocess.run([DATA.parent / environment / "bin" / "python", "-c", script, folder], check=True)
    (folder / "ready").touch()
    return folder


def time_training(out: Path, *flags: object) -> float:
    command = ["xgbrun", "train", "--label", "label", "--drop", "day", "--model", out / "model.ubj", "--quiet", *flags]
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True)
    return time.perf_counter() - start


def pruning(out: Path) -> Iterator[list[object]]:
    yield ["The year is in", "Rounds", "The day's files", "`--where`", "Ratio"]
    year = make_year()
    forms = {"Hive folders": "hive", "One folder": "flat", "A Delta table": "delta", "An Iceberg table": "iceberg"}
    for name, folder in forms.items():
        for rounds in (1, 100):
            job = ["--rounds", rounds, "--workers", 2]
            alone, chosen = [], []
            for _ in range(REPEATS):
                alone.append(time_training(out, *job, "--data", year / f"flat/{CHOSEN}-*"))
                chosen.append(time_training(out, *job, "--data", year / folder, "--where", f"day = '{CHOSEN}'"))
            ratio = statistics.median(a / b for a, b in zip(chosen, alone, strict=True))
            times = [f"{statistics.median(runs):.2f} s" for runs in (alone, chosen)]
            yield [name, rounds, *times, f"{ratio:.2f}"]
