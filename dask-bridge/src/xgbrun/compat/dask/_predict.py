"""The predictions of xgboost.dask: xgbrun's scores, in XGBoost's containers and shapes."""

from collections.abc import Mapping
from typing import Any

import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import xgboost

import xgbrun.dask
from xgbrun._errors import InputError
from xgbrun.compat.dask._clients import call
from xgbrun.compat.dask._matrix import DaskDMatrix, check_features
from xgbrun.dask._frames import Collection

type _Model = xgboost.Booster | Mapping[str, Any] | distributed.Future[Any]

# The keywords of `Booster.predict` that select an output, and xgbrun's name for each.
_OUTPUTS = {
    "output_margin": "margin",
    "pred_leaf": "leaf",
    "pred_contribs": "contribs",
    "pred_interactions": "interactions",
}


def predict(
    client: distributed.Client | None,
    model: _Model,
    data: DaskDMatrix | dd.DataFrame | da.Array,
    *,
    output_margin: bool = False,
    missing: float = np.nan,
    pred_leaf: bool = False,
    pred_contribs: bool = False,
    approx_contribs: bool = False,
    pred_interactions: bool = False,
    validate_features: bool = True,
    iteration_range: tuple[int, int] = (0, 0),
    strict_shape: bool = False,
) -> Any:
    """Return lazy predictions: a Series or a DataFrame for a DataFrame, and otherwise an array."""
    choice = {
        "output_margin": output_margin,
        "pred_leaf": pred_leaf,
        "pred_contribs": pred_contribs,
        "approx_contribs": approx_contribs,
        "pred_interactions": pred_interactions,
        "iteration_range": iteration_range,
        "strict_shape": strict_shape,
    }

    def run(client: Any) -> Any:
        booster = _booster(model)
        if not isinstance(data, DaskDMatrix):
            return _predict(client, booster, data, choice, validate_features, missing=missing)
        if validate_features and data.feature_names and booster.feature_names not in (None, data.feature_names):
            raise InputError(f"feature_names mismatch: {booster.feature_names} in the model, but {data.feature_names}")
        features, by_name = data._rows.features, validate_features and data.feature_names is None
        options = {"missing": data.missing, "base_margin": data._rows.roles.get("base_margin")}
        scores, shape = _score(client, booster, features, choice, by_name, options)
        return _as_array(scores, shape, _row_chunks(client, features))

    return call(client, run)


def inplace_predict(
    client: distributed.Client | None,
    model: _Model,
    data: dd.DataFrame | da.Array,
    *,
    iteration_range: tuple[int, int] = (0, 0),
    predict_type: str = "value",
    missing: float = np.nan,
    validate_features: bool = True,
    base_margin: Collection | None = None,
    strict_shape: bool = False,
) -> Any:
    """Return lazy values or margins, in the containers of `predict`."""
    if predict_type not in ("value", "margin"):
        raise InputError(f'predict_type must be "value" or "margin", not {predict_type!r}')
    choice = {
        "output_margin": predict_type == "margin",
        "iteration_range": iteration_range,
        "strict_shape": strict_shape,
    }
    options = {"missing": missing, "base_margin": base_margin}
    return call(client, lambda client: _predict(client, _booster(model), data, choice, validate_features, **options))


def _booster(model: Any) -> xgboost.Booster:
    """Return a copy without xgbrun's attribute, by which scoring would ask for more than XGBoost's does."""
    if isinstance(model, distributed.Future):
        model = model.result()
    if isinstance(model, Mapping):
        model = model["booster"]
    if not isinstance(model, xgboost.Booster):
        raise TypeError(f"a model is a Booster, a future of one or the output of train, not {type(model).__name__}")
    booster = model.copy()
    booster.set_attr(xgbrun=None)
    booster.set_param("device", "cpu")
    return booster


def _predict(client: Any, booster: Any, data: Any, choice: Mapping[str, Any], by_name: bool, **options: Any) -> Any:
    check_features(data)
    scores, shape = _score(client, booster, data, choice, by_name, options)
    if isinstance(data, da.Array):
        return _as_array(scores, shape, data.chunks[0])
    if len(shape) > 1:
        raise InputError("an output of more than 2 dimensions needs an array or a DaskDMatrix, not a DataFrame")
    scores = scores.astype("float32").rename(columns={name: i for i, name in enumerate(scores.columns)})
    return scores if shape else scores[0]


def _score(
    client: Any, booster: Any, data: Any, choice: Mapping[str, Any], by_name: bool, options: Mapping[str, Any]
) -> tuple[Any, tuple[int, ...]]:
    """Return xgbrun's frame of scores, and the shape that XGBoost gives to those of one row."""
    if data.shape[1] != booster.num_features() and isinstance(data, da.Array):
        raise InputError(f"the model has {booster.num_features()} features, but the data has {data.shape[1]}")
    empty_row = xgboost.DMatrix(np.full((1, booster.num_features()), np.nan))
    shape = booster.predict(empty_row, validate_features=False, **choice).shape[1:]
    output = next((name for keyword, name in reversed(_OUTPUTS.items()) if choice.get(keyword)), "value")
    if choice.get("approx_contribs") and output in ("contribs", "interactions"):
        output = f"approx_{output}"
    first, end = choice["iteration_range"]
    has_names = booster.feature_names is not None
    # The columns of an array already have the names f0, f1 and so on, which a model without names asks for.
    by_position = has_names if isinstance(data, da.Array) else not (by_name and has_names)
    scores = xgbrun.dask.predict(
        client,
        booster,
        data,
        output=output,  # type: ignore[arg-type]
        iteration_range=(int(first), int(end or booster.num_boosted_rounds())),
        by_position=by_position,
        **options,
    )
    return scores, shape


def _row_chunks(client: Any, features: Any) -> tuple[Any, ...]:
    if isinstance(features, da.Array):
        return tuple(features.chunks[0])
    return tuple(client.compute(features.map_partitions(len), sync=True))


def _as_array(scores: Any, shape: tuple[int, ...], rows: tuple[Any, ...]) -> Any:
    """`rows` has the length of each partition, or NaN where that is not known."""
    flat = scores.to_dask_array(lengths=None if np.isnan(rows).any() else rows)
    chunks = (flat.chunks[0], *((size,) for size in shape))
    axes = {"new_axis": list(range(2, len(chunks)))} if shape else {"drop_axis": 1}
    return flat.map_blocks(_reshape, shape, chunks=chunks, meta=np.empty((0,) * len(chunks), "float32"), **axes)


def _reshape(block: Any, shape: tuple[int, ...]) -> Any:
    return block.astype("float32", copy=False).reshape(len(block), *shape)
