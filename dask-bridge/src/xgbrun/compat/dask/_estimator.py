"""The base of the estimators of xgboost.dask: XGBoost's own, with `fit` and the predictions on a cluster."""

from collections.abc import Generator, Sequence
from typing import Any, Self

import dask.dataframe as dd
import distributed
import numpy as np
import xgboost
from sklearn.base import BaseEstimator
from xgboost.collective import Config

from xgbrun._errors import InputError
from xgbrun._options import Options
from xgbrun._sklearn_forms import take_functions
from xgbrun.compat.dask._clients import call
from xgbrun.compat.dask._matrix import DaskDMatrix, DaskQuantileDMatrix
from xgbrun.compat.dask._predict import inplace_predict, predict
from xgbrun.compat.dask._train import train
from xgbrun.dask._estimator import IterationRange
from xgbrun.dask._fit import Rows, eval_sets
from xgbrun.dask._frames import Collection

# The parameters of these estimators that are not for the library.
_OWN = ("coll_cfg", "options", "allow_group_split")


class _Estimator(xgboost.XGBModel):
    _client: distributed.Client | None = None

    def __init__(self, *, coll_cfg: Config | None = None, options: Options | None = None, **params: Any) -> None:
        """`options` is xgbrun's addition. It has further keywords for `xgbrun.dask.train`."""
        super().__init__(**params)
        self.coll_cfg = coll_cfg
        self.options = options

    @classmethod
    def _get_param_names(cls) -> list[str]:
        """scikit-learn would read only the signature of the last constructor."""
        own = BaseEstimator._get_param_names.__func__
        return sorted({name for base in cls.__mro__ if issubclass(base, xgboost.XGBModel) for name in own(base)})

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = BaseEstimator.get_params(self, deep=False) | getattr(self, "kwargs", {})
        if isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            params["random_state"] = int.from_bytes(self.random_state.bytes(3))
        return params

    def get_xgb_params(self) -> dict[str, Any]:
        return {name: value for name, value in super().get_xgb_params().items() if name not in _OWN}

    @property
    def client(self) -> distributed.Client:
        """The client that was assigned, or else the current one. It is not pickled."""
        return self._client or distributed.get_client()

    @client.setter
    def client(self, client: distributed.Client | None) -> None:
        self._client = client

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_client"}

    def __await__(self) -> Generator[Any, None, Self]:
        yield from ()
        return self

    def fit(
        self,
        X: Collection,
        y: Collection,
        *,
        sample_weight: Collection | None = None,
        base_margin: Collection | None = None,
        eval_set: Sequence[tuple[Collection, Collection]] | None = None,
        verbose: int | bool | None = True,
        xgb_model: xgboost.Booster | xgboost.XGBModel | str | None = None,
        sample_weight_eval_set: Sequence[Collection] | None = None,
        base_margin_eval_set: Sequence[Collection] | None = None,
        feature_weights: Any = None,
    ) -> Any:
        training = Rows.of(X, label=y, weight=sample_weight, base_margin=base_margin)
        valid = eval_sets(eval_set, weight=sample_weight_eval_set, base_margin=base_margin_eval_set)
        return self._fit(training, valid, verbose, xgb_model, feature_weights)

    def _fit(self, training: Rows, valid: dict[str, Rows], verbose: Any, xgb_model: Any, feature_weights: Any) -> Any:
        if feature_weights is not None and self.feature_weights is not None:
            raise InputError("feature_weights is given both to the estimator and to fit")
        given = self.get_xgb_params() | {"objective": self.objective, "eval_metric": self.eval_metric}
        params, functions = take_functions(given, by_query="group" in training.roles)

        def run(client: Any) -> Any:
            dtrain = self._matrix(
                client, training, self.feature_weights if feature_weights is None else feature_weights
            )
            evals = [
                (dtrain if rows.is_made_of_the_same(training) else self._matrix(client, rows), name)
                for name, rows in valid.items()
            ]
            output = train(
                client,
                params | self._inspect_labels(client, dtrain._rows.roles["label"]),
                dtrain,
                self.get_num_boosting_rounds(),
                evals=evals,
                early_stopping_rounds=self.early_stopping_rounds,
                xgb_model=xgb_model,
                verbose_eval=verbose,
                callbacks=self.callbacks,
                coll_cfg=self.coll_cfg,
                options=self.options,
                **functions,
            )
            self._Booster = output["booster"]
            self.evals_result_ = output["history"] or None  # type: ignore[assignment]
            return self

        return call(self._client, run)

    def _matrix(self, client: Any, rows: Rows, feature_weights: Any = None) -> DaskDMatrix:
        return DaskQuantileDMatrix(
            client=client,
            data=rows.features,
            missing=self.missing,
            feature_types=self.feature_types,
            feature_weights=feature_weights,
            **{"qid" if role == "group" else role: values for role, values in rows.roles.items()},
        )

    def _inspect_labels(self, client: Any, labels: Any) -> dict[str, Any]:
        """Return the parameters that follow from the labels."""
        return {}

    def predict(
        self,
        X: Collection,
        *,
        output_margin: bool = False,
        validate_features: bool = True,
        base_margin: Collection | None = None,
        iteration_range: IterationRange = None,
    ) -> Any:
        def run(client: Any) -> Any:
            scores = self._scores(client, X, output_margin, validate_features, base_margin, iteration_range)
            return scores if output_margin else self._decide(scores)

        return call(self._client, run)

    def apply(self, X: Collection, iteration_range: IterationRange = None) -> Any:  # type: ignore[override]
        def run(client: Any) -> Any:
            matrix, rounds = self._matrix(client, Rows.of(X)), self._rounds(iteration_range)
            return predict(client, self.get_booster(), matrix, pred_leaf=True, iteration_range=rounds)

        return call(self._client, run)

    def _scores(
        self, client: Any, X: Any, margins: bool, validate: bool, base_margin: Any, rounds: IterationRange
    ) -> Any:
        scores = inplace_predict(
            client,
            self.get_booster(),
            X,
            iteration_range=self._rounds(rounds),
            predict_type="margin" if margins else "value",
            missing=self.missing,
            validate_features=validate,
            base_margin=base_margin,
        )
        return scores.to_dask_array() if isinstance(scores, dd.DataFrame) else scores

    def _rounds(self, given: IterationRange) -> tuple[int, int]:
        """By default, an estimator scores with the rounds up to the best one."""
        if given is not None and given[1] != 0:
            return given
        return 0, getattr(self.get_booster(), "best_iteration", -1) + 1

    def _decide(self, scores: Any) -> Any:
        return scores
