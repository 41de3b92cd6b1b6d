"""Scoring on Dask."""

from collections.abc import Sequence
from typing import Any, Unpack

import dask.array as da
import dask.dataframe as dd
import distributed
import pandas as pd
from dask.delayed import delayed

from xgbrun._columns import has_names, holder
from xgbrun._errors import InputError
from xgbrun._options import Names
from xgbrun._predictor import PredictOptions, check_options, load
from xgbrun._result import Model
from xgbrun._scoring import Scoring
from xgbrun.dask import _cluster
from xgbrun.dask._frames import Collection, is_collection, join


def predict(
    client: distributed.Client,
    model: Model,
    data: Collection,
    *,
    base_margin: Names | Collection | None = None,
    **options: Unpack[PredictOptions],
) -> dd.DataFrame:
    """Return lazy predictions with the partitions and the index of `data`.

    The columns and the keywords are those of `xgbrun.Predictor.predict` for a frame. Each task has one thread,
    unless `threads` says otherwise.
    """
    _cluster.check_client(client)
    given = check_options(options)
    loaded = load(model)
    frame, columns = join(data, {"base_margin": base_margin} if is_collection(base_margin) else {}, "data")
    given["base_margin"] = columns.get("base_margin", base_margin)
    given.setdefault("by_position", isinstance(data, da.Array) and has_names(loaded.features))
    scoring = Scoring(loaded, given)
    _check_structs(loaded.features, frame._meta)
    frame = frame[scoring.needed(list(frame.columns))]
    # The columns of the result depend on the model, so a worker scores no rows to find them.
    meta = client.submit(_score, frame._meta, scoring, pure=False, priority=_cluster.HIGH_PRIORITY).result()
    shared = delayed(scoring, traverse=False)
    scores: dd.DataFrame = frame.map_partitions(_score, shared, meta=meta, enforce_metadata=False)
    return scores


def _check_structs(features: Sequence[str], meta: Any) -> None:
    """Refuse a struct that is held as Python's dicts. Its fields are not known until the rows are computed."""
    columns = set(meta.columns)
    for feature in features:
        name = holder(feature, columns) if "." in feature else None
        if name is not None and feature.startswith(f"{name}.") and not isinstance(meta[name].dtype, pd.ArrowDtype):
            raise InputError(
                f'the feature "{feature}" is a field of "{name}", which must have an Arrow struct type; '
                'read the data with dtype_backend="pyarrow"',
                column=name,
            )


def _score(frame: Any, scoring: Scoring, partition_info: Any = None) -> Any:
    name = f"partition {partition_info['number']}" if partition_info else "data"
    return scoring.pandas(frame, name, lambda message: distributed.warn(f"{name}: {message}"))
