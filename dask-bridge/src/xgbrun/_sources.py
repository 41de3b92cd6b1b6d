"""Sets that the caller's own process holds, as streams of Arrow tables."""

import sys
from collections.abc import Collection, Iterator
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from xgbrun._arrays import SPARSE_COLUMN, as_matrix, check_sparse, feature_names, is_sparse, sparse_rows
from xgbrun._arrow import table_of, to_table

_VALUES_AT_ONCE = 1 << 22
"""An array is converted in slices of rows with about so many values, so that it is not in memory twice."""
_FEWEST_ROWS_AT_ONCE = 1024
"""Each column of a slice costs time as well, so even a wide array has so many rows in one."""

_HINTS = {
    "builtins.dict": "make a frame of it, or give it as `params` if it has parameters",
    "polars.LazyFrame": "call its collect()",
    "xgboost.DMatrix": "give what it was made from",
    "xgboost.QuantileDMatrix": "give what it was made from",
}


class Source(Protocol):
    @property
    def columns(self) -> list[str]: ...

    def tables(self, left_out: Collection[str]) -> Iterator[pa.Table]:
        """Yield the rows once, as at least one table, without some of the columns."""


def open_source(data: Any, name: str) -> Source:
    """Take a frame of any library, or an array. `name` is that of its set."""
    what = f'the set "{name}"'
    if is_pandas(data, "DataFrame"):
        return _Pandas(data, name)
    if isinstance(data, np.ndarray):
        return _Dense(as_matrix(data, what), name)
    if is_sparse(data):
        matrix = as_matrix(data, what)
        check_sparse(matrix, what)
        return _Sparse(matrix.tocsr(), name)
    return _Stream(open_stream(data, what))


def open_stream(data: Any, what: str) -> pa.RecordBatchReader:
    """Take what is neither a path, a pandas frame nor an array."""
    kind = f"{type(data).__module__.partition('.')[0]}.{type(data).__name__}"
    refusal = f"{what} must be a path, a frame of pandas, polars or pyarrow, or an array of NumPy or SciPy, not {kind}"
    if not hasattr(data, "__arrow_c_stream__"):
        engine = {"dask": "dask", "ray": "ray", "pyspark": "spark"}.get(kind.partition(".")[0])
        hint = f"use xgbrun.{engine}" if engine else _HINTS.get(kind)
        raise TypeError(f"{refusal}; {hint}" if hint else refusal)
    try:
        return pa.RecordBatchReader.from_stream(data)
    except pa.ArrowInvalid:  # A single column offers a stream too.
        raise TypeError(refusal) from None


def is_pandas(value: object, kind: str) -> bool:
    pandas = sys.modules.get("pandas")  # It is no dependency, and there is no frame of it unless it is imported.
    return bool(pandas and isinstance(value, getattr(pandas, kind)))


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


class _Dense:
    def __init__(self, matrix: Any, name: str) -> None:
        self._matrix = matrix
        self._name = name
        self.columns = feature_names(matrix.shape[1])

    def tables(self, left_out: Collection[str]) -> Iterator[pa.Table]:
        kept = _kept(self.columns, left_out)
        rows, width = self._matrix.shape
        step = max(_VALUES_AT_ONCE // max(width, 1), _FEWEST_ROWS_AT_ONCE)
        if self._matrix.dtype == object:  # pyarrow guesses the type of such a column, and must see all of it for that.
            step = max(rows, 1)
        for start in range(0, max(rows, 1), step):
            part = self._matrix[start : start + step]
            yield table_of(((self.columns[i], part[:, i]) for i in kept), self._name)


class _Sparse:
    def __init__(self, matrix: Any, name: str) -> None:
        self._matrix = matrix
        self._name = name
        self.columns = [SPARSE_COLUMN]

    def tables(self, left_out: Collection[str]) -> Iterator[pa.Table]:
        rows = self._matrix.shape[0]
        step = max(rows * _VALUES_AT_ONCE // max(self._matrix.nnz, 1), 1)
        for start in range(0, max(rows, 1), step):
            part = sparse_rows(self._matrix[start : start + step], self._name, start)
            yield table_of([(SPARSE_COLUMN, part)], self._name)


def _kept(columns: list[str], left_out: Collection[str]) -> list[int]:
    unwanted = set(left_out)
    return [position for position, name in enumerate(columns) if name not in unwanted]
