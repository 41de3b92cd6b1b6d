"""Every type and file format gives the model that plain floats and text give."""

from decimal import Decimal

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import SOAK, binary, put, split, write_ipc

ROWS = 600
VALUES = [None if i % 7 == 0 else i * 37 % 100 for i in range(ROWS)]
LABELS = [5.0 if v is None else float(v % 10) for v in VALUES]
DAY = 86_400


def scaled(factor):
    return [None if v is None else v * factor for v in VALUES]


def decimals(kind):
    return pa.array(scaled(Decimal("-0.01")), kind), scaled(-0.01)


COLUMNS = {
    **{f"{u}int{bits}": (pa.array(VALUES, f"{u}int{bits}"), VALUES) for u in ("", "u") for bits in (8, 16, 32, 64)},
    "float16": (pa.array(VALUES, pa.float32()).cast(pa.float16()), VALUES),
    "subnormal float16": (pa.array(scaled(2.0**-24), pa.float32()).cast(pa.float16()), scaled(2.0**-24)),
    "nan": (pa.array([np.nan if v is None else v for v in VALUES], pa.float32()), VALUES),
    "bool": (pa.array(VALUES).cast(pa.bool_()), [None if v is None else min(v, 1) for v in VALUES]),
    "decimal32": decimals(pa.decimal32(5, 2)),
    "decimal64": decimals(pa.decimal64(12, 2)),
    "decimal128": decimals(pa.decimal128(30, 2)),
    "decimal256": decimals(pa.decimal256(50, 2)),
    "date32": (pa.array(VALUES, pa.date32()), scaled(DAY)),
    "date64": (pa.array(scaled(DAY * 1000), pa.date64()), scaled(DAY)),
    "seconds": (pa.array(scaled(-3), pa.timestamp("s")), scaled(-3)),
    "nanoseconds": (pa.array(scaled(1_500_000_000), pa.timestamp("ns", "Asia/Tokyo")), scaled(1.5)),
    "time": (pa.array(scaled(1000), pa.time32("ms")), VALUES),
    "dictionary of floats": (pa.array(scaled(0.5)).dictionary_encode(), scaled(0.5)),
    "null": (pa.nulls(ROWS), [None] * ROWS),
}


@pytest.mark.soak
def test_numeric_types(bench):
    # One feature a tree, so that every column shapes the model.
    options = {"p": {"colsample_bytree": 0.01}, "rounds": 200}
    typed = pa.table({**{name: pair[0] for name, pair in COLUMNS.items()}, "y": LABELS})
    plain = pa.table({**{name: pa.array(pair[1], pa.float64()) for name, pair in COLUMNS.items()}, "y": LABELS})
    expected = bench.train(data=bench.write("plain", plain), **options)
    assert set(expected.booster.get_score()) == set(COLUMNS) - {"null"}
    write_ipc(bench.dir / "ipc", typed)
    for data in (bench.write("parquet", typed), bench.dir / "ipc"):
        assert bench.train(data=data, workers=3 if SOAK else 1, **options).learned == expected.learned


def test_zero_is_not_missing(bench):
    x = [0.0, None, np.nan, 1.0] * 50
    data = bench.write("data", pa.table({"x": x, "y": [10.0, 20.0, 20.0, 30.0] * 50}))
    run = bench.train(data=data, rounds=40)
    np.testing.assert_allclose(bench.scores(run, data)[:4], [10, 20, 20, 30], atol=0.01)


def with_bystanders(table):
    """Columns of every buffer layout before the wanted ones, which a reader must step over."""
    n = len(table)
    others = {
        "list": pa.array([[1, 2]] * n),
        "struct": pa.array([{"s": "x", "t": [None, 1.5]}] * n),
        "map": pa.array([[("k", 1)]] * n, pa.map_(pa.string(), pa.int8())),
        "fixed": pa.array([[1, 2]] * n, pa.list_(pa.int8(), 2)),
        "view": pa.array(["a string of more than twelve bytes"] * n, pa.string_view()),
        "nothing": pa.nulls(n),
        "words": pa.array(["u", "v"] * (n // 2)).dictionary_encode(),
        "bytes": pa.array([b"\xff"] * n),
        "duration": pa.array(range(n), pa.duration("s")),
    }
    return pa.table({**others, **dict(zip(table.column_names, table.columns, strict=True))}), list(others)


def encoded(table):
    return put(table, city=table["city"].combine_chunks().dictionary_encode())


def replaced_dictionaries(path, table):
    parts = [encoded(table.slice(start, 500)) for start in range(0, len(table), 500)]
    with pa.ipc.new_stream(path, parts[0].schema) as writer:
        for part in parts:
            writer.write_table(part)


def categorical(table):
    return pl.from_arrow(table.drop_columns(["map"])).with_columns(pl.col("city").cast(pl.Categorical), map=1)


WRITERS = {
    "file": lambda path, t: write_ipc(path, t, rows=333),
    "feather lz4": lambda path, t: write_ipc(path, encoded(t), rows=700, compression="lz4"),
    "stream zstd": lambda path, t: write_ipc(path, t, pa.ipc.new_stream, rows=100, compression="zstd"),
    "stream with new dictionaries": replaced_dictionaries,
    "string views": lambda path, t: write_ipc(path, put(t, city=t["city"].cast(pa.string_view())), rows=900),
    "polars ipc": lambda path, t: categorical(t).write_ipc(path, compression="zstd"),
    "polars ipc stream": lambda path, t: categorical(t).write_ipc_stream(path),
    "polars parquet": lambda path, t: categorical(t).write_parquet(path, row_group_size=300),
    "parquet v2 pages": lambda path, t: pq.write_table(
        encoded(t), path, data_page_version="2.0", data_page_size=500, compression="lz4", write_page_checksum=True
    ),
    "parquet split bytes": lambda path, t: pq.write_table(
        t, path, use_dictionary=False, use_byte_stream_split=["a", "b"], compression="brotli"
    ),
    "parquet past its dictionary": lambda path, t: pq.write_table(
        encoded(t), path, dictionary_pagesize_limit=20, write_batch_size=50, compression="gzip"
    ),
}


@pytest.mark.soak
@pytest.mark.parametrize(
    "writers",
    [list(WRITERS)] + [[name] for name in WRITERS if SOAK],
    ids=lambda names: names[0] if len(names) == 1 else "all",
)
def test_formats(bench, writers):
    """Each writer writes one file of the table. Workers start in the middle of a file that is alone."""
    rows = 2000 * len(writers)
    plain = binary(rows)
    table, others = with_bystanders(plain)
    folder = bench.dir / "data"
    folder.mkdir()
    for i, part in enumerate(split(table, range(2000, rows, 2000))):
        WRITERS[writers[i]](folder / f"part-{i}", part)
    run = bench.train(data=folder, drop=others, workers=3)
    assert run.model.read_bytes() == bench.train(data=bench.write("plain", plain)).model.read_bytes()


def test_pandas_index_is_not_a_feature(bench):
    binary(300).to_pandas().set_index(np.arange(300) ** 2).to_parquet(bench.dir / "data")
    bench.train(data=bench.dir / "data").same_as(bench.train(data=bench.write("plain", binary(300))))


def test_integer_categories_however_they_are_stored(bench):
    table = binary(1000)
    declared = bench.train(data=bench.write("ints", table), categorical="n")
    assert declared.booster.feature_types == ["float", "float", "c", "c"]
    floats = bench.write("floats", put(table, n=table["n"].cast(pa.float32())))
    assert bench.train(data=floats, categorical="n").model.read_bytes() == declared.model.read_bytes()
    write_ipc(bench.dir / "feather", put(table, n=table["n"].combine_chunks().dictionary_encode()))
    assert bench.train(data=bench.dir / "feather").model.read_bytes() == declared.model.read_bytes()
