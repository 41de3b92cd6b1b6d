"""Makes xgbrun's models look like those of xgboost.dask, and back."""

import json
import os
from collections.abc import Mapping
from typing import Any

import dask.array as da
import numpy as np
import xgboost

from xgbrun._errors import InputError
from xgbrun._result import Result, load_booster, model_bytes
from xgbrun.compat.dask._matrix import DaskDMatrix
from xgbrun.dask._fit import column_names


def coded_columns(matrix: DaskDMatrix) -> list[int]:
    """Return the places of the columns that hold numbers, and that `feature_types` declares as codes of categories."""
    features = matrix._rows.features
    dtypes = [features.dtype] * matrix.num_col() if isinstance(features, da.Array) else list(features.dtypes)
    return [i for i, kind in enumerate(matrix.feature_types or ()) if kind == "c" and dtypes[i].kind in "iuf"]


def initial_booster(model: Any, matrix: DaskDMatrix) -> xgboost.Booster:
    """Load `xgb_model`, and name its features as training will name those of the matrix."""
    booster = load_booster(model_bytes(os.path.expanduser(model) if isinstance(model, str) else model))
    if booster.num_features() != matrix.num_col():
        raise InputError(f"xgb_model has {booster.num_features()} features, but the data has {matrix.num_col()}")
    features = matrix._rows.features
    is_unnamed = isinstance(features, da.Array) and matrix.feature_names is None
    if is_unnamed or booster.feature_names in (None, matrix.feature_names):
        booster.feature_names = column_names(features)
    return booster


def final_booster(result: Result, matrix: DaskDMatrix, params: Mapping[str, Any]) -> xgboost.Booster:
    """Return the trained model with the matrix's names for its features, and with its parameters set."""
    booster = result.booster()
    coded = coded_columns(matrix)
    if coded:
        booster = _split_on_values(booster, coded)
    if matrix.feature_names is not None or isinstance(matrix._rows.features, da.Array):
        booster.feature_names = matrix.feature_names  # With names, a booster would refuse a DMatrix without any.
    if matrix.feature_types is not None:
        stored = booster.feature_types or ()
        booster.feature_types = [
            own if own == "c" else given for own, given in zip(stored, matrix.feature_types, strict=True)
        ]
    settings = {name: value for name, value in params.items() if name != "base_score"}
    return xgboost.Booster({"nthread": result.workers[0].threads} | settings, model_file=booster)


def _split_on_values(booster: xgboost.Booster, columns: list[int]) -> xgboost.Booster:
    """xgbrun numbers the categories that occur. To XGBoost, a number is its own code, even after a gap."""
    document = json.loads(booster.save_raw("json"))
    forest = document["learner"]["gradient_booster"]
    forest = forest.get("gbtree", forest)["model"]
    encodings = forest["cats"]["enc"]
    values = {column: encodings[column]["values"] for column in columns}
    if any(value < 0 for listed in values.values() for value in listed):
        raise InputError('a column whose feature type is "c" has a negative code')
    for tree in forest["trees"]:
        codes = tree["categories"]
        for node, start, size in zip(
            tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True
        ):
            listed = values.get(tree["split_indices"][node])
            if listed is not None:
                codes[start : start + size] = [listed[code] for code in codes[start : start + size]]

    # Each of these columns now has the categories 0, 1 and so on, up to its highest code.
    order = np.split(forest["cats"]["sorted_idx"], forest["cats"]["feature_segments"][1:-1])
    for column, listed in values.items():
        order[column] = np.arange(max(listed, default=-1) + 1)
        encodings[column]["values"] = order[column].tolist()
    forest["cats"]["sorted_idx"] = np.concatenate(order).astype(int).tolist()
    forest["cats"]["feature_segments"] = np.cumsum([0, *map(len, order)]).tolist()
    return load_booster(json.dumps(document).encode())
