"""Parquet as pandas, polars, Spark and others write it gives the model of the same values as plain numbers."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import write_ipc

ROWS = 300
RNG = np.random.default_rng(0)
X, Z = RNG.standard_normal((2, ROWS))
SECONDS = RNG.integers(-90_000, 90_000, ROWS)
GAPS = RNG.random(ROWS) < 0.1


def model(bench, name, table, **options):
    return bench.train(data=bench.write(name, table, **options), rounds=3).learned


def test_durations_are_seconds_in_every_unit(bench):
    per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
    noisy = {unit: RNG.permutation(SECONDS) for unit in per_second}
    y = sum(noisy.values()) / 1e5
    want = model(bench, "plain", pa.table({**{u: pa.array(s * 1.0, mask=GAPS) for u, s in noisy.items()}, "y": y}))
    table = pa.table(
        {**{u: pa.array(s * per_second[u], pa.duration(u), mask=GAPS) for u, s in noisy.items()}, "y": y},
    )
    assert model(bench, "pyarrow", table) == want
    pl.from_arrow(table).write_parquet(bench.dir / "polars.parquet")
    assert bench.train(data=bench.dir / "polars.parquet", rounds=3).learned == want


@pytest.mark.parametrize("store_schema", [False, True])
def test_int96_times_of_any_year_are_trained_on_and_kept(bench, store_schema):
    times = [datetime.datetime(*day, tzinfo=datetime.UTC) for day in [(1, 1, 1), (2020, 2, 3), (9999, 12, 31)]]
    ends = pa.array([*times, None] * (ROWS // 4), pa.timestamp("us", "UTC"))
    table = pa.table({"end": ends, "y": np.arange(ROWS) % 4 * 1.0})
    data = bench.write("int96", table, use_deprecated_int96_timestamps=True, store_schema=store_schema)
    run = bench.train(data=data, rounds=3)
    assert run.learned == model(bench, "int64", table)
    assert bench.predict(model=run.model, data=data, keep="end")["end"].to_pylist() == ends.to_pylist()


def test_int96_times_may_leave_the_range_of_nanoseconds_in_a_later_row_group(bench):
    ends = [datetime.datetime(2020, 1, 1 + i % 28) for i in range(ROWS - 20)] + [datetime.datetime(9999, 12, 31)] * 20
    table = pa.table({"end": pa.array(ends, pa.timestamp("us")), "y": [end.day * 1.0 for end in ends]})
    int96 = {"use_deprecated_int96_timestamps": True, "store_schema": False, "row_group_size": 100}
    assert model(bench, "int96", table, **int96) == model(bench, "int64", table)


INDEXES = {
    "named": pd.Index(RNG.permutation(ROWS), name="customer"),
    "unnamed": pd.Index(RNG.permutation(ROWS)),
    "a range named as a column": pd.RangeIndex(ROWS, name="x"),
    "two levels": pd.MultiIndex.from_arrays([np.arange(ROWS) // 7, np.arange(ROWS) % 7], names=["shop", None]),
    "from Dask": pd.Index(RNG.permutation(ROWS), name="__null_dask_index__"),
}


@pytest.mark.parametrize("index", INDEXES)
def test_an_index_is_no_feature_without_an_arrow_schema(bench, index):
    """fastparquet writes such files."""
    table = pa.Table.from_pandas(pd.DataFrame({"x": X, "z": Z, "y": X + Z}, index=INDEXES[index]))
    with pq.ParquetWriter(bench.dir / "t.parquet", table.schema, store_schema=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"pandas": table.schema.metadata[b"pandas"]})
    assert bench.train(data=bench.dir / "t.parquet", rounds=1).booster.feature_names == ["x", "z"]


@pytest.mark.parametrize("write", [pl.DataFrame.write_parquet, pl.DataFrame.write_ipc])
def test_128_bit_integers_matter_only_when_they_are_used(bench, write):
    data = bench.dir / "t.data"
    write(pl.DataFrame({"hash": pl.Series(SECONDS, dtype=pl.Int128), "x": X, "y": Z}), data)
    assert bench.refuse(data=data).startswith(f'{data}: column "hash" holds 128-bit integers')
    run = bench.train(data=data, drop="hash", rounds=3)
    assert run.learned == model(bench, "plain", pa.table({"x": X, "y": Z}))


def test_a_small_file_with_a_huge_cell_is_refused_unless_the_column_is_dropped(bench):
    table = pa.table({"note": ["x" * (65 << 20)] + ["short"] * (ROWS - 1), "x": X, "y": Z})
    pq.write_table(table, bench.dir / "t.parquet", compression="zstd", write_statistics=False)
    write_ipc(bench.dir / "t.arrow", table, compression="zstd")
    for data in (bench.dir / "t.parquet", bench.dir / "t.arrow"):
        message = bench.refuse(data=data)
        assert message.startswith(f'{data}: column "note"') and "the limit is 64 MiB" in message
        assert bench.train(data=data, drop="note", rounds=1).summary["rows"] == ROWS


def test_a_page_may_be_larger_than_arrow_allows_by_default(bench):
    """fastparquet writes each column of a row group as one page."""
    rows = 9_000
    lists = pa.FixedSizeListArray.from_arrays(np.ones(rows * 1000), 1000)
    options = {"compression": "none", "use_dictionary": False, "data_page_size": 1 << 30}
    data = bench.write("one-page", pa.table({"v": lists, "y": np.ones(rows)}), **options)
    assert bench.train(data=data, rounds=1).summary["rows"] == rows
