"""What scikit-learn's estimators on Dask have in common."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, cast

import dask.array as da
import distributed
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from xgbrun._arrays import feature_names
from xgbrun._options import Options
from xgbrun._predictor import Predictor, load
from xgbrun._result import Model, Result
from xgbrun._sklearn_forms import take_functions
from xgbrun.dask._fit import Rows, client_or_default, constant_like, eval_sets, set_keywords, weights_by_name
from xgbrun.dask._frames import Collection, as_frame, join
from xgbrun.dask._predict import predict
from xgbrun.dask._train import train

if TYPE_CHECKING:
    import xgboost

type IterationRange = tuple[int, int] | None

# xgboost's estimators take these keywords, which are not for the library. xgbrun always does what the first asks for.
_NOT_PARAMETERS = ("enable_categorical", "missing", "importance_type")
# These options of `train` may stand among the parameters, where scikit-learn's searches can set them.
_OPTIONS = ("min_delta", "train_metrics", "eta_schedule", "class_weight", "feature_weights", "callbacks", "maximize")
_RENAMED = {"n_jobs": "nthread", "random_state": "seed"}


class _Estimator(BaseEstimator):  # type: ignore[misc]
    result_: Result
    _loaded: Predictor | None = None
    """The model, if it comes from `load_model` and not from `fit`."""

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

    def __sklearn_is_fitted__(self) -> bool:
        return self._loaded is not None or hasattr(self, "result_")

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "client": None}

    def fit(
        self,
        X: Collection,
        y: Collection,
        *,
        sample_weight: Collection | None = None,
        base_margin: Collection | None = None,
        eval_set: Sequence[tuple[Collection, Collection]] | None = None,
        sample_weight_eval_set: Sequence[Collection] | None = None,
        base_margin_eval_set: Sequence[Collection] | None = None,
        xgb_model: Model | None = None,
        verbose: bool = True,
    ) -> Self:
        """Train on collections that are partitioned alike. The sets in `eval_set` are named validation_0 and so on."""
        training = Rows.of(X, label=y, weight=sample_weight, base_margin=base_margin)
        valid = eval_sets(eval_set, weight=sample_weight_eval_set, base_margin=base_margin_eval_set)
        return self._fit(training, valid, xgb_model, verbose)

    def _fit(self, training: Rows, valid: Mapping[str, Rows], xgb_model: Model | None, verbose: bool) -> Self:
        params, functions = take_functions(self._xgboost_params(), by_query="group" in training.roles)
        initial = (self.options or {}).get("init_model", xgb_model)
        with client_or_default(self.client) as client:
            params = self._inspect_labels(client, training.roles["label"], initial) | params
            sets = set_keywords(self._encode(training), {name: self._encode(rows) for name, rows in valid.items()})
            options: dict[str, Any] = {
                "params": params,
                "rounds": self.n_estimators,
                "early_stopping": self.early_stopping_rounds,
                "init_model": xgb_model,
                "progress": verbose,
                "missing": self._missing(),
                **functions,
                **self._train_options(training.features),
            }
            self.result_ = train(client, **sets, **options)
        self._loaded = None
        return self

    def get_booster(self) -> "xgboost.Booster":
        return self._model().booster()

    def save_model(self, path: str | os.PathLike[str]) -> None:
        """Write a stock XGBoost model, to a file whose name ends in .ubj or .json."""
        self._model().save(path)

    def load_model(self, model: Model) -> Self:
        """Take any XGBoost model, such as a file, in place of a fit. The parameters stay, `missing` among them."""
        self._loaded = load(model)
        self.__dict__.pop("result_", None)
        return self

    def evals_result(self) -> dict[str, dict[str, list[float]]]:
        if not hasattr(self, "result_"):
            raise NotFittedError("only fit gives the metrics of each round; a model's file does not hold them")
        return self.result_.history

    @property
    def best_iteration(self) -> int:
        """The last round that scores by default, counting from 0 as xgboost does."""
        booster = self.get_booster()
        return getattr(booster, "best_iteration", booster.num_boosted_rounds() - 1)

    @property
    def best_score(self) -> float:
        """The watched metric at that round. Only a model that was trained with early stopping has it."""
        return self.get_booster().best_score

    @property
    def n_features_in_(self) -> int:
        return self.get_booster().num_features()

    @property
    def feature_names_in_(self) -> Any:
        booster = self.get_booster()
        return np.array(booster.feature_names or feature_names(booster.num_features()), dtype=object)

    @property
    def feature_importances_(self) -> Any:
        """Each feature's `importance_type`, by default its mean gain, scaled to add up to 1."""
        scores = self.get_booster().get_score(importance_type=self._params.get("importance_type") or "gain")
        values = np.array([scores.get(name, 0.0) for name in self.feature_names_in_])
        return values / (values.sum() or 1)

    def predict(
        self,
        X: Collection,
        *,
        output_margin: bool = False,
        base_margin: Collection | None = None,
        iteration_range: IterationRange = None,
    ) -> Collection:
        """Return lazy predictions: an array for an array, else a Series, or a DataFrame for several outputs."""
        scores = self._scores(X, "margin" if output_margin else "value", base_margin, iteration_range)
        return like(X, scores[scores.columns[0]] if len(scores.columns) == 1 else scores)

    def _model(self) -> Result | Predictor:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} has no model; call fit or load_model first")
        return self._loaded or self.result_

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
        return options | {"feature_weights": weights_by_name(options.get("feature_weights"), X)}

    def _inspect_labels(self, client: Any, y: Any, initial: Model | None) -> dict[str, Any]:
        """Learn what fitting needs from the labels, and return default parameters."""
        return {}

    def _encode(self, rows: Rows) -> Rows:
        """Return a set with its labels as training takes them."""
        return rows

    def _scores(self, X: Any, output: Any, base_margin: Any, iteration_range: IterationRange) -> Any:
        # As in XGBoost's estimators, a range that ends at 0 means the rounds up to the best one.
        rounds: Any = (
            {"iteration_range": iteration_range} if iteration_range and iteration_range[1] else {"rounds": "best"}
        )
        with client_or_default(self.client) as client:
            scores = predict(
                client, self._model(), X, output=output, base_margin=base_margin, missing=self._missing(), **rounds
            )
        return scores.drop(columns="class", errors="ignore")

    def _compare(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Mapping[str, list[str]]]:
        """Put the predictions, the truth and the weights into one frame."""
        predictions = self.predict(X)
        weight = constant_like(predictions, 1) if sample_weight is None else sample_weight
        frame, columns = join(predictions, {"label": y, "weight": weight}, "X")
        return frame, {**columns, "prediction": list(as_frame(predictions, "X").columns)}

    def _compute(self, values: Any) -> Any:
        with client_or_default(self.client) as client:
            return client.compute(values, sync=True)


def like(X: Any, values: Any) -> Collection:
    """Return `values` as an array if `X` is one."""
    if isinstance(X, da.Array):
        values = values.to_dask_array(lengths=X.chunks[0] if X.shape[0] >= 0 else None)
    return cast("Collection", values)
