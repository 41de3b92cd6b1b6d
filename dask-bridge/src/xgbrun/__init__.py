"""Train, tune, judge and score XGBoost models, on any number of workers.

The functions here take paths, local frames and arrays. For data that lives in a cluster, import `xgbrun.dask`,
`xgbrun.ray` or `xgbrun.spark`.
"""

from xgbrun._custom import Metric
from xgbrun._errors import Error, InputError, LostError
from xgbrun._eval_result import CalibrationBin, Comparison, Difference, EvalResult, Segment
from xgbrun._local import cv, evaluate, train, tune
from xgbrun._options import CVOptions, EvalOptions, Options, TuneOptions
from xgbrun._predictor import PredictOptions, Predictor, load
from xgbrun._result import Result, Worker
from xgbrun._search_result import Candidate, CVResult, Period, Stretch, Trial, TuneResult

__all__ = [
    "CVOptions",
    "CVResult",
    "CalibrationBin",
    "Candidate",
    "Comparison",
    "Difference",
    "Error",
    "EvalOptions",
    "EvalResult",
    "InputError",
    "LostError",
    "Metric",
    "Options",
    "Period",
    "PredictOptions",
    "Predictor",
    "Result",
    "Segment",
    "Stretch",
    "Trial",
    "TuneOptions",
    "TuneResult",
    "Worker",
    "cv",
    "evaluate",
    "load",
    "train",
    "tune",
]
