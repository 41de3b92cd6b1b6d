"""pandas frames as Arrow tables."""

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
            text = f'{partition}: column "{name}" has no Arrow form ({error}); convert it, or leave it out with `drop`'
            raise InputError(text, partition, str(name)) from None
    return pa.Table.from_arrays(columns, [str(name) for name in frame.columns])
