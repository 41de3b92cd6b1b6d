"""Train, tune, judge and score on a Spark DataFrame, with one task beside each rank. Also Spark ML's estimators."""

import importlib
from typing import TYPE_CHECKING, Any

from xgbrun.spark._predict import predict
from xgbrun.spark._train import cv, evaluate, train, tune

if TYPE_CHECKING:
    from xgbrun.spark._ml_estimators import Classifier, Ranker, Regressor
    from xgbrun.spark._ml_models import ClassifierModel, RankerModel, RegressorModel

__all__ = [
    "Classifier",
    "ClassifierModel",
    "Ranker",
    "RankerModel",
    "Regressor",
    "RegressorModel",
    "cv",
    "evaluate",
    "predict",
    "train",
    "tune",
]


def __getattr__(name: str) -> Any:
    """Import Spark ML on first use. It brings SciPy and more, and every task imports this package."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "_ml_models" if name.endswith("Model") else "_ml_estimators"
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
