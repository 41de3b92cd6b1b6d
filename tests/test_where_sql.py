"""The filter's language on real files. Package internal/data/filter checks it against DuckDB."""

import datetime
from decimal import Decimal

import numpy as np
import polars
import pyarrow as pa
import pytest
from harness import binary, put

ROWS = 600
TABLE = put(binary(ROWS), row=np.arange(ROWS))


@pytest.fixture(scope="module")
def model(shared_bench):
    return shared_bench.train(data=shared_bench.write("data", binary(ROWS)), workers=1, rounds=1).model


def selected(bench, model, data, where):
    return bench.predict(model=model, data=data, where=where, keep="row", workers=1)["row"].to_pylist()


def test_integers_decimals_fields_and_int96_times_are_compared_exactly(bench, model):
    # Nanoseconds cannot hold the later times, so the batches of the file differ in their unit.
    times = [datetime.datetime(2024 if row < 300 else 9000, 1, 1, microsecond=row) for row in range(ROWS)]
    table = put(
        TABLE,
        id=2**53 + np.arange(ROWS),
        price=pa.array([Decimal(10**20) + Decimal(row) / 100 for row in range(ROWS)], pa.decimal128(30, 2)),
        user=pa.array([{"age": row} if row != 130 else None for row in range(ROWS)]),
        timestamp=pa.array(times, pa.timestamp("us")),
    )
    data = bench.write("data", table, row_group_size=100, use_deprecated_int96_timestamps=True, store_schema=False)
    where = (
        "id = 9007199254740993 OR price = 100000000000000000000.07 OR user.age IS NULL"
        " OR timestamp IN ('2024-01-01 00:00:00.000250', TIMESTAMP '9000-01-01 02:00:00.000599+02')"
    )
    assert selected(bench, model, data, where) == [1, 7, 130, 250, 599]


def test_wrong_statistics_from_polars_lose_no_rows(bench, model):
    x = np.arange(ROWS, dtype=float)
    x[0] = np.nan  # Polars leaves the page with this out of the least and greatest value.
    data = bench.dir / "data.parquet"
    polars.from_arrow(put(TABLE, x=x)).write_parquet(data, data_page_size=400)
    assert selected(bench, model, data, "x < 3") == [1, 2]


def test_a_mistake_is_shown_at_its_place(bench):
    data = bench.write("data", TABLE)
    error = str(bench.refuse(data=data, workers=1, where="a > 0 AND day > 2024-01-01"))
    assert "at character 17" in error and "write '2024-01-01'" in error
    error = str(bench.refuse(data=data, workers=1, where="a > 0 AND citty = 'x'"))
    assert "at character 11" in error and "did you mean" in error
