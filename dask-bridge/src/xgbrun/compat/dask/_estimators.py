"""The five estimators of xgboost.dask."""

from collections.abc import Sequence
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import xgboost
from sklearn.base import ClassifierMixin, RegressorMixin

from xgbrun._errors import InputError
from xgbrun.compat.dask._clients import call
from xgbrun.compat.dask._estimator import _Estimator
from xgbrun.dask._estimator import IterationRange
from xgbrun.dask._fit import Rows, eval_sets, find_classes
from xgbrun.dask._frames import Collection

_FOREST_DEFAULTS = {"learning_rate": 1, "subsample": 0.8, "colsample_bynode": 0.8, "reg_lambda": 1e-5}


class DaskXGBRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """As `xgboost.dask.DaskXGBRegressor`."""

    __module__ = "xgbrun.compat.dask"


class DaskXGBClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """As `xgboost.dask.DaskXGBClassifier`. The classes are 0, 1 and so on."""

    __module__ = "xgbrun.compat.dask"

    @property
    def classes_(self) -> Any:
        return np.arange(self.n_classes_)

    def predict_proba(
        self,
        X: Collection,
        validate_features: bool = True,
        base_margin: Collection | None = None,
        iteration_range: IterationRange = None,
    ) -> Any:
        def run(client: Any) -> Any:
            if self.objective == "multi:softmax":
                raise InputError("a model with the objective multi:softmax gives no probabilities")
            scores = self._scores(client, X, False, validate_features, base_margin, iteration_range)
            if scores.ndim == 2:
                return scores
            positive = scores.to_dask_array() if isinstance(scores, dd.Series) else scores
            return da.map_blocks(_both_classes, positive, new_axis=1, chunks=(*positive.chunks, (2,)), dtype="float32")

        return call(self._client, run)

    def _inspect_labels(self, client: Any, labels: Any) -> dict[str, Any]:
        """As in xgboost.dask, the number of classes alone decides the objective."""
        classes = find_classes(client, labels)
        if not set(classes.tolist()) <= set(range(max(len(classes), 2))):
            raise InputError(
                f"the classes must be 0, 1 and so on, not {classes[:10].tolist()}; xgbrun.dask.Classifier takes any"
            )
        self.n_classes_ = max(len(classes), 2)
        objective = "multi:softprob" if self.n_classes_ > 2 else "binary:logistic"
        if not callable(self.objective):
            self.objective = objective
        return {"objective": objective, "num_class": self.n_classes_ if self.n_classes_ > 2 else None}

    def _decide(self, scores: Any) -> Any:
        if scores.ndim == 2 and (self.n_classes_ > 2 or self.objective == "multi:softprob"):
            return scores.map_blocks(np.argmax, 1, drop_axis=1, dtype=int)
        # multi:softmax gives the class itself. Otherwise, each target has two classes.
        return (scores if self.objective == "multi:softmax" else scores > 0.5).astype(int)


def _both_classes(positive: Any) -> Any:
    return np.column_stack([1 - positive, positive])


class DaskXGBRanker(_Estimator):
    """As `xgboost.dask.DaskXGBRanker`. xgbrun keeps every query whole, whatever `allow_group_split` is."""

    __module__ = "xgbrun.compat.dask"
    _estimator_type = "ranker"

    def __init__(self, *, objective: Any = "rank:ndcg", allow_group_split: bool = False, **params: Any) -> None:
        super().__init__(objective=objective, **params)
        self.allow_group_split = allow_group_split

    def fit(
        self,
        X: Collection,
        y: Collection,
        *,
        group: None = None,
        qid: Collection | None = None,
        sample_weight: Collection | None = None,
        base_margin: Collection | None = None,
        eval_set: Sequence[tuple[Collection, Collection]] | None = None,
        eval_group: None = None,
        eval_qid: Sequence[Collection] | None = None,
        verbose: int | bool | None = False,
        xgb_model: xgboost.Booster | xgboost.XGBModel | str | None = None,
        sample_weight_eval_set: Sequence[Collection] | None = None,
        base_margin_eval_set: Sequence[Collection] | None = None,
        feature_weights: Any = None,
    ) -> Any:
        if qid is None or group is not None or eval_group is not None:
            raise InputError("a ranker on Dask takes each row's query as qid and eval_qid, and not the sizes of groups")
        training = Rows.of(X, label=y, weight=sample_weight, base_margin=base_margin, group=qid)
        valid = eval_sets(eval_set, weight=sample_weight_eval_set, base_margin=base_margin_eval_set, group=eval_qid)
        return self._fit(training, valid, verbose, xgb_model, feature_weights)


class _Forest(_Estimator):
    """A random forest is one round of `n_estimators` trees."""

    def __init__(self, **params: Any) -> None:
        super().__init__(**_FOREST_DEFAULTS | params)

    def get_xgb_params(self) -> dict[str, Any]:
        return super().get_xgb_params() | {"num_parallel_tree": super().get_num_boosting_rounds()}

    def get_num_boosting_rounds(self) -> int:
        return 1


class DaskXGBRFRegressor(DaskXGBRegressor, _Forest):
    """As `xgboost.dask.DaskXGBRFRegressor`."""

    __module__ = "xgbrun.compat.dask"


class DaskXGBRFClassifier(DaskXGBClassifier, _Forest):
    """As `xgboost.dask.DaskXGBRFClassifier`."""

    __module__ = "xgbrun.compat.dask"
