"""Jobs with one rank beside each Dask worker: training, cross-validation, tuning and judging a model."""

import contextlib
import math
from collections.abc import Generator, Mapping, Sequence
from typing import Any, TypedDict, Unpack

import dask.array as da
import distributed

from xgbrun._drive import drive
from xgbrun._errors import InputError
from xgbrun._eval_result import EvalResult, parse_eval
from xgbrun._job import Job, Task, name_sets
from xgbrun._options import CV, EVALUATE, ROLES, TRAIN, TUNE, CVOptions, EvalOptions, Kind, Names, Options, TuneOptions
from xgbrun._paths import Paths, paths_of
from xgbrun._reports import Done, News
from xgbrun._result import Model, Result, parse_result
from xgbrun._roles import Columns, as_options, renamed_as, split_valid
from xgbrun._search_result import CVResult, TuneResult, parse_cv, parse_tune
from xgbrun.dask import _cluster
from xgbrun.dask._attempt import Attempt
from xgbrun.dask._frames import Collection, is_collection, join
from xgbrun.dask._shares import Partitions
from xgbrun.dask._workers import Workers, parse_workers

type Set = Collection | Paths | tuple[Collection, Collection | Mapping[str, Collection]]
type Valid = Set | list[Set] | Mapping[str, Set] | None


class _DaskOptions(TypedDict, total=False):
    """The keywords that every job has on Dask. `train` describes them."""

    weight: str | Collection | None
    group: str | Collection | None
    base_margin: Names | Collection | None
    label_lower: str | Collection | None
    label_upper: str | Collection | None
    workers: int | Sequence[str] | None


class _TrainOptions(Options, _DaskOptions, total=False):
    pass


class _CVOptions(CVOptions, _DaskOptions, total=False):
    pass


class _TuneOptions(TuneOptions, _DaskOptions, total=False):
    pass


class _EvalOptions(EvalOptions, _DaskOptions, total=False):
    pass


def train(
    client: distributed.Client,
    data: Collection | Paths,
    label: Names | Collection | None = None,
    *,
    valid: Valid = None,
    **options: Unpack[_TrainOptions],
) -> Result:
    """Train a model, with one rank beside each Dask worker.

    Every column of `data` without a role is a feature. A role is given by the name of its column,
    or as a collection that is partitioned like `data`. A validation set then brings its own, as
    `(features, labels)` or `(features, {"label": ..., "weight": ...})`. It need not have weights.

    The sets may instead be the paths of files or tables, which the xgbrun workers then read themselves.

    `workers` is how many workers the job wants, or a list of their addresses or names. By default it takes
    all that there are. A cluster that adapts is asked for them. After a loss the job goes on with the rest,
    if they are at least `min_workers`.
    """
    return parse_result(_run(TRAIN, client, data, valid, {**options, "label": label}))


def cv(
    client: distributed.Client,
    data: Collection | Paths,
    label: Names | Collection | None = None,
    **options: Unpack[_CVOptions],
) -> CVResult:
    """Cross-validate as `xgbrun.cv` does, with the data and the workers of `train`."""
    return parse_cv(_run(CV, client, data, None, {**options, "label": label}))


def tune(
    client: distributed.Client,
    data: Collection | Paths,
    label: Names | Collection | None = None,
    *,
    valid: Valid = None,
    **options: Unpack[_TuneOptions],
) -> TuneResult:
    """Search for parameters as `xgbrun.tune` does, with the data and the workers of `train`."""
    return parse_tune(_run(TUNE, client, data, valid, {**options, "label": label}))


def evaluate(
    client: distributed.Client,
    model: Model,
    data: Collection | Paths,
    label: Names | Collection | None = None,
    **options: Unpack[_EvalOptions],
) -> EvalResult:
    """Judge a model as `xgbrun.evaluate` does, with the data and the workers of `train`."""
    return parse_eval(_run(EVALUATE, client, data, None, {**options, "label": label}, model))


def _run(
    kind: Kind, client: Any, data: Collection | Paths, valid: Valid, options: dict[str, Any], model: Model | None = None
) -> Done:
    _cluster.check_client(client)
    workers, worker_names = parse_workers(options.pop("workers", None))
    roles = {role: options.get(role) for role in ROLES}
    role_collections = {role: values for role, values in roles.items() if is_collection(values)}
    named = name_sets(valid)
    paths = paths_of([data, *named.values()])
    if paths:
        if role_collections:
            raise InputError(f"with paths, {next(iter(role_collections))} must be the name of a column")
        frames = []
        job = Job({**options, **roles}, named, paths=paths, kind=kind, model=model, workers=workers)
    else:
        frame, columns = join(data, role_collections, "data")
        roles |= as_options(columns)
        frames = [frame, *(_join_valid(given, name, columns) for name, given in named.items())]
        from_array = isinstance(data, da.Array)
        job = Job(
            {**options, **roles}, named, frame.columns, kind=kind, model=model, workers=workers, from_array=from_array
        )

    sets = [(name, _prepare(client, job, name, each)) for name, each in zip(job.sets, frames, strict=False)]
    with contextlib.closing(_Dask(client, job, worker_names, sets)) as engine:
        return drive(job, engine)


def _join_valid(given: Any, name: str, columns: Columns) -> Any:
    """Give a validation set the same columns for its roles as the training set has."""
    features, roles = split_valid(given, name, columns)
    frame, own = join(features, roles, f'the set "{name}"')
    renamed = renamed_as(own, columns)
    return frame.rename(columns=renamed) if renamed else frame


def _prepare(client: Any, job: Job, name: str, frame: Any) -> Partitions:
    job.check_group(frame.columns, name)
    dropped = [column for column in job.dropped if column in frame.columns]
    if dropped:
        frame = frame.drop(columns=dropped)
    if job.group is not None and frame.npartitions > 1 and _splits_queries(client, frame[job.group]):
        # Unlike the default, this shuffle gives rows the same order every time, which a checkpoint relies on.
        frame = frame.shuffle(job.group, shuffle_method="tasks")
    return Partitions(frame)


def _splits_queries(client: Any, queries: Any) -> bool:
    """Tell whether any query has rows in two partitions."""
    distinct = queries.map_partitions(_distinct, meta=(queries.name, "str"))
    listed, different = client.compute([distinct.size, distinct.nunique()], sync=True)
    return bool(listed > different)


def _distinct(queries: Any) -> Any:
    return queries.dropna().drop_duplicates().astype("str")  # Partitions may disagree on their categories.


class _Dask(Workers):
    """The engine of one job."""

    def __init__(self, client: Any, job: Job, names: set[str] | None, sets: Sequence[tuple[str, Partitions]]) -> None:
        # A partition is not split, so a worker beyond their number would get no rows.
        super().__init__(client, names, job.on_gpu, most_useful=len(sets[0][1]) if sets else math.inf)
        self._sets = sets

    def attempt(self, task: Task, workers: Sequence[str]) -> Generator[News]:
        try:
            yield from Attempt(self._client, self.hold(workers), self._sets).run(task)
        finally:
            self.forget_answers()
