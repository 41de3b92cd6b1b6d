"""A rank's own rows, for functions that `run` calls."""

from typing import TYPE_CHECKING, Any

import dask.array as da
import distributed
import numpy as np
from dask.dataframe.dispatch import concat

from xgbrun._errors import Error, InputError
from xgbrun.dask._categories import Reference, encode_categories
from xgbrun.dask._frames import Collection, is_collection, join
from xgbrun.dask._run import current_seat
from xgbrun.dask._shares import Partitions, contiguous

if TYPE_CHECKING:
    import xgboost

_LABELS = {"label", "label_lower_bound", "label_upper_bound"}


def local_data(collection: Collection) -> Any:
    """Inside `run`, return this rank's rows: its contiguous partitions as one pandas or NumPy object."""
    seat = current_seat.get(None)
    if seat is None:
        raise Error(
            "local_data and worker_dmatrix work only in a function that xgbrun.dask.run calls, and on its thread"
        )
    if not is_collection(collection):
        raise TypeError(f"local_data takes a Dask DataFrame, Series or array, not {type(collection).__name__}")
    data: Any = collection
    if isinstance(data, da.Array):
        data = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
    partitions = Partitions(data)
    address = distributed.get_worker().address
    share = contiguous(len(partitions), seat.world_size)[seat.index]
    futures = partitions.fold(distributed.get_client(), {address: share}, _append, ())
    parts = futures[address].result() if futures else ()
    if isinstance(data, da.Array):
        return np.concatenate(parts) if parts else np.empty((0, *data.shape[1:]), data.dtype)
    return concat(list(parts)) if parts else data._meta.copy()


def _append(parts: tuple[Any, ...], number: int, partition: Any) -> tuple[Any, ...]:
    return (*parts, partition)


def worker_dmatrix(
    data: Collection, label: Collection | None = None, *, ref: Reference = "auto", **options: Any
) -> "xgboost.DMatrix":
    """Inside `run`, build a stock DMatrix of this rank's rows. All ranks must call it together.

    `options` are those of `xgboost.DMatrix`. Any that is a Dask collection, such as `weight`, must be
    partitioned like `data`. Text and category columns get the same categories on all ranks.

    A category that the training set lacks counts as missing, and gives a warning. `ref` is the training set's
    DMatrix or a Booster, or None if these rows are a training set. By default, the training set is the first matrix
    with these columns that the function builds, until it builds one with a label and more rows.
    """
    import xgboost

    collections = {name: values for name, values in {"label": label, **options}.items() if is_collection(values)}
    if label is not None and "label" not in collections:
        raise InputError("label must be a Dask collection that is partitioned like data")
    frame, columns = join(data, collections, "data")
    rows = local_data(frame)
    fields = {name: rows[names[0] if len(names) == 1 else names].to_numpy() for name, names in columns.items()}
    features = rows.drop(columns=[name for names in columns.values() for name in names])
    if isinstance(data, da.Array):
        return xgboost.DMatrix(features.to_numpy(), **(options | fields))
    features = encode_categories(features, ref, labelled=bool(fields.keys() & _LABELS))
    return xgboost.DMatrix(features, **({"enable_categorical": True} | options | fields))
