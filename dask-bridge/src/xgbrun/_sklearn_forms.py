"""Turns objectives and metrics in scikit-learn's form, `f(y_true, y_pred)`, into those that `train` takes."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from xgboost.objective import Objective

from xgbrun._custom import name_of

type _Function = Callable[..., Any]


def take_functions(params: Mapping[str, Any], *, by_query: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split an estimator's parameters into the library's, and the keywords `obj` and `custom_metric` if needed.

    With `by_query`, a metric is the mean of its value on each query.
    """
    params = dict(params)
    keywords: dict[str, Any] = {}
    if callable(params.get("objective")):
        keywords["obj"] = _as_obj(params.pop("objective"))

    given = params.pop("eval_metric", None)
    metrics = list(given) if isinstance(given, list | tuple) else [] if given is None else [given]
    functions = [metric for metric in metrics if callable(metric)]
    names = [metric for metric in metrics if not callable(metric)]
    if len(functions) > 1:
        raise NotImplementedError("eval_metric: using multiple custom metrics is not yet supported; give one function")
    if functions:
        keywords["custom_metric"] = functools.partial(_mean_of_queries if by_query else _metric, functions[0])
    if names:
        params["eval_metric"] = names
    return params, keywords


def _as_obj(objective: _Function) -> _Function:
    if isinstance(objective, Objective):  # XGBoost's own class has one form everywhere.
        return objective
    return functools.partial(_gradients, objective)


def _gradients(objective: _Function, margins: Any, rows: Any) -> Any:
    weights = _weights(rows)
    if weights and "sample_weight" not in inspect.signature(objective).parameters:
        raise ValueError("the rows have weights, so the objective needs a parameter `sample_weight`")
    return objective(rows.get_label(), margins, **weights)


def _metric(metric: _Function, predictions: Any, rows: Any) -> tuple[str, float]:
    return name_of(metric), metric(rows.get_label(), predictions, **_weights(rows))


def _mean_of_queries(metric: _Function, predictions: Any, rows: Any) -> tuple[str, float]:
    """As in XGBoost's ranker, a query counts by its number of rows, and one with a single row scores 1."""
    sizes = rows.get_group()
    edges = np.cumsum(sizes)[:-1]
    queries = zip(np.split(rows.get_label(), edges), np.split(predictions, edges), strict=True)
    values = [metric(labels, scores) if len(labels) > 1 else 1.0 for labels, scores in queries]
    return name_of(metric), float(np.average(values, weights=sizes))


def _weights(rows: Any) -> dict[str, Any]:
    weights = rows.get_weight()
    return {"sample_weight": weights} if weights.size else {}
