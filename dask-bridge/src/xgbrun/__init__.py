"""Train, tune and judge XGBoost models, on any number of workers.

The functions here take paths and local frames. For data that lives in a cluster, import `xgbrun.dask`, `xgbrun.ray`
or `xgbrun.spark`.
"""

from xgbrun._errors import Error, InputError, LostError
from xgbrun._eval_result import CalibrationBin, Comparison, Difference, EvalResult, Segment
from xgbrun._local import cv, evaluate, train, tune
from xgbrun._options import CVOptions, EvalOptions, Options, TuneOptions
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
    "Options",
    "Period",
    "Result",
    "Segment",
    "Stretch",
    "Trial",
    "TuneOptions",
    "TuneResult",
    "Worker",
    "cv",
    "evaluate",
    "train",
    "tune",
]
