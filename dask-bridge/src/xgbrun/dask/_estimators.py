"""scikit-learn's regressor and ranker on Dask. The classifier has a file of its own."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from xgbrun._errors import InputError
from xgbrun._result import Model
from xgbrun.dask._classifier import Classifier
from xgbrun.dask._estimator import _Estimator
from xgbrun.dask._fit import Rows, eval_sets
from xgbrun.dask._frames import Collection

__all__ = ["Classifier", "Ranker", "Regressor"]


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A regressor on Dask collections. Several columns in `y` give one model with several targets."""

    __module__ = "xgbrun.dask"

    def score(self, X: Collection, y: Collection, sample_weight: Collection | None = None) -> float:
        """Return R², averaged over the targets and computed on the cluster."""
        frame, columns = self._compare(X, y, sample_weight)
        frame = frame.astype("float64")
        weight = frame[columns["weight"][0]]
        sums = []  # For each target: the squared errors of the predictions, and then those of the mean.
        for label, prediction in zip(columns["label"], columns["prediction"], strict=True):
            mean = (frame[label] * weight).sum() / weight.sum()
            sums += [((frame[label] - other) ** 2 * weight).sum() for other in (frame[prediction], mean)]
        errors, spreads = np.reshape(self._compute(sums), (-1, 2)).T
        scores = [
            1 - error / spread if spread else float(error == 0) for error, spread in zip(errors, spreads, strict=True)
        ]
        return float(np.mean(scores))


class Ranker(_Estimator):
    """A ranker on Dask collections. The objective is rank:ndcg unless the parameters name another."""

    __module__ = "xgbrun.dask"

    def fit(
        self,
        X: Collection,
        y: Collection,
        *,
        qid: Collection | None = None,
        sample_weight: Collection | None = None,
        base_margin: Collection | None = None,
        eval_set: Sequence[tuple[Collection, Collection]] | None = None,
        eval_qid: Sequence[Collection] | None = None,
        sample_weight_eval_set: Sequence[Collection] | None = None,
        base_margin_eval_set: Sequence[Collection] | None = None,
        xgb_model: Model | None = None,
        verbose: bool = True,
    ) -> Self:
        """`qid` has each row's query, as integers or text, in any order. The rows of a query must have one weight."""
        if qid is None or (eval_set and eval_qid is None):
            raise InputError("a ranker needs each row's query, as qid and, for the sets of eval_set, as eval_qid")
        training = Rows.of(X, label=y, weight=sample_weight, base_margin=base_margin, group=qid)
        valid = eval_sets(eval_set, weight=sample_weight_eval_set, base_margin=base_margin_eval_set, group=eval_qid)
        return self._fit(training, valid, xgb_model, verbose)

    def _inspect_labels(self, client: Any, y: Any, initial: Model | None) -> dict[str, Any]:
        return {"objective": "rank:ndcg"} if initial is None else {}
