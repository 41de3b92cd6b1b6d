"""pandas frames as Arrow tables."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa

from xgbrun._errors import InputError


def to_table(frame: Any, partition: str) -> pa.Table:
    """Convert a column at a time, leaving out the index. Plain numbers are not copied."""
    columns = []
    for name, values in frame.items():
        try:
            columns.append(pa.array(values, from_pandas=True))
        except (pa.ArrowException, TypeError, OverflowError) as error:
            text = f'{partition}: column "{name}" has no Arrow form ({error}); convert it, or name it in `drop`'
            raise InputError(text, partition, str(name)) from None
    return pa.Table.from_arrays(columns, [str(name) for name in frame.columns])


def with_placeholders(table: pa.Table, names: Collection[str]) -> pa.Table:
    """Add columns of nulls, which take no room, for those that the engine has left out. Names and globs still match."""
    if not names:
        return table
    fields = [*table.schema, *(pa.field(name, pa.null()) for name in names)]
    columns = [*table.columns, *[pa.nulls(len(table))] * len(names)]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields, table.schema.metadata))
