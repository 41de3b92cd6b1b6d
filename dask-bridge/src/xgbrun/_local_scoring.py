"""Scores data that the caller's process holds or names, and gives the result the form of that data."""

import json
import math
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from xgbrun._arrays import is_array
from xgbrun._columns import has_names
from xgbrun._encode import encode, names
from xgbrun._errors import InputError
from xgbrun._joined import check_length, is_values, join, role_table
from xgbrun._predictor import Predictor
from xgbrun._scorers import Scorers, Warn, receive_scores
from xgbrun._scoring import Scoring
from xgbrun._sources import is_pandas, open_source, open_stream

_NAME = "data"


def score_paths(
    model: Predictor, paths: list[str], options: Mapping[str, Any], reading: Mapping[str, Any], warn: Warn
) -> pa.Table:
    """Run a whole job, whose worker reads the files. `reading` has the keywords that say how."""
    from xgbrun import _protocol as protocol
    from xgbrun._plugin import Plugin

    if is_values(options["base_margin"]):
        raise InputError("with paths, base_margin must be the name of a column")
    job = json.loads(encode(reading, [], [paths])) | Scoring(model, options).job
    job["keep"] = names(options.get("keep"), "keep")
    with Plugin() as plugin:
        return receive_scores(
            plugin.call("Predict", json.dumps(job), {protocol.MODEL: model.model}, []).updates(), warn
        )


def score_in_memory(model: Predictor, scorers: Scorers, data: Any, options: dict[str, Any], warn: Warn) -> Any:
    if is_array(data):
        return _score_array(model, scorers, data, options, warn)
    if is_pandas(data, "DataFrame"):
        for name, values in _margin_columns(data.columns, len(data), options).items():
            data = data.assign(**{name: values.to_numpy()})
        return Scoring(model, options, scorers).pandas(data, _NAME, warn)
    table = open_stream(data, _NAME).read_all()
    for name, values in _margin_columns(table.column_names, len(table), options).items():
        table = table.append_column(name, values)
    scores = Scoring(model, options, scorers).arrow(table, _NAME, warn)
    polars = sys.modules.get("polars")
    return polars.from_arrow(scores) if polars and isinstance(data, polars.DataFrame) else scores


def _margin_columns(taken: Any, rows: int, options: dict[str, Any]) -> dict[str, pa.ChunkedArray]:
    """If base margins are given as values, return those as columns for a frame, and name them in the options."""
    if not is_values(options["base_margin"]):
        return {}
    table = role_table(options["base_margin"], "base_margin", [str(name) for name in taken], _NAME)
    check_length(table, rows, "base_margin", _NAME)
    options["base_margin"] = table.column_names
    return dict(zip(table.column_names, table.columns, strict=True))


def _score_array(model: Predictor, scorers: Scorers, data: Any, options: dict[str, Any], warn: Warn) -> Any:
    for name in ("keep", "where"):
        if options.get(name) is not None:
            raise InputError(f"{name} applies to frames and paths; an array gives one score for each of its rows")
    if data.ndim == 1 and len(model.features) > 1:
        raise InputError("an array of one dimension is a column; to score one row, give it as array.reshape(1, -1)")
    source = open_source(data, _NAME)
    if is_values(options["base_margin"]):
        source = joined = join(source, {"base_margin": options["base_margin"]}, _NAME)
        options["base_margin"] = joined.roles["base_margin"]
    if options.get("by_position") is None:
        options["by_position"] = has_names(model.features)
    scores, _ = Scoring(model, options, scorers).scores(source.tables(()), source.columns, _NAME, warn)
    return as_array(scores, options.get("output") or "value", len(model.features))


def as_array(scores: pa.Table, output: str, features: int) -> np.ndarray[Any, Any]:
    """Give scores the shape that XGBoost gives them. A single output has no axis of its own."""
    if output == "class":
        return np.array(scores["class"])
    numbers = [column for name, column in zip(scores.column_names, scores.columns, strict=True) if name != "class"]
    matrix = np.column_stack([column.to_numpy() for column in numbers])
    if output == "leaf":
        return matrix
    axes = {"contribs": 1, "interactions": 2}.get(output.removeprefix("approx_"), 0)
    for_one_output = (features + 1,) * axes  # The bias comes last.
    outputs = len(numbers) // math.prod(for_one_output)
    return matrix.reshape(len(matrix), *([outputs] if outputs > 1 else []), *for_one_output)
