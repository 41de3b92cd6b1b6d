"""scikit-learn's interface to training on Dask."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, cast

import dask.array as da
import distributed
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from xgbrun._encode import names
from xgbrun._errors import InputError
from xgbrun._options import Options
from xgbrun._result import Model, model_bytes
from xgbrun.dask._frames import Collection, as_frame, free_names, join
from xgbrun.dask._predict import predict
from xgbrun.dask._train import train

if TYPE_CHECKING:
    import xgboost

# xgboost's estimators take these keywords, which are not for the library. xgbrun always does what the first asks for.
_NOT_PARAMETERS = ("enable_categorical", "missing")
# These options of `train` may stand among the parameters, where scikit-learn's searches can set them.
_OPTIONS = ("min_delta", "train_metrics", "eta_schedule", "class_weight", "feature_weights")
_RENAMED = {"n_jobs": "nthread", "random_state": "seed"}


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        *,
        n_estimators: int = 100,
        early_stopping_rounds: int | None = None,
        client: distributed.Client | None = None,
        options: Options | None = None,
        **params: Any,
    ) -> None:
        """`params` are XGBoost's parameters, and `options` are further keywords for `train`.

        Without a `client`, the default one is used.
        """
        self.n_estimators = n_estimators
        self.early_stopping_rounds = early_stopping_rounds
        self.client = client
        self.options = options
        self._params = params

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {**super().get_params(deep=False), **self._params}

    def set_params(self, **params: Any) -> Self:
        own = super().get_params(deep=False)
        self._params = self._params | {name: value for name, value in params.items() if name not in own}
        self.__dict__.update({name: value for name, value in params.items() if name in own})
        return self

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params())  # A client cannot be copied.

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "client": None}

    def fit(
        self,
        X: Collection,
        y: Collection,
        *,
        sample_weight: Collection | None = None,
        eval_set: Sequence[tuple[Collection, Collection]] | None = None,
        sample_weight_eval_set: Sequence[Collection] | None = None,
        xgb_model: Model | None = None,
        verbose: bool = True,
    ) -> Self:
        """Train on collections that are partitioned alike. The sets in `eval_set` are named validation_0 and so on."""
        pairs = [(X, y), *(eval_set or ())]
        unweighted: list[Collection | None] = [None] * (len(pairs) - 1)
        weights = [sample_weight, *(sample_weight_eval_set or unweighted)]
        if len(weights) != len(pairs):
            raise InputError(f"eval_set has {len(pairs) - 1} sets, but sample_weight_eval_set has {len(weights) - 1}")
        params = self._xgboost_params()
        params = self._inspect_labels(y, (self.options or {}).get("init_model", xgb_model)) | params

        sets: list[Any] = [(features, {"label": self._encode(labels)}) for features, labels in pairs]
        if any(weight is not None for weight in weights):
            for (_, roles), (_, labels), weight in zip(sets, pairs, weights, strict=True):
                roles["weight"] = _ones_like(labels) if weight is None else weight
        options: dict[str, Any] = {
            "params": params,
            "rounds": self.n_estimators,
            "early_stopping": self.early_stopping_rounds,
            "init_model": xgb_model,
            "progress": verbose,
            "missing": self._missing(),
            **self._train_options(X),
        }
        _, training_roles = sets[0]
        valid = {f"validation_{i}": each for i, each in enumerate(sets[1:])}
        self.result_ = train(self._client(), X, **training_roles, valid=valid, **options)
        return self

    def get_booster(self) -> "xgboost.Booster":
        check_is_fitted(self, "result_")
        return self.result_.booster()

    def save_model(self, path: str | os.PathLike[str]) -> None:
        check_is_fitted(self, "result_")
        self.result_.save(path)

    def evals_result(self) -> dict[str, dict[str, list[float]]]:
        check_is_fitted(self, "result_")
        return self.result_.history

    @property
    def best_iteration(self) -> int:
        """The last round that the model holds, counting from 0 as xgboost does."""
        return self.get_booster().num_boosted_rounds() - 1

    @property
    def n_features_in_(self) -> int:
        return self.get_booster().num_features()

    @property
    def feature_names_in_(self) -> Any:
        return np.array(self.get_booster().feature_names, dtype=object)

    @property
    def feature_importances_(self) -> Any:
        """Each feature's mean gain, scaled to add up to 1."""
        gains = self.get_booster().get_score(importance_type="gain")
        values = np.array([gains.get(name, 0.0) for name in self.feature_names_in_])
        return values / (values.sum() or 1)

    def _xgboost_params(self) -> dict[str, Any]:
        """Return the parameters that are set, under XGBoost's own names."""
        params = {
            _RENAMED.get(name, name): value
            for name, value in self._params.items()
            if name not in (*_NOT_PARAMETERS, *_OPTIONS) and value is not None
        }
        if params.get("nthread", 1) < 1:  # scikit-learn's way to ask for all cores
            del params["nthread"]
        return params

    def _missing(self) -> Any:
        return (self.options or {}).get("missing", self._params.get("missing"))

    def _train_options(self, X: Any) -> dict[str, Any]:
        options = {name: self._params[name] for name in _OPTIONS if name in self._params} | dict(self.options or {})
        weights = options.get("feature_weights")
        if weights is not None and not hasattr(weights, "items"):  # xgboost's estimators take them by position.
            columns = as_frame(X, "X").columns
            if len(weights) != len(columns):
                raise InputError(f"X has {len(columns)} columns, but feature_weights has {len(weights)} weights")
            options["feature_weights"] = dict(zip(columns, weights, strict=True))
        return options

    def _inspect_labels(self, y: Any, initial: Model | None) -> dict[str, Any]:
        """Learn what fitting needs from the labels, and return default parameters."""
        return {}

    def _encode(self, y: Any) -> Any:
        return y

    def _client(self) -> Any:
        return self.client or distributed.get_client()

    def _scores(self, X: Any, output: Any = "value") -> Any:
        check_is_fitted(self, "result_")
        return predict(self._client(), self.result_, X, output=output, missing=self._missing())

    def _compare(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Mapping[str, list[str]]]:
        """Put the predictions, the truth and the weights into one frame."""
        weight = _ones_like(y) if sample_weight is None else sample_weight
        predictions = self.predict(X)
        frame, columns = join(predictions, {"label": y, "weight": weight}, "X")
        return frame, {**columns, "prediction": list(as_frame(predictions, "X").columns)}


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A regressor on Dask collections. Several columns in `y` give one model with several targets."""

    __module__ = "xgbrun.dask"

    def predict(self, X: Collection) -> Collection:
        """Return lazy predictions: an array for an array, else a Series, or a DataFrame for several targets."""
        scores = self._scores(X)
        return _like(X, scores["prediction"] if len(scores.columns) == 1 else scores)

    def score(self, X: Collection, y: Collection, sample_weight: Collection | None = None) -> float:
        """Return R², averaged over the targets and computed on the cluster."""
        frame, columns = self._compare(X, y, sample_weight)
        frame = frame.astype("float64")
        weight = frame[columns["weight"][0]]
        sums = []  # For each target: the squared errors of the predictions, and then those of the mean.
        for label, prediction in zip(columns["label"], columns["prediction"], strict=True):
            mean = (frame[label] * weight).sum() / weight.sum()
            sums += [((frame[label] - other) ** 2 * weight).sum() for other in (frame[prediction], mean)]
        errors, spreads = np.reshape(self._client().compute(sums, sync=True), (-1, 2)).T
        scores = [
            1 - error / spread if spread else float(error == 0) for error, spread in zip(errors, spreads, strict=True)
        ]
        return float(np.mean(scores))


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A classifier on Dask collections. Labels may be text, bools or any numbers."""

    __module__ = "xgbrun.dask"

    def predict(self, X: Collection) -> Collection:
        """Return the lazy class of each row: an array for an array, and otherwise a Series."""
        margins = self._margins(X)
        meta = _decide(margins._meta, self.classes_)
        return _like(X, margins.map_partitions(_decide, self.classes_, meta=meta))

    def predict_proba(self, X: Collection) -> Collection:
        """Return lazy probabilities, with a column for each of `classes_`."""
        margins = self._margins(X)
        meta = _probabilities(margins._meta, self.classes_)
        return _like(X, margins.map_partitions(_probabilities, self.classes_, meta=meta))

    def score(self, X: Collection, y: Collection, sample_weight: Collection | None = None) -> float:
        """Return the accuracy, computed on the cluster."""
        frame, columns = self._compare(X, y, sample_weight)
        label, prediction, weight = (frame[columns[role][0]] for role in ("label", "prediction", "weight"))
        right = label.astype(prediction.dtype) == prediction
        return float(self._client().compute((weight * right).sum() / weight.sum(), sync=True))

    def _margins(self, X: Any) -> Any:
        """Return a margin for each of `classes_` or, of two, for the second, whichever the model takes as positive."""
        margins = self._scores(X, "margin")
        return -margins if self._positive_place() == 0 else margins

    def _positive_place(self) -> int | None:
        """Return the place in `classes_` of the option `positive`, if that is given."""
        positive = (self.options or {}).get("positive")
        if positive is None:
            return None
        classes = self.classes_.tolist()
        if positive not in classes:
            raise InputError(f"positive={positive!r} is not one of the classes {classes}")
        return int(classes.index(positive))

    def _train_options(self, X: Any) -> dict[str, Any]:
        options = super()._train_options(X)
        positive = self._positive_place()
        if self._numbers_classes:
            options["positive"] = positive
        elif self.classes_.dtype.kind not in "Ub":
            label = free_names(["label"], set(as_frame(X, "X").columns))
            options["categorical"] = [*names(options.get("categorical"), "categorical"), *label]
        return options

    def _inspect_labels(self, y: Any, initial: Model | None) -> dict[str, Any]:
        distinct = _column(y).map_partitions(_distinct, meta=(None, object)).dropna().unique()
        self.classes_ = np.array(sorted(self._client().compute(distinct, sync=True)))
        count = len(self.classes_)
        if count < 2:
            raise InputError(f"a classifier needs at least 2 classes, but y has {count}")
        objective = str(self._params.get("objective") or ("binary:logistic" if count == 2 else "multi:softprob"))
        # Training stores the names of classes, and its messages use them. So it gets the labels as they are if it can
        # take them: text, bools and small integers, unless the model to continue knows its classes only by number.
        kind = self.classes_.dtype.kind
        named = kind in "iu" and np.abs(self.classes_).max() < 10**7 and objective.startswith(("binary:", "multi:"))
        self._numbers_classes = kind not in "Ub" and not (named and (initial is None or _names_classes(initial)))
        # A filter may leave out a class. With names, training would then give the model fewer outputs than `classes_`.
        if count > 2 and any((self.options or {}).get(name) for name in ("where", "valid_where")):
            self._numbers_classes = True
        return {"objective": objective, "num_class": count if objective.startswith("multi:") else None}

    def _encode(self, y: Any) -> Any:
        """Replace each label by the number of its class, unless training does that, in the same order."""
        if not self._numbers_classes:
            return y
        if isinstance(y, da.Array):
            return da.map_blocks(_number, y, self.classes_, dtype="float32")
        return _column(y).map_partitions(_number_series, self.classes_, meta=("label", "float32"))


def _names_classes(model: Model) -> bool:
    """Look for the list in xgbrun's attribute without loading the model, which the plugin is yet to check."""
    return re.search(rb'\],\\?"classes\\?":\[', model_bytes(model)) is not None


def _column(y: Any) -> Any:
    frame = as_frame(y, "y")
    if len(frame.columns) != 1:
        raise InputError(f"a classifier takes one column of labels, not {len(frame.columns)}")
    return frame[frame.columns[0]]


def _ones_like(y: Any) -> Any:
    if isinstance(y, da.Array):
        return da.ones_like(y if y.ndim == 1 else y[:, 0], dtype="float32")
    return y.map_partitions(_ones, meta=("weight", "float32"))


def _like(X: Any, values: Any) -> Collection:
    """Return `values` as an array if `X` is one."""
    if isinstance(X, da.Array):
        values = values.to_dask_array(lengths=X.chunks[0] if X.shape[0] >= 0 else None)
    return cast("Collection", values)


def _ones(part: Any) -> Any:
    return pd.Series(1, part.index, "float32", "weight")


def _distinct(labels: Any) -> Any:
    return labels.drop_duplicates().astype(object).rename(None)


def _number(labels: Any, classes: Any) -> Any:
    codes = pd.Index(classes).get_indexer(labels.ravel()).reshape(labels.shape)
    unknown = (codes < 0) & pd.notna(labels)
    if unknown.any():
        raise InputError(f"label {labels[unknown][0]} is in eval_set, but not in y")
    # A null label stays null, so that training reports it with its row.
    return np.where(codes < 0, np.nan, codes).astype("float32")


def _number_series(labels: Any, classes: Any) -> Any:
    return pd.Series(_number(labels.to_numpy(), classes), labels.index, name="label")


def _probabilities(margins: Any, classes: Any) -> Any:
    values = margins.to_numpy()
    if values.shape[1] == 1:
        values = np.hstack([np.zeros_like(values), values])
    odds = np.exp(values - values.max(axis=1, keepdims=True))
    return pd.DataFrame(odds / odds.sum(axis=1, keepdims=True), margins.index, classes)


def _decide(margins: Any, classes: Any) -> Any:
    values = margins.to_numpy()
    chosen = (values[:, 0] > 0).astype(int) if values.shape[1] == 1 else values.argmax(axis=1)
    return pd.Series(classes[chosen], margins.index, name="prediction")
