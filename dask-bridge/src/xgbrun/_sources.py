"""Sets that the caller's own process holds, as streams of Arrow tables."""

import sys
from collections.abc import Collection, Iterator
from typing import Any, Protocol

import pyarrow as pa

from xgbrun._arrow import to_table


class Source(Protocol):
    columns: list[str]

    def tables(self, left_out: Collection[str]) -> Iterator[pa.Table]:
        """Yield the rows once, as at least one table, without some of the columns."""


def open_source(data: Any, name: str) -> Source:
    """Take a frame of any library. `name` is that of its set."""
    pandas = sys.modules.get("pandas")  # It is no dependency, and there is no frame of it unless it is imported.
    if pandas and isinstance(data, pandas.DataFrame):
        return _Pandas(data, name)
    kind = f"{type(data).__module__.partition('.')[0]}.{type(data).__name__}"
    refusal = f'the set "{name}" must be a path, or a frame of pandas, polars or pyarrow, not {kind}'
    if not hasattr(data, "__arrow_c_stream__"):
        engine = {"dask": "dask", "ray": "ray", "pyspark": "spark"}.get(kind.partition(".")[0])
        raise TypeError(f"{refusal}; use xgbrun.{engine}" if engine else refusal)
    try:
        return _Stream(pa.RecordBatchReader.from_stream(data))
    except pa.ArrowInvalid:  # A single column offers a stream too.
        raise TypeError(refusal) from None


class _Pandas:
    """pandas' own stream would have the index, and would fail on a column that the job does not need."""

    def __init__(self, frame: Any, name: str) -> None:
        self._frame = frame
        self._name = name
        self.columns = [str(column) for column in frame.columns]

    def tables(self, left_out: Collection[str]) -> Iterator[pa.Table]:
        yield to_table(self._frame.iloc[:, _kept(self.columns, left_out)] if left_out else self._frame, self._name)


class _Stream:
    def __init__(self, reader: pa.RecordBatchReader) -> None:
        self._reader = reader
        self.columns = list(reader.schema.names)

    def tables(self, left_out: Collection[str]) -> Iterator[pa.Table]:
        kept = _kept(self.columns, left_out)
        yield pa.Table.from_batches([], self._reader.schema).select(kept)  # A stream without batches has columns too.
        for batch in self._reader:
            yield pa.Table.from_batches([batch]).select(kept)


def _kept(columns: list[str], left_out: Collection[str]) -> list[int]:
    unwanted = set(left_out)
    return [position for position, name in enumerate(columns) if name not in unwanted]
