"""Train, tune and judge on a Ray Dataset, with one actor beside each rank."""

import contextlib
from collections.abc import Mapping
from typing import Any, Unpack

import ray
from ray.data import Dataset

from xgbrun._drive import drive
from xgbrun._encode import check_count
from xgbrun._errors import Error
from xgbrun._eval_result import EvalResult, parse_eval
from xgbrun._job import Job, name_sets, needs_gpu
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
from xgbrun._recovery import Recovery
from xgbrun._reports import Done
from xgbrun._result import Model, Result, parse_result
from xgbrun._search_result import CVResult, TuneResult, parse_cv, parse_tune
from xgbrun.ray._cluster import Cluster
from xgbrun.ray._engine import RayEngine
from xgbrun.ray._shares import Shares, materialize

type _Set = Dataset | Paths
type _Valid = _Set | list[_Set] | Mapping[str, _Set] | None


def train(
    data: Dataset | Paths,
    *,
    workers: int,
    cpus_per_worker: int = 1,
    valid: _Valid = None,
    **options: Unpack[NamedOptions],
) -> Result:
    """Train a model on `workers` actors that are reserved together, with `cpus_per_worker` CPUs each.

    If the device in `params` is a GPU, each actor also reserves one. An autoscaler is asked for what is missing.

    Every column of `data` without a role is a feature. The sets are materialized first.
    They may instead be the paths of files or tables, which the xgbrun workers then read themselves.
    """
    return parse_result(_run(TRAIN, data, valid, workers, cpus_per_worker, options))


def cv(data: _Set, *, workers: int, cpus_per_worker: int = 1, **options: Unpack[NamedCVOptions]) -> CVResult:
    """Cross-validate as `xgbrun.cv` does, with the data and the workers of `train`."""
    return parse_cv(_run(CV, data, None, workers, cpus_per_worker, options))


def tune(
    data: _Set, *, workers: int, cpus_per_worker: int = 1, valid: _Valid = None, **options: Unpack[NamedTuneOptions]
) -> TuneResult:
    """Search for parameters as `xgbrun.tune` does, with the data and the workers of `train`."""
    return parse_tune(_run(TUNE, data, valid, workers, cpus_per_worker, options))


def evaluate(
    model: Model, data: _Set, *, workers: int, cpus_per_worker: int = 1, **options: Unpack[NamedEvalOptions]
) -> EvalResult:
    """Judge a model as `xgbrun.evaluate` does, with the data and the workers of `train`."""
    return parse_eval(_run(EVALUATE, data, None, workers, cpus_per_worker, options, model))


def _run(
    kind: Kind,
    data: _Set,
    valid: _Valid,
    workers: int,
    cpus: int,
    options: Mapping[str, Any],
    model: Model | None = None,
) -> Done:
    workers = check_count("workers", workers)
    cpus = check_count("cpus_per_worker", cpus)
    named = name_sets(valid)
    sets: list[Any] = [data, *named.values()]
    paths = paths_of(sets)
    for each in sets:
        if not paths and not isinstance(each, Dataset):
            raise TypeError(f"a set must be a ray.data.Dataset or a path, not {type(each).__name__}")
    if not ray.is_initialized():
        raise Error("Ray is not running; call ray.init() first")
    cluster = Cluster(cpus, needs_gpu(options), Recovery.of(options, workers))
    cluster.check_can_fit()  # Before the sets are computed, which may take long.

    if paths:
        sets = []
        job = Job(options, named, paths=paths, kind=kind, model=model, workers=workers)
    else:
        sets = [materialize(each) for each in sets]
        job = Job(options, named, sets[0].columns() or (), kind=kind, model=model, workers=workers)
    with contextlib.closing(RayEngine(job, cluster, Shares(job, sets, workers))) as engine:
        return drive(job, engine)
