"""pandas frames and other columns as Arrow tables."""

from collections.abc import Collection, Iterable
from typing import Any

import pyarrow as pa

from xgbrun._arrays import SparseRows
from xgbrun._errors import InputError


def to_table(frame: Any, partition: str) -> pa.Table:
    """Convert a column at a time, leaving out the index. Plain numbers are not copied."""
    return table_of(frame.items(), partition)


def table_of(named: Iterable[tuple[Any, Any]], partition: str) -> pa.Table:
    """Make a table of some names, each with its values in any form that pyarrow takes."""
    fields, columns = [], []
    for name, values in named:
        try:
            column = pa.array(values, from_pandas=True)
        except (pa.ArrowException, TypeError, OverflowError) as error:
            text = f'{partition}: column "{name}" has no Arrow form ({error}); convert it, or name it in `drop`'
            raise InputError(text, partition, str(name)) from None
        if isinstance(column.type, SparseRows):
            fields.append(column.type.plugin_field())
            columns.append(column.cast(column.type.storage_type))
        else:
            fields.append(pa.field(str(name), column.type))
            columns.append(column)
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def with_placeholders(table: pa.Table, names: Collection[str]) -> pa.Table:
    """Add columns of nulls, which take no room, for those that the engine has left out. Names and globs still match."""
    if not names:
        return table
    fields = [*table.schema, *(pa.field(name, pa.null()) for name in names)]
    columns = [*table.columns, *[pa.nulls(len(table))] * len(names)]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields, table.schema.metadata))
