"""Scoring on Dask."""

import json
from typing import Any, Literal

import dask.dataframe as dd
import distributed
import pandas as pd
import pyarrow as pa
from dask.delayed import delayed

from xgbrun._arrow import to_table
from xgbrun._errors import InputError
from xgbrun._job import Names, names
from xgbrun._result import Model, load_booster, model_bytes
from xgbrun.dask import _cluster
from xgbrun.dask._frames import Collection, is_collection, join


def predict(
    client: distributed.Client,
    model: Model,
    data: Collection,
    *,
    output: Literal["value", "margin", "contribs", "leaf"] = "value",
    keep: Names | None = None,
    base_margin: Names | Collection | None = None,
) -> dd.DataFrame:
    """Return lazy predictions with the partitions and the index of `data`.

    Columns are matched to the model's features by name. The result has the columns in `keep`,
    and then those of `xgbrun predict`: "prediction", or "contrib_<feature>" and so on.
    """
    _cluster.check_client(client)
    raw = model_bytes(model)
    frame, columns = join(data, {"base_margin": base_margin} if is_collection(base_margin) else {}, "data")
    margins = columns.get("base_margin") or names(base_margin, "base_margin")
    kept = names(keep, "keep")
    inputs = _inputs(raw, margins)
    missing = [name for name in kept if name not in frame.columns]
    if missing:
        raise InputError(f'column "{missing[0]}" of `keep` is missing', column=missing[0])
    if set(inputs) <= set(frame.columns):  # Otherwise the plugin sees all columns, and says which is missing.
        frame = frame[list(dict.fromkeys([*kept, *inputs]))]

    # Each Dask task runs on one of its worker's threads, so its plugin gets just one too.
    job = json.dumps({"output": output, "base_margin": margins, "cluster": {"threads": 1}})
    # The columns of the result depend on the model, so a worker scores no rows to find them.
    meta = client.submit(_score, frame._meta, raw, job, kept, pure=False, priority=_cluster.HIGH_PRIORITY).result()
    shared = delayed(raw, traverse=False)
    scores: dd.DataFrame = frame.map_partitions(_score, shared, job, kept, meta=meta, enforce_metadata=False)
    return scores


def _inputs(model: bytes, margins: list[str]) -> list[str]:
    """Name the columns that scoring reads, so that the others need not be computed."""
    try:
        booster = load_booster(model)
    except ValueError as error:
        raise InputError(f"cannot load the model: {str(error).splitlines()[0]}") from None
    features = booster.feature_names or [f"f{i}" for i in range(booster.num_features())]
    margins = margins or json.loads(booster.attr("xgbrun") or "{}").get("base_margin", [])
    return [*features, *margins]


def _score(frame: Any, model: bytes, job: str, keep: list[str], partition_info: Any = None) -> Any:
    from xgbrun import _protocol as protocol
    from xgbrun._plugin import Plugin

    name = f"partition {partition_info['number']}" if partition_info else "data"
    with Plugin() as plugin:
        call = plugin.call("Predict", job, {protocol.MODEL: model}, [(0, name)])
        call.upload([to_table(frame, name)])
        for update in call.updates():
            match update:
                case {"event": "warning", "message": message}:
                    distributed.warn(f"{name}: {message}")
                case protocol.PARTITION, _, data:
                    scores = pa.ipc.open_stream(data).read_all().to_pandas()
    clashes = scores.columns.intersection(keep).tolist()
    if clashes:
        raise InputError(f'column "{clashes[0]}" of `keep` has the name of an output', column=clashes[0])
    return pd.concat([frame[keep].reset_index(drop=True), scores], axis="columns").set_axis(frame.index)
