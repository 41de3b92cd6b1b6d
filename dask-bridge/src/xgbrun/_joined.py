"""Local sets whose roles are given as arrays or series, as in train(X, y, weight=w)."""

from collections.abc import Collection, Iterator, KeysView, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from xgbrun._arrays import as_matrix, is_array, is_sparse
from xgbrun._arrow import table_of, to_table
from xgbrun._errors import InputError
from xgbrun._roles import Columns, name_columns, renamed_as, split_valid
from xgbrun._sources import Source, is_pandas, open_source


def is_values(given: object) -> bool:
    """Tell whether a role is given as its values, and not by the names of its columns. A list of text is names."""
    if isinstance(given, list | tuple):
        return not all(isinstance(each, str) for each in given)
    if is_pandas(given, "Index"):  # Such as a part of frame.columns.
        return is_values(list(given))  # type: ignore[call-overload]
    return given is not None and not isinstance(given, str | KeysView)


def open_sets(data: Any, roles: Mapping[str, Any], valid: Mapping[str, Any]) -> list["Joined"]:
    """Return the training set, and then the validation sets with the same columns for their roles."""
    sets = [join(open_source(data, "data"), roles, "data")]
    for name, given in valid.items():
        features, own_roles = split_valid(given, name, sets[0].roles)
        joined = join(open_source(features, name), own_roles, name)
        _check_width(features, data, name)
        joined.rename(renamed_as(joined.roles, sets[0].roles))
        sets.append(joined)
    return sets


def _check_width(valid: Any, train: Any, name: str) -> None:
    """Refuse an array with more columns than that of training. They have no names, so a surplus one may shift all."""
    if is_array(valid) and is_array(train):
        width, wanted = (as_matrix(each, name).shape[1] for each in (valid, train))
        if width > wanted:
            raise InputError(f'the set "{name}" has {width} columns, but the training set has {wanted}')


def join(source: Source, roles: Mapping[str, Any], name: str) -> "Joined":
    """Put the values of some roles beside the features, by the position of their rows."""
    tables = {}
    taken = list(source.columns)
    for role, values in roles.items():
        tables[role] = role_table(values, role, taken, name)
        taken += tables[role].column_names
    return Joined(source, tables, name)


def role_table(values: Any, role: str, taken: Collection[str], name: str) -> pa.Table:
    """Return the columns of a role, under names that are not taken. `name` is that of the set."""
    table, own_names = _convert(values, role, name)
    return table.rename_columns(name_columns(role, table.num_columns, own_names, taken))


def check_length(values: pa.Table, rows: int, role: str, name: str) -> None:
    if len(values) != rows:
        hint = "; it takes the query of each row, as XGBoost's qid does" if role == "group" else ""
        raise InputError(f'the set "{name}" has {rows} rows, but its {role} has {len(values)}{hint}')


def _convert(values: Any, role: str, name: str) -> tuple[pa.Table, list[str] | None]:
    """Return the columns of a role, and their names if they have any."""
    if is_pandas(values, "DataFrame"):
        table = to_table(values, name)
        return table, table.column_names
    if is_pandas(values, "Series") or is_pandas(values, "Categorical") or isinstance(values, pa.Array):
        return table_of([(role, values)], name), None
    if hasattr(values, "__arrow_c_stream__"):
        column = pa.chunked_array(values)
        if pa.types.is_struct(column.type):  # That is how a frame arrives.
            table = pa.Table.from_struct_array(column)
            return table, table.column_names
        return pa.table({role: column}), None
    if type(values).__module__.startswith("dask"):
        raise TypeError(f"{role} is a Dask collection; use xgbrun.dask")
    array = values.toarray() if is_sparse(values) else np.asanyarray(values)
    if array.ndim == 0:
        raise TypeError(f"{role} takes column names as text, or a value for each row, not {type(values).__name__}")
    return table_of(((role, column) for column in as_matrix(array, role).T), name), None


class Joined:
    """A set whose roles were given beside its features."""

    def __init__(self, features: Source, roles: dict[str, pa.Table], name: str) -> None:
        self._features = features
        self._tables = roles
        self._name = name

    @property
    def roles(self) -> Columns:
        return {role: table.column_names for role, table in self._tables.items()}

    @property
    def columns(self) -> list[str]:
        return [*self._features.columns, *(name for names in self.roles.values() for name in names)]

    def rename(self, renamed: Mapping[str, str]) -> None:
        """Give columns of the roles other names."""
        for role, table in self._tables.items():
            self._tables[role] = table.rename_columns([renamed.get(name, name) for name in table.column_names])

    def tables(self, left_out: Collection[str]) -> Iterator[pa.Table]:
        rows = 0
        for table in self._features.tables(left_out):
            beside = [each.slice(rows, len(table)) for each in self._tables.values()]
            rows += len(table)
            if any(len(each) != len(table) for each in beside):
                continue  # The rest is only counted, for the error.
            fields = [field for each in (table, *beside) for field in each.schema]
            columns = [column for each in (table, *beside) for column in each.columns]
            yield pa.Table.from_arrays(columns, schema=pa.schema(fields, table.schema.metadata))
        for role, values in self._tables.items():
            check_length(values, rows, role, self._name)
