"""Jobs with one rank beside each Dask worker: training, cross-validation, tuning and judging a model."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any, TypedDict, Unpack

import distributed

from xgbrun._drive import drive
from xgbrun._encode import check_count
from xgbrun._errors import Error, InputError
from xgbrun._eval_result import EvalResult, parse_eval
from xgbrun._job import Job, Task, name_sets
from xgbrun._options import CV, EVALUATE, ROLES, TRAIN, TUNE, CVOptions, EvalOptions, Kind, Names, Options, TuneOptions
from xgbrun._paths import Paths, paths_of
from xgbrun._reports import Done, News
from xgbrun._result import Model, Result, parse_result
from xgbrun._search_result import CVResult, TuneResult, parse_cv, parse_tune
from xgbrun.dask import _cluster
from xgbrun.dask._attempt import Attempt
from xgbrun.dask._frames import Collection, is_collection, join
from xgbrun.dask._shares import Partitions

type Set = Collection | Paths | tuple[Collection, Collection | Mapping[str, Collection]]
type Valid = Set | list[Set] | Mapping[str, Set] | None


class _DaskOptions(TypedDict, total=False):
    """The keywords that every job has on Dask. `train` describes them."""

    weight: str | Collection | None
    group: str | Collection | None
    base_margin: Names | Collection | None
    label_lower: str | Collection | None
    label_upper: str | Collection | None
    workers: Sequence[str] | None
    min_workers: int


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

    `workers` limits the job to those addresses or names. After a loss it waits `join_timeout` for
    a replacement, and then goes on with the rest if they are at least `min_workers`.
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
    workers = options.pop("workers", None)
    min_workers = check_count("min_workers", options.pop("min_workers", 1))
    roles = {role: options.get(role) for role in ROLES}
    role_collections = {role: values for role, values in roles.items() if is_collection(values)}
    named = name_sets(valid)
    paths = paths_of([data, *named.values()])
    if paths:
        if role_collections:
            raise InputError(f"with paths, {next(iter(role_collections))} must be the name of a column")
        frames = []
        job = Job({**options, **roles}, named, paths=paths, kind=kind, model=model)
    else:
        frame, columns = join(data, role_collections, "data")
        roles |= {role: names[0] if len(names) == 1 else names for role, names in columns.items()}
        frames = [frame, *(_join_valid(given, name, columns) for name, given in named.items())]
        job = Job({**options, **roles}, named, frame.columns, kind=kind, model=model)

    cluster = _Workers(client, workers, min_workers, job.slot_wait)
    sets = [(name, _prepare(client, job, name, each)) for name, each in zip(job.sets, frames, strict=False)]

    def attempt(task: Task) -> Generator[News]:
        yield from Attempt(client, cluster.choose(), sets).run(task)

    return drive(job, attempt)


def _join_valid(given: Any, name: str, columns: Mapping[str, list[str]]) -> Any:
    """Give a validation set the same columns for its roles as the training set has."""
    is_pair = isinstance(given, tuple) and len(given) == 2
    features, roles = given if is_pair else (given, {})
    if not isinstance(roles, Mapping):
        roles = {"label": roles}
    if roles.keys() not in (columns.keys(), columns.keys() - {"weight"}):
        wanted = ", ".join(f'"{role}": ...' for role in ROLES if role in columns)
        form = f"(features, {{{wanted}}})" if columns else "one collection with all its columns"
        raise InputError(f'the set "{name}" must have the roles of the training set; give it as {form}')
    frame, own = join(features, roles, f'the set "{name}"')
    renamed = {
        old: new for role in own for old, new in zip(own[role], columns[role], strict=False) if old not in columns[role]
    }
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


class _Workers:
    """Chooses the workers of each attempt."""

    def __init__(self, client: Any, wanted: Sequence[str] | None, fewest: int, timeout: float) -> None:
        if wanted is not None and (isinstance(wanted, str | int) or not wanted):
            raise InputError("workers must be a list of the addresses or names of Dask workers")
        self._client = client
        self._fewest = fewest
        self._timeout = timeout
        self._wanted = None if wanted is None else {str(name) for name in wanted}
        self._size = 0
        """The number of workers in the last attempt, or 0 before the first."""

    def choose(self) -> list[_cluster.Slot]:
        """After a loss, keep the size of the last attempt, so that even the library's sketch gives the same model."""
        expected = self._size or max(self._fewest, len(self._wanted or ()))
        slots = _cluster.find_slots(self._client, self._wanted, expected, self._timeout)
        needed = self._fewest if self._size else expected
        if len(slots) < needed:
            raise Error(f"{len(slots)} Dask workers answered within {self._timeout:g} s, but the job needs {needed}")
        if self._size:
            slots = slots[: self._size]
        self._size = len(slots)
        return slots
