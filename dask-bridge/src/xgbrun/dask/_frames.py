"""Brings Dask collections into one form: a DataFrame that holds features and roles alike."""

from collections.abc import Mapping
from typing import Any

import dask.array as da
import dask.dataframe as dd
import pandas as pd

from xgbrun._errors import InputError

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
    if data.ndim not in (1, 2) or not type(data._meta).__module__.startswith("numpy"):
        raise InputError(f"{what} must be a dense array of one or two dimensions")
    matrix = data[:, None] if data.ndim == 1 else data.rechunk({1: -1})
    return dd.from_dask_array(matrix, columns=[f"f{i}" for i in range(matrix.shape[1])])


def join(data: Any, roles: Mapping[str, Any], what: str) -> tuple[Any, dict[str, list[str]]]:
    """Put collections beside the features, row by row. Return the frame, and the columns that each role got."""
    frame = as_frame(data, what)
    others = []
    columns: dict[str, list[str]] = {}
    for role, values in roles.items():
        sizes = _rows_like(data, values) if isinstance(values, da.Array) else None
        if sizes:
            values = values.rechunk({0: sizes})
        other = as_frame(values, role)
        if other.npartitions != frame.npartitions:
            raise InputError(
                f"{what} has {frame.npartitions} partitions, but its {role} has {other.npartitions}; {_ALIKE}"
            )
        width = len(other.columns)
        if width == 1:
            wanted = [role]
        elif isinstance(values, dd.DataFrame):
            wanted = list(other.columns)
        else:
            wanted = [f"{role}{i}" for i in range(width)]
        others.append(other)
        columns[role] = free_names(wanted, {*frame.columns, *(name for names in columns.values() for name in names)})
    if others:
        # One expression, so that what the collections share is computed once and their rows stay in step.
        meta = _beside(frame._meta, *(other._meta for other in others), columns=columns)
        frame = dd.map_partitions(
            _beside, frame, *others, columns=columns, meta=meta, align_dataframes=False, enforce_metadata=False
        )
    return frame, columns


def free_names(wanted: list[str], taken: set[str]) -> list[str]:
    """Lengthen names until none of them is taken."""
    while not taken.isdisjoint(wanted):
        wanted = [f"{name}_" for name in wanted]
    return wanted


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
