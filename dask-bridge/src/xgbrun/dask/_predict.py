"""Scoring on Dask."""

import json
import re
from collections.abc import Callable
from typing import Any, Literal

import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.delayed import delayed

from xgbrun._arrow import to_table
from xgbrun._columns import holder, mentioned
from xgbrun._encode import missing_values, names, predicate
from xgbrun._errors import InputError
from xgbrun._options import Names, Values
from xgbrun._result import Model, load_booster, model_bytes
from xgbrun.dask import _cluster
from xgbrun.dask._frames import Collection, free_names, is_collection, join


def predict(
    client: distributed.Client,
    model: Model,
    data: Collection,
    *,
    output: Literal["value", "margin", "contribs", "leaf"] = "value",
    keep: Names | None = None,
    where: str | None = None,
    base_margin: Names | Collection | None = None,
    rounds: int | Literal["best", "all"] | None = None,
    missing: Values | None = None,
    by_position: bool = False,
    codes: Names | None = None,
) -> dd.DataFrame:
    """Return lazy predictions with the partitions and the index of `data`.

    Columns are matched to the model's features by name. The result has the columns in `keep`,
    and then those of `xgbrun predict`: "prediction", or "contrib_<feature>" and so on.
    `where`, `rounds`, `missing`, `by_position` and `codes` are as that command's flags.
    """
    _cluster.check_client(client)
    raw = model_bytes(model)
    frame, columns = join(data, {"base_margin": base_margin} if is_collection(base_margin) else {}, "data")
    margins = columns.get("base_margin") or names(base_margin, "base_margin")
    kept = names(keep, "keep")
    absent = [name for name in kept if name not in frame.columns]
    if absent:
        raise InputError(f'column "{absent[0]}" of `keep` is missing', column=absent[0])
    options: dict[str, Any] = {
        "output": output,
        "base_margin": margins,
        "rounds": "" if rounds is None else str(rounds),
        "missing": missing_values(missing),
        "by_position": by_position,
        "codes": names(codes, "codes"),
        "cluster": {"threads": 1},  # Each Dask task runs on one of its worker's threads, so its plugin gets one too.
    }

    def on_a_worker(function: Callable[..., Any], *args: Any) -> Any:
        return client.submit(function, *args, pure=False, priority=_cluster.HIGH_PRIORITY).result()

    on_a_worker(_check_model, raw)
    inputs = _inputs(raw, list(frame.columns), margins, kept if by_position else None)
    _check_structs(raw, frame._meta)
    if where is not None:
        options["where"] = predicate(where, "where")
        unread = [name for name in mentioned(frame.columns, where) if name not in inputs]
        inputs = [*inputs, *unread]
        # The first kept column numbers the rows, to tell which the filter has left. Those after it are no positions.
        options["keep"] = [*free_names(["row"], set(frame.columns)), *(unread if by_position else ())]
    job = json.dumps(options)
    frame = frame[list(dict.fromkeys([*kept, *inputs]))]
    # The columns of the result depend on the model, so a worker scores no rows to find them.
    meta = on_a_worker(_score, frame._meta, raw, job, inputs, kept)
    shared = delayed(raw, traverse=False)
    scores: dd.DataFrame = frame.map_partitions(_score, shared, job, inputs, kept, meta=meta, enforce_metadata=False)
    return scores


def _check_model(model: bytes) -> None:
    """Have the plugin check a model's structure. A damaged one could crash a process that loads it into libxgboost."""
    try:
        _score(pd.DataFrame({"": []}), model, json.dumps({"cluster": {"threads": 1}}), [""], [])
    except InputError as error:
        if error.column is None:  # Otherwise the model has loaded, and only misses its features.
            raise


def _inputs(model: bytes, columns: list[str], margins: list[str], not_positions: list[str] | None) -> list[str]:
    """Name the columns that scoring reads, so that the others need not be computed.

    If the features go by position, `not_positions` has the columns that count only if there are too few without them.
    """
    booster = load_booster(model)
    margins = margins or json.loads(booster.attr("xgbrun") or "{}").get("base_margin", [])
    if not_positions is not None:
        others = [name for name in columns if name not in not_positions or name in margins]
        return others if len(others) - len(margins) >= booster.num_features() else columns
    features = booster.feature_names or [f"f{i}" for i in range(booster.num_features())]
    present = set(columns)
    needed = {holder(name, present) for name in (*features, *margins)}
    if None in needed:  # The plugin sees all columns, and says which is missing.
        return columns
    # It also sees the surplus columns of an array, to warn of them.
    return [name for name in columns if name in needed or re.fullmatch(r"f\d+", name)]


def _check_structs(model: bytes, meta: Any) -> None:
    """Refuse a struct that is held as Python's dicts. Its fields are not known until the rows are computed."""
    for feature in load_booster(model).feature_names or ():
        name = holder(feature, meta.columns)
        if name is not None and feature.startswith(f"{name}.") and not isinstance(meta[name].dtype, pd.ArrowDtype):
            raise InputError(
                f'the feature "{feature}" is a field of "{name}", which must have an Arrow struct type; '
                'read the data with dtype_backend="pyarrow"',
                column=name,
            )


def _score(frame: Any, model: bytes, job: str, inputs: list[str], keep: list[str], partition_info: Any = None) -> Any:
    from xgbrun import _protocol as protocol
    from xgbrun._plugin import Plugin

    name = f"partition {partition_info['number']}" if partition_info else "data"
    table = to_table(frame[inputs], name)
    extras = json.loads(job).get("keep", [])
    if extras:
        table = table.append_column(extras[0], pa.array(np.arange(len(frame))))
    with Plugin() as plugin:
        call = plugin.call("Predict", job, {protocol.MODEL: model}, [(0, name)])
        call.upload([table])
        for update in call.updates():
            match update:
                case {"event": "warning", "message": message}:
                    distributed.warn(f"{name}: {message}")
                case protocol.PARTITION, _, data:
                    scores = pa.ipc.open_stream(data).read_all().to_pandas()
    if extras:
        frame = frame.iloc[scores[extras[0]]]
        scores = scores.drop(columns=extras)
    clashes = scores.columns.intersection(keep).tolist()
    if clashes:
        raise InputError(f'column "{clashes[0]}" of `keep` has the name of an output', column=clashes[0])
    return pd.concat([frame[keep].reset_index(drop=True), scores], axis="columns").set_axis(frame.index)
