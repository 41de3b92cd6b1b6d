"""Distributed XGBoost training on data that lives in a Dask, Ray or Spark cluster.

Import `xgbrun.dask`, `xgbrun.ray` or `xgbrun.spark`. This module has what they share.
"""

from xgbrun._errors import Error, InputError, LostError
from xgbrun._job import Options
from xgbrun._result import Result, Worker

__all__ = ["Error", "InputError", "LostError", "Options", "Result", "Worker"]
