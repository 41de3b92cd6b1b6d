"""Jobs on Spark: the driver's side."""

from collections.abc import Mapping
from typing import Any, Unpack

from pyspark.errors import PySparkRuntimeError
from pyspark.sql import DataFrame, SparkSession

from xgbrun._drive import drive
from xgbrun._encode import check_count
from xgbrun._errors import Error
from xgbrun._eval_result import EvalResult, parse_eval
from xgbrun._job import Job, name_sets
from xgbrun._options import (
    CV,
    EVALUATE,
    TRAIN,
    TUNE,
    Kind,
    NamedCVOptions,
    NamedEvalOptions,
    NamedOptions,
    NamedTuneOptions,
)
from xgbrun._paths import Paths, paths_of
from xgbrun._reports import Done
from xgbrun._result import Model, Result, parse_result
from xgbrun._search_result import CVResult, TuneResult, parse_cv, parse_tune
from xgbrun.spark._engine import SparkEngine

type _Set = DataFrame | Paths
type _Valid = _Set | list[_Set] | Mapping[str, _Set] | None


def train(
    data: DataFrame | Paths,
    *,
    workers: int,
    valid: _Valid = None,
    **options: Unpack[NamedOptions],
) -> Result:
    """Train a model in a stage of `workers` tasks, with `spark.task.cpus` threads each.

    Every column of `data` without a role is a feature. There is no need to assemble vectors.
    The sets may instead be the paths of files or tables, which the xgbrun workers then read themselves.
    """
    return parse_result(_run(TRAIN, data, valid, workers, options))


def cv(data: _Set, *, workers: int, **options: Unpack[NamedCVOptions]) -> CVResult:
    """Cross-validate as `xgbrun.cv` does, with the data and the workers of `train`."""
    return parse_cv(_run(CV, data, None, workers, options))


def tune(data: _Set, *, workers: int, valid: _Valid = None, **options: Unpack[NamedTuneOptions]) -> TuneResult:
    """Search for parameters as `xgbrun.tune` does, with the data and the workers of `train`."""
    return parse_tune(_run(TUNE, data, valid, workers, options))


def evaluate(model: Model, data: _Set, *, workers: int, **options: Unpack[NamedEvalOptions]) -> EvalResult:
    """Judge a model as `xgbrun.evaluate` does, with the data and the workers of `train`."""
    return parse_eval(_run(EVALUATE, data, None, workers, options, model))


def _run(
    kind: Kind, data: _Set, valid: _Valid, workers: int, options: Mapping[str, Any], model: Model | None = None
) -> Done:
    workers = check_count("workers", workers)
    named = name_sets(valid)
    sets: list[Any] = [data, *named.values()]
    paths = paths_of(sets)
    if paths:
        sets = []
    for each in sets:
        if not isinstance(each, DataFrame):
            raise TypeError(f"a set must be a pyspark.sql.DataFrame or a path, not {type(each).__name__}")
    job = Job(options, named, () if paths else sets[0].columns, paths, kind=kind, model=model, workers=workers)
    session = _active_session() if paths else sets[0].sparkSession
    return drive(job, SparkEngine(session, job, sets, workers))


def _active_session() -> SparkSession:
    try:
        return SparkSession.active()
    except PySparkRuntimeError:
        raise Error("Spark is not running; start a SparkSession first") from None
