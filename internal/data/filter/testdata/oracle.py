"""Usage: oracle.py FOLDER COUNT

Makes a table of edge values and COUNT predicates over it, and has DuckDB evaluate them. It writes to FOLDER:

- table.arrow: the table, with the fields of its struct as columns
- cases.json: each predicate, and a letter for its result in each row: T, F or N
- pyarrow/, pyarrow-int96/ and duckdb/: the table as Parquet, with BLOCK rows in each row group

It avoids what the manual lists as differences, such as a large integer against a number with an exponent.
"""

import datetime
import json
import math
import random
import re
import sys
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

BLOCK, BLOCKS = 5, 40
rng = random.Random(1)


@dataclass
class Column:
    name: str
    type: pa.DataType
    values: list[Any]  # in ascending order
    # The items of one list come from one style, since DuckDB gives them all one type.
    styles: list[list[str]]
    peers: str  # Columns with the same peers are compared with each other.


def quote(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def integers(name: str, kind: pa.DataType) -> Column:
    bits = kind.bit_width
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if pa.types.is_signed_integer(kind) else (0, 2**bits - 1)
    edges = {low, low + 1, -3, -1, 0, 1, 2, 3, 100, 2**24 + 1, 2**31, 2**53, 2**53 + 1, 2**63, high - 1, high}
    values = sorted(v for v in edges if low <= v <= high)
    plain = [str(v) for v in [*values, low - 1, high + 1]] + ["2.5", "-0.5", "3.0", f"{high}.5", f"{low}.5"]
    styles = [plain, plain, [quote(v) for v in values], ["1e30", "-1e30", "25e-1", "1E2", "-3e0"]]
    return Column(name, kind, values, styles, "number")


def floats(name: str, kind: pa.DataType, extra: list[str]) -> Column:
    texts = ["-1000", "-2.5", "-0.0", "0", "0.5", "1", "2", "3", "100", *extra]
    values = [-math.inf, *sorted(float(text) for text in texts), math.inf, math.nan]
    exponents = [f"{text}e0" for text in texts] + ["1e30", "-1e300", "1e-300"]
    styles = [texts, texts, exponents, [quote(text) for text in [*texts, "NaN", "inf", "-Infinity"]]]
    return Column(name, kind, values, styles, "half" if kind == pa.float16() else "number")


def decimals(name: str, kind: pa.DataType, largest: str) -> Column:
    texts = ["-" + largest, "-2.5", "-0.01", "0", "0.1", "1", "2.5", "3", "100", largest]
    styles = [[*texts, "0.105", "-0.005", "2.499"], [quote(text) for text in texts], ["1e40", "-1e40", "25e-1"]]
    return Column(name, kind, [Decimal(text) for text in texts], styles, "number")


def strings(name: str, kind: pa.DataType) -> Column:
    values = ["", " ", "%", "1", "10", "9", "A", "Z", "_", "a", "a!", "a%b", "a\\b", "a_b", "aab", "ab", "abab", "abc"]
    values += ["it's", "line\nbreak", "z" * 80 + "a", "z" * 80 + "b", "é", "éa", "日本語", "\uffff", "😀"]
    return Column(name, kind, values, [[quote(v) for v in [*values, "aa", "b", "z" * 80]]], "text")


DAYS = ["1900-01-01", "1969-12-31", "1970-01-01", "2024-01-01", "2024-02-29", "2024-03-01", "2200-12-31"]
ZONED = ["TIMESTAMP '2024-02-29 23:00:00-01'", "TIMESTAMP '2024-01-01T05:30:00+05:30'", "TIMESTAMP '1970-1-1 0:00:00Z'"]


def dates(name: str, kind: pa.DataType) -> Column:
    typed = [f"DATE '{day}'" for day in DAYS]
    styles = [typed, [quote(day) for day in DAYS], [*typed, *ZONED, "TIMESTAMP '2024-02-29 00:00:00.000001'"]]
    return Column(name, kind, [datetime.date.fromisoformat(day) for day in DAYS], styles, "instant")


def clocks(unit: str) -> list[str]:
    digits = {"s": 0, "ms": 3, "us": 6, "ns": 9}[unit]
    if not digits:
        return ["00:00:00", "09:30:00", "23:59:59"]
    return ["00:00:00", "00:00:00." + "1".rjust(digits, "0"), "09:30:00", "23:59:59." + "9" * digits]


def timestamps(name: str, kind: pa.TimestampType) -> Column:
    texts = [f"{day} {clock}" for day in DAYS for clock in clocks(kind.unit)]
    values = pa.array(texts).cast(pa.timestamp(kind.unit)).cast(pa.int64()).to_pylist()
    typed = [f"TIMESTAMP '{day} {clock}'" for day in DAYS for clock in clocks("us")]
    styles = [[quote(text) for text in texts + DAYS], typed + ZONED, [f"DATE '{day}'" for day in DAYS]]
    # DuckDB cannot compare nanoseconds with a column that has a zone.
    return Column(name, kind, values, styles, "zoned" if kind.tz else "instant")


def times(name: str, kind: pa.DataType) -> Column:
    values = [datetime.time.fromisoformat(text) for text in clocks(kind.unit)]
    texts = [quote(text) for text in [*clocks("us"), "12:00"]]
    return Column(name, kind, values, [texts, ["TIME " + text for text in texts]], "clock")


def durations(name: str, unit: str) -> Column:
    values = [datetime.timedelta(hours=hours) for hours in (-2, 0, 1.5, 36)]
    texts = ["'-02:00:00'", "'00:00:00'", "'00:00:00.5'", "'01:30:00'", "'36:00:00'"]
    return Column(name, pa.duration(unit), values, [texts], "duration")


def bools(name: str) -> Column:
    return Column(name, pa.bool_(), [False, True], [["TRUE", "false"], ["'true'", "'f'"], ["0", "1", "2"]], "bool")


COLUMNS = [
    *(integers(f"i{bits}", pa.type_for_alias(f"int{bits}")) for bits in (8, 16, 32, 64)),
    *(integers(f"u{bits}", pa.type_for_alias(f"uint{bits}")) for bits in (8, 16, 32, 64)),
    floats("f16", pa.float16(), ["0.25", "2048"]),
    floats("f32", pa.float32(), ["0.1", "-0.01", "16777217"]),
    floats("f64", pa.float64(), ["0.1", "-0.01", "16777217", "9007199254740993"]),
    decimals("d32", pa.decimal32(9, 2), "12345.67"),
    decimals("d64", pa.decimal64(18, 3), "999999999999999.999"),
    decimals("d128", pa.decimal128(30, 4), "12345678901234567890123456.7891"),
    decimals("price", pa.decimal128(12, 2), "9999999999.99"),
    decimals("d256", pa.decimal256(25, 2), "18446744073709551616.01"),
    strings("s", pa.string()),
    strings("large", pa.large_string()),
    strings("sv", pa.string_view()),
    strings("dict", pa.dictionary(pa.int16(), pa.string())),
    dates("date", pa.date32()),
    dates("date64", pa.date64()),
    timestamps("ts_s", pa.timestamp("s")),
    timestamps("ts_ms", pa.timestamp("ms")),
    timestamps("timestamp", pa.timestamp("us")),
    timestamps("ts_ns", pa.timestamp("ns")),
    timestamps("zoned", pa.timestamp("us", "Asia/Tokyo")),
    times("time", pa.time32("s")),
    times("t_ms", pa.time32("ms")),
    times("t_us", pa.time64("us")),
    durations("wait_s", "s"),
    durations("wait_us", "us"),
    bools("ok"),
    bools("Flag"),
    Column("none", pa.null(), [None], [["1", "2"]], "none"),
    integers("u.age", pa.int32()),
    strings("u.name", pa.string()),
]


def cells(column: Column) -> pa.Array:
    """Each block has a few neighbouring values, so that its statistics tell something."""
    chosen = []
    for _ in range(BLOCKS):
        start = rng.randrange(len(column.values))
        near = column.values[start : start + rng.choice([1, 1, 2, 3, 30])]
        nulls = rng.choice([0, 0, 0, 0, 0.3, 0.3, 1])
        chosen += [None if rng.random() < nulls else rng.choice(near) for _ in range(BLOCK)]
    return pa.array(chosen, column.type)


def spell(column: Column) -> str:
    parts = column.name.split(".")
    return ".".join(rng.choice([part, part, part.upper(), f'"{part}"']) for part in parts)


def like(name: str) -> str:
    escapes = rng.random() < 0.3
    pieces = ["%", "%", "_", "a", "a", "b", "ab", "é", "本", "z", "\\", "1"]
    pieces += ["!%", "!_", "!!"] if escapes else ["!"]
    pattern = "".join(rng.choices(pieces, k=rng.randrange(5)))
    return f"{name} {rng.choice(['', 'NOT '])}LIKE '{pattern}'" + (" ESCAPE '!'" if escapes else "")


def atom() -> str:
    column = rng.choice(COLUMNS)
    name, style = spell(column), rng.choice(column.styles)
    operator = rng.choice(["=", "==", "<>", "!=", "<", "<=", ">", ">="])
    maybe_not = rng.choice(["", "", "NOT "])

    def literal() -> str:
        return "NULL" if rng.random() < 0.05 else rng.choice(style)

    if column.peers == "text" and rng.random() < 0.5:
        return like(name)
    if column.peers == "bool" and rng.random() < 0.4:
        return name
    return rng.choice(
        [
            f"{name} {operator} {literal()}",
            f"{name} {operator} {literal()}",
            f"{literal()} {operator} {name}",
            f"{name} {operator} {spell(rng.choice([c for c in COLUMNS if c.peers == column.peers]))}",
            f"{name} {maybe_not}in ({', '.join(literal() for _ in range(rng.choice([1, 2, 3, 12])))})",
            f"{name} {maybe_not}BETWEEN {literal()} AND {literal()}",
            f"{name} IS {maybe_not}NULL",
        ]
    )


def predicate(depth: int) -> str:
    if depth == 0:
        return atom()
    a, b = predicate(depth - 1), predicate(rng.randrange(depth))
    test = rng.choice(["", "NOT "]) + rng.choice(["NULL", "TRUE", "FALSE"])
    return rng.choice(
        [f"{a} AND {b}", f"{a} or {b}", f"NOT {a}", f"({a}) and {b}", f"NOT ({a} OR {b})", f"({a}) IS {test}"]
    )


def retyped(table: pa.Table, **types: pa.DataType) -> pa.Table:
    return table.cast(pa.schema((f.name, types.get(f.name, f.type)) for f in table.schema))


def main(folder: Path, count: int) -> None:
    flat = pa.table({column.name: cells(column) for column in COLUMNS})
    age, name = flat["u.age"].chunk(0), flat["u.name"].chunk(0)
    absent = pa.array([a is None and n is None for a, n in zip(age.to_pylist(), name.to_pylist(), strict=True)])
    struct = pa.StructArray.from_arrays([age, name], ["age", "name"], mask=absent)
    nested = flat.drop_columns(["u.age", "u.name"]).append_column("u", struct)
    with pa.ipc.new_file(folder / "table.arrow", flat.schema) as writer:
        writer.write_table(flat)

    for subfolder in ("pyarrow", "pyarrow-int96", "duckdb"):
        (folder / subfolder).mkdir()
    pq.write_table(nested, folder / "pyarrow/all.parquet", row_group_size=BLOCK, max_rows_per_page=2)
    older = {"use_deprecated_int96_timestamps": True, "store_decimal_as_integer": True, "store_schema": False}
    pq.write_table(nested, folder / "pyarrow-int96/all.parquet", row_group_size=BLOCK, **older)

    db = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    db.execute("SET TimeZone = 'UTC'")
    db.register("source", retyped(nested, f16=pa.float32(), d256=pa.decimal128(25, 2)))
    db.execute("CREATE TABLE t AS FROM source")
    for block in range(BLOCKS):  # DuckDB does not write row groups as small as these.
        rows = db.sql(f"SELECT * EXCLUDE (wait_s, wait_us) FROM t WHERE rowid // {BLOCK} = {block}")
        rows.write_parquet(str(folder / f"duckdb/{block}.parquet"))

    db.execute("PRAGMA disable_optimizer")
    letters = {True: "T", False: "F", None: "N"}
    cases = []
    for _ in range(count):
        text = predicate(rng.choice([0, 0, 0, 1, 1, 2, 3]))
        # DuckDB minds an offset only in a TIMESTAMPTZ.
        sql = re.sub(r"TIMESTAMP ('[^']*:\d\d[-+Z][^']*')", r"(TIMESTAMPTZ \1)::TIMESTAMP", text)
        results = db.execute(f"SELECT {sql} FROM t").fetchall()
        cases.append({"text": text, "results": "".join(letters[result] for (result,) in results)})
    (folder / "cases.json").write_text(json.dumps(cases))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
