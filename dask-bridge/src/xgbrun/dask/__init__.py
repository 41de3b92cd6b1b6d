"""Train, tune, judge and score on Dask DataFrames and arrays, beside the workers that hold them."""

from typing import TYPE_CHECKING, Any

from xgbrun.dask._local import local_data, worker_dmatrix
from xgbrun.dask._predict import predict
from xgbrun.dask._run import run
from xgbrun.dask._train import cv, evaluate, train, tune

if TYPE_CHECKING:
    from xgbrun.dask._estimators import Classifier, Ranker, Regressor

__all__ = [
    "Classifier",
    "Ranker",
    "Regressor",
    "cv",
    "evaluate",
    "local_data",
    "predict",
    "run",
    "train",
    "tune",
    "worker_dmatrix",
]


def __getattr__(name: str) -> Any:
    """Keep scikit-learn, which is slow to import, out of the workers."""
    if name not in ("Classifier", "Ranker", "Regressor"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from xgbrun.dask import _estimators

    return getattr(_estimators, name)
