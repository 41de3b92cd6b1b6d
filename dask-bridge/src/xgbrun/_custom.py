"""The user's own objective and metric. They run in the process that holds a plugin, and answer its questions."""

import functools
import reprlib
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from xgbrun._errors import InputError

if TYPE_CHECKING:
    import xgboost

type Objective = Callable[[Any, xgboost.DMatrix], tuple[Any, Any]] | xgboost.objective.Objective
type Callback = xgboost.callback.TrainingCallback
type MetricFunction = Callable[[Any, xgboost.DMatrix], tuple[str, Any] | list[tuple[str, Any]]]


@dataclass(frozen=True)
class Metric:
    """A metric that is computed in two steps, so that no rows leave their workers."""

    name: str
    sums: "Callable[[Any, xgboost.DMatrix], Sequence[float]]"
    """Reduces one worker's predictions and rows to numbers that can be added to those of the others."""
    value: Callable[[Sequence[float]], float] | None = None
    """Gives the metric from the totals. The default divides the first by the second."""
    maximize: bool = False


@dataclass(frozen=True)
class Custom:
    """The code of a job that its ranks call. An engine sends it to them."""

    objective: Any = None
    metric: Any = None
    maximize: bool | None = None
    callback: bool = False
    """Whether the client has callbacks."""
    searches: bool = False
    """Whether the job has many fits. Its metric then goes by the name of its function."""
    predicts_classes: bool = False
    """Whether XGBoost would give a metric the best class, in place of the probability of each."""

    def __post_init__(self) -> None:
        if self.objective is not None and not callable(self.objective):
            raise TypeError("obj must be a function; the name of an objective goes in params")
        if self.metric is not None and not (callable(self.metric) or isinstance(self.metric, Metric)):
            raise TypeError("custom_metric must be a function or an xgbrun.Metric; names of metrics go in params")
        if self.maximize is not None and self.metric is None:
            raise InputError("maximize is about custom_metric; the direction of XGBoost's own metrics is known")

    def describe(self) -> dict[str, Any]:
        """Return the fields of the plugin's Hooks."""
        hooks: dict[str, Any] = {"callback": self.callback}
        if self.objective is not None:
            hooks["objective"] = name_of(self.objective)
        if isinstance(self.metric, Metric):
            maximize = self.metric.maximize if self.maximize is None else self.maximize
            hooks["metric"] = {"name": self.metric.name, "maximize": maximize}
        elif self.metric is not None:
            # Where the values bring their own names, that of the function must not clash with a metric such as rmse.
            name = name_of(self.metric) + ("" if self.searches else "()")
            hooks["metric"] = {"name": name, "maximize": self.maximize, "whole": True}
        if self.metric is not None:
            hooks["metric"]["margins"] = self.objective is not None  # as in XGBoost
        return hooks

    def answer(self, question: Any) -> dict[str, Any]:
        """Return the fields of the plugin's Answer to a Question about rows or totals."""
        try:
            match question.WhichOneof("about"):
                case "gradients":
                    return self._gradients(question.gradients.round, question.gradients.rows)
                case "sums":
                    return {"sums": [float(each) for each in self.metric.sums(*self._judged(question.sums))]}
                case "value":
                    return {"value": float((self.metric.value or _ratio)(list(question.value.totals)))}
                case _:
                    return {"values": _named_values(self.metric(*self._judged(question.whole)))}
        except BaseException as error:  # Even after sys.exit(), the job must get an answer.
            return {"error": "".join(traceback.format_exception(error)).strip()}

    def _gradients(self, iteration: int, rows: Any) -> dict[str, bytes]:
        import numpy as np
        import xgboost.objective

        margins = _scores(rows)
        arguments: tuple[Any, ...] = (margins, _matrix(rows, len(margins)))
        if isinstance(self.objective, xgboost.objective.Objective):
            arguments = (iteration, *arguments)
        returned = self.objective(*arguments)
        if not hasattr(returned, "__len__") or len(returned) != 2:
            raise TypeError(f"obj must return a pair (grad, hess), not {reprlib.repr(returned)}")
        answer = {}
        for name, given in zip(("grad", "hess"), returned, strict=True):
            values = np.asarray(given, dtype="<f4")
            # Only the size of a flat array tells. That of a transposed one would pass, and give a wrong model.
            if values.shape not in (margins.shape, (margins.size,), (margins.size, 1)):
                raise ValueError(f"{name} has the shape {values.shape}, but the margins have {margins.shape}")
            answer[name] = values.tobytes()
        return answer

    def _judged(self, rows: Any) -> tuple[Any, "xgboost.DMatrix"]:
        """Return the arguments of a metric."""
        scores = _scores(rows)
        if self.predicts_classes and self.objective is None:
            scores = scores.argmax(axis=1).astype("float32")
        return scores, _matrix(rows, len(scores))


def name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def _ratio(totals: Sequence[float]) -> float:
    if len(totals) != 2:
        raise ValueError(f"without a `value`, a Metric needs 2 sums, not {len(totals)}")
    return totals[0] / totals[1] if totals[1] else float("nan")


def _named_values(returned: Any) -> list[dict[str, Any]]:
    pairs = returned if isinstance(returned, list) else [returned]
    if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
        raise TypeError(f"custom_metric must return (name, value), or a list of such pairs, not {returned!r}")
    return [{"name": str(name), "value": float(value)} for name, value in pairs]


def _floats(data: bytes) -> Any:
    import numpy as np

    return np.frombuffer(data, dtype="<f4")


def _scores(rows: Any) -> Any:
    scores = _floats(rows.scores).copy()  # Functions that are written for XGBoost may change it.
    return scores if rows.outputs == 1 else scores.reshape(-1, rows.outputs)


def _matrix(rows: Any, count: int) -> "xgboost.DMatrix":
    """Return a matrix without features, which has all else that is known of some rows."""
    import numpy as np
    import xgboost

    known: dict[str, Any] = {}
    if rows.labels:
        known["label"] = np.column_stack([_floats(column) for column in rows.labels])
    else:
        known |= {"label_lower_bound": _floats(rows.lower), "label_upper_bound": _floats(rows.upper)}
    if rows.queries:
        known["group"] = np.array(rows.queries, dtype="int64")
    if weights := rows.weights:
        # With queries, XGBoost takes one weight for each. All rows of a query have the same.
        known["weight"] = _floats(weights)[known["group"].cumsum() - 1] if rows.queries else _floats(weights)
    return xgboost.DMatrix(np.empty((count, 0), dtype="float32"), nthread=1, **known)
