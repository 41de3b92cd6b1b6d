"""Brings Dask collections into one form: a DataFrame that holds features and roles alike."""

import itertools
from collections.abc import Mapping
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import delayed

from xgbrun._arrays import SPARSE_COLUMN, SparseRows, check_sparse, feature_names, is_sparse, sparse_rows
from xgbrun._errors import InputError
from xgbrun._roles import name_columns

type Collection = dd.DataFrame | dd.Series | da.Array

_ALIKE = "collections that belong together must be partitioned alike"


def is_collection(value: object) -> bool:
    return isinstance(value, dd.DataFrame | dd.Series | da.Array)


def as_frame(data: Any, what: str) -> Any:
    """Give a collection text column names. Those of an array are f0, f1 and so on, as in XGBoost."""
    if isinstance(data, dd.Series):
        data = data.to_frame("f0" if data.name is None else data.name)
    if isinstance(data, dd.DataFrame):
        if all(isinstance(name, str) for name in data.columns):
            return data
        return data.rename(columns={name: str(name) for name in data.columns})
    if not isinstance(data, da.Array):
        raise TypeError(
            f"{what} must be a Dask DataFrame, Series or array, not {type(data).__module__}.{type(data).__name__}"
        )
    if data.ndim == 2 and is_sparse(data._meta):
        return _sparse_frame(data.rechunk({1: -1}), what)
    if data.ndim not in (1, 2) or not type(data._meta).__module__.startswith("numpy"):
        raise InputError(f"{what} must have NumPy chunks of one or two dimensions, or SciPy sparse chunks of two")
    matrix = data[:, None] if data.ndim == 1 else data.rechunk({1: -1})
    return dd.from_dask_array(matrix, columns=feature_names(matrix.shape[1]))


def _sparse_frame(matrix: Any, what: str) -> Any:
    """Return a frame whose one column has the sparse rows. Its index is that of a dense array's frame."""
    check_sparse(matrix, what)
    width = matrix.shape[1]
    chunks = matrix.to_delayed(optimize_graph=False)[:, 0]  # As they are, they share their tasks with the roles.
    starts, divisions = [0] * len(chunks), None
    if matrix.shape[0] > 0:  # Dask gives NaN for an unknown length.
        starts = [0, *itertools.accumulate(matrix.chunks[0][:-1])]
        divisions = (*starts, max(matrix.shape[0] - 1, starts[-1]))
    parts = [
        delayed(_sparse_partition, pure=True)(chunk, width, start, f"{what}, partition {number}")
        for number, (chunk, start) in enumerate(zip(chunks, starts, strict=True))
    ]
    meta = pd.DataFrame({SPARSE_COLUMN: pd.Series([], dtype=pd.ArrowDtype(SparseRows(width)))})
    # With verify_meta=False, Dask makes each partition an alias of itself, on which its fusion of arrays fails.
    return dd.from_delayed(parts, meta, divisions)


def _sparse_partition(chunk: Any, width: int, start: int, name: str) -> Any:
    if not is_sparse(chunk) or chunk.shape[1] != width:
        raise InputError(f"{name} must be a sparse matrix of {width} columns, as its Dask array says")
    rows = pd.arrays.ArrowExtensionArray(sparse_rows(chunk, name))
    return pd.DataFrame({SPARSE_COLUMN: rows}, pd.RangeIndex(start, start + len(rows)))


def _made_dense(values: Any) -> Any:
    """A role has a value in every cell, so there an absent one is 0."""
    if isinstance(values, da.Array) and is_sparse(values._meta):
        return da.map_blocks(lambda chunk: chunk.toarray(), values, meta=np.empty((0, 0), values.dtype))
    return values


def join(data: Any, roles: Mapping[str, Any], what: str) -> tuple[Any, dict[str, list[str]]]:
    """Put collections beside the features, row by row. Return the frame, and the columns that each role got."""
    frame = as_frame(data, what)
    others = []
    columns: dict[str, list[str]] = {}
    for role, values in roles.items():
        sizes = _rows_like(data, values) if isinstance(values, da.Array) else None
        if sizes:
            values = values.rechunk({0: sizes})
        other = as_frame(_made_dense(values), role)
        if other.npartitions != frame.npartitions:
            raise InputError(
                f"{what} has {frame.npartitions} partitions, but its {role} has {other.npartitions}; {_ALIKE}"
            )
        others.append(other)
        own_names = list(other.columns) if isinstance(values, dd.DataFrame) else None
        taken = [*frame.columns, *(name for names in columns.values() for name in names)]
        columns[role] = name_columns(role, len(other.columns), own_names, taken)
    if others:
        # One expression, so that what the collections share is computed once and their rows stay in step.
        meta = _beside(frame._meta, *(other._meta for other in others), columns=columns)
        frame = dd.map_partitions(
            _beside, frame, *others, columns=columns, meta=meta, align_dataframes=False, enforce_metadata=False
        )
    return frame, columns


def _rows_like(data: Any, values: Any) -> tuple[int, ...] | None:
    """Return the sizes of the row chunks of `data`, if it is an array with as many rows as `values`."""
    if not isinstance(data, da.Array) or data.shape[:1] != values.shape[:1]:
        return None
    length_is_known = data.shape[0] >= 0  # Dask gives NaN for an unknown one.
    return data.chunks[0] if length_is_known else None


def _beside(frame: Any, *others: Any, columns: Mapping[str, list[str]]) -> Any:
    """Join pandas frames by the position of their rows, whatever their indexes."""
    parts = [frame.reset_index(drop=True)]
    for other, (role, names) in zip(others, columns.items(), strict=True):
        if len(other) != len(frame):
            raise InputError(f"a partition has {len(frame)} rows, but its {role} has {len(other)}; {_ALIKE}")
        parts.append(other.reset_index(drop=True).set_axis(names, axis="columns"))
    return pd.concat(parts, axis="columns").set_axis(frame.index)
