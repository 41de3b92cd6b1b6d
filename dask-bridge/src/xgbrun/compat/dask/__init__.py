"""The interface of `xgboost.dask`, with xgbrun's training: `from xgbrun.compat import dask as dxgb`.

XGBoost's manual describes every name here, and docs/xgboost-dask.md lists what differs.
"""

from xgboost import Booster

from xgbrun.compat.dask._clients import CommunicatorContext
from xgbrun.compat.dask._estimators import (
    DaskXGBClassifier,
    DaskXGBRanker,
    DaskXGBRegressor,
    DaskXGBRFClassifier,
    DaskXGBRFRegressor,
)
from xgbrun.compat.dask._matrix import DaskDMatrix, DaskQuantileDMatrix
from xgbrun.compat.dask._predict import inplace_predict, predict
from xgbrun.compat.dask._train import TrainReturnT, train

__all__ = [
    "Booster",
    "CommunicatorContext",
    "DaskDMatrix",
    "DaskQuantileDMatrix",
    "DaskXGBClassifier",
    "DaskXGBRFClassifier",
    "DaskXGBRFRegressor",
    "DaskXGBRanker",
    "DaskXGBRegressor",
    "TrainReturnT",
    "inplace_predict",
    "predict",
    "train",
]
