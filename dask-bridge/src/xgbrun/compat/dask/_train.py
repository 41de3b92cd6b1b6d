"""The `train` of xgboost.dask, as one call of xgbrun's."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

import distributed
import numpy as np
import xgboost
from xgboost.callback import EarlyStopping, TrainingCallback
from xgboost.collective import Config

import xgbrun.dask
from xgbrun._errors import InputError
from xgbrun._options import Event, Options
from xgbrun._result import History
from xgbrun.compat.dask._booster import coded_columns, final_booster, initial_booster
from xgbrun.compat.dask._clients import call, connection_options
from xgbrun.compat.dask._evals import Evals, Printer, Renaming
from xgbrun.compat.dask._matrix import DaskDMatrix
from xgbrun.compat.dask._params import rename_features, usable_params
from xgbrun.dask._fit import Rows, column_names, constant_like, set_keywords, weights_by_name


class TrainReturnT(TypedDict):
    booster: xgboost.Booster
    history: History


def train(
    client: distributed.Client | None,
    params: Mapping[str, Any],
    dtrain: DaskDMatrix,
    num_boost_round: int = 10,
    *,
    evals: Sequence[tuple[DaskDMatrix, str]] | None = None,
    obj: Callable[..., Any] | None = None,
    early_stopping_rounds: int | None = None,
    xgb_model: xgboost.Booster | str | bytearray | None = None,
    verbose_eval: int | bool | None = True,
    callbacks: Sequence[TrainingCallback] | None = None,
    custom_metric: Callable[..., Any] | None = None,
    coll_cfg: Config | None = None,
    options: Options | None = None,
) -> Any:
    """Train as `xgboost.dask.train` does, and return a `TrainReturnT`, or an awaitable of one.

    `options` is xgbrun's addition. It has further keywords for `xgbrun.dask.train`, such as `checkpoint`.
    """
    if not isinstance(dtrain, DaskDMatrix):
        raise TypeError(f"dtrain must be a DaskDMatrix, not {type(dtrain).__name__}")
    sets = Evals(evals or (), dtrain)
    initial = None if xgb_model is None else initial_booster(xgb_model, dtrain)
    params = usable_params(_with_max_bin(params, dtrain), initial)
    # Unlike xgbrun's own early stopping, XGBoost's keeps the rounds after the best one.
    callbacks = [*(callbacks or ()), *([EarlyStopping(rounds=early_stopping_rounds)] if early_stopping_rounds else ())]
    listeners = [Printer(int(verbose_eval), sets) if verbose_eval else None, (options or {}).get("on_event")]

    def on_event(event: Event) -> None:
        for listener in filter(None, listeners):
            listener(event)

    def run(client: Any) -> TrainReturnT:
        job = {
            **_matrix_keywords(dtrain, sets.valid, params),
            **connection_options(client, coll_cfg),
            "init_model": initial,
            "obj": obj,
            "progress": False,
            **(options or {}),
        }
        valid = _with_margins(client, job, dtrain._rows, {name: each._rows for name, each in sets.valid.items()})
        job |= {
            **set_keywords(dtrain._rows, valid),
            "rounds": num_boost_round,
            "train_metrics": sets.has_training_set,
            "custom_metric": custom_metric if evals else None,
            "callbacks": [Renaming(callbacks, sets)] if callbacks else None,
            "on_event": on_event,
        }
        result = xgbrun.dask.train(client, **{name: value for name, value in job.items() if value is not None})
        return {"booster": final_booster(result, dtrain, params), "history": sets.rename(result.history)}

    return call(client, run)


def _with_max_bin(params: Mapping[str, Any], matrix: DaskDMatrix) -> dict[str, Any]:
    params, max_bin = dict(params), getattr(matrix, "max_bin", None)
    if max_bin is not None and params.get("max_bin") not in (None, max_bin):
        raise InputError(f"max_bin is {max_bin} for the DaskQuantileDMatrix, but {params['max_bin']} in the parameters")
    return params if max_bin is None else params | {"max_bin": max_bin}


def _matrix_keywords(
    matrix: DaskDMatrix, valid: Mapping[str, DaskDMatrix], params: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the keywords that follow from how the training matrix was declared."""
    for name, other in valid.items():
        if not np.array_equal(other.missing, matrix.missing, equal_nan=True):
            raise InputError(f'missing is {matrix.missing} for the training set, but {other.missing} for "{name}"')
    columns = column_names(matrix._rows.features)
    weights = None if matrix.feature_weights is None else np.asarray(matrix.feature_weights)
    return {
        "params": rename_features(params, dict(zip(matrix.feature_names or columns, columns, strict=True))),
        "missing": matrix.missing,
        "categorical": [columns[i] for i in coded_columns(matrix)] or None,
        "feature_weights": weights_by_name(weights, matrix._rows.features),
    }


def _with_margins(client: Any, job: Mapping[str, Any], training: Rows, valid: dict[str, Rows]) -> dict[str, Rows]:
    """If training has a base margin, xgbrun wants one for every set. XGBoost starts the others from the base score."""
    lacking = [name for name, rows in valid.items() if "base_margin" not in rows.roles]
    if "base_margin" not in training.roles or not lacking:
        return valid
    booster = job["init_model"]
    if booster is None:  # Only a job on all rows can tell the base score.
        probe = {**job, **set_keywords(training, {}), "rounds": 1, "checkpoint": None, "on_event": None}
        booster = xgbrun.dask.train(
            client, **{name: value for name, value in probe.items() if value is not None}
        ).booster()
    row = np.full((1, booster.num_features()), np.nan)
    margins = booster.inplace_predict(row, predict_type="margin")
    start = margins - booster.inplace_predict(row, predict_type="margin", base_margin=np.zeros_like(margins))
    return valid | {
        name: valid[name].with_roles(base_margin=constant_like(valid[name].features, start.ravel())) for name in lacking
    }
