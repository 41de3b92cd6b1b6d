"""The keywords of each kind of job. None selects the default, and times are in seconds."""

import datetime
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from xgbrun._custom import Callback, Metric, MetricFunction, Objective
from xgbrun._result import Model

type Event = dict[str, Any]
type Names = str | Sequence[str]
type Value = str | float | datetime.date
type Values = Value | Sequence[Value]
type Version = int | str | datetime.date
type Rounds = int | Literal["best", "all"]


class _Common(TypedDict, total=False):
    """The keywords of every job."""

    where: str | None
    missing: Values | None
    positive: str | float | None

    as_of: Version | None
    table_versions: Mapping[Any, Version] | None
    allow_missing_columns: bool | None
    plain_files: bool | None
    text: Mapping[str, Any] | None

    threads: int | None
    max_restarts: int | None
    heartbeat_timeout: float | None
    join_timeout: float | None
    min_workers: int | None
    wait_for_hosts: float | None
    ring: Literal["tls", "plain"] | None
    interface: str | None
    ports: tuple[int, int] | None
    scratch: str | os.PathLike[str] | None
    memory: int | None
    storage: Literal["memory", "disk", "external"] | None

    progress: bool | None
    on_event: Callable[[Event], object] | None


class _Fitting(_Common, total=False):
    """The keywords of every job that fits models."""

    params: Mapping[str, Any] | None
    rounds: int | None
    early_stopping: int | None
    min_delta: float | None
    train_metrics: bool | None
    eta_schedule: str | Sequence[float] | None
    class_weight: Literal["balanced"] | None
    feature_weights: Mapping[str, float] | None
    split_by: str | None
    features: Names | None
    drop: Names | None
    categorical: Names | None
    init_model: Model | None
    sketch: Literal["global", "library"] | None
    obj: Objective | None
    custom_metric: MetricFunction | Metric | None
    maximize: bool | None


class _Validated(_Fitting, total=False):
    """The keywords of every job that makes one model."""

    valid_fraction: float | None
    valid_where: str | None
    max_time: float | None
    checkpoint: str | os.PathLike[str] | None
    checkpoint_every: float | None


class Options(_Validated, total=False):
    """The keywords that `train` takes on every engine. None selects the default. Times are in seconds."""

    callbacks: Sequence[Callback] | None


class CVOptions(_Fitting, total=False):
    """The keywords that `cv` takes on every engine."""

    search: Mapping[str, str | Iterable[Any]] | None
    folds: int | None
    time: str | None
    gap: str | float | datetime.timedelta | None
    rings: int | None


class TuneOptions(_Validated, CVOptions, total=False):
    """The keywords that `tune` takes on every engine."""

    trials: int | None
    seed: int | None


class EvalOptions(_Common, total=False):
    """The keywords that `evaluate` takes on every engine."""

    metric: Names | None
    threshold: float | None
    by: Names | None
    against: Model | None
    seed: int | None
    details: bool | None
    classes: Sequence[str | int] | None
    rounds: Rounds | None
    against_rounds: Rounds | None
    by_position: bool | None
    drop: Names | None
    codes: Names | None


class Roles(TypedDict, total=False):
    """The columns that are not features."""

    label: Names | None
    label_lower: str | None
    label_upper: str | None
    weight: str | None
    base_margin: Names | None
    group: str | None


class NamedOptions(Options, Roles, total=False):
    """The keywords of `train`, where the sets hold all their columns. The next three are those of the other jobs."""


class NamedCVOptions(CVOptions, Roles, total=False):
    pass


class NamedTuneOptions(TuneOptions, Roles, total=False):
    pass


class NamedEvalOptions(EvalOptions, Roles, total=False):
    pass


class Placement(TypedDict, total=False):
    """The keywords of a job whose workers xgbrun starts itself."""

    workers: int | None
    hosts: Names | os.PathLike[str] | None
    read_timeout: float | None
    local_data: bool | None


@dataclass(frozen=True)
class Kind:
    """A kind of job."""

    function: str
    keywords: frozenset[str]
    whole_method: str
    """The plugin's method that runs all of such a job."""
    rank_method: str
    """The one that runs one rank of it."""


TRAIN = Kind("train", NamedOptions.__optional_keys__, "Submit", "RunRank")
CV = Kind("cv", NamedCVOptions.__optional_keys__, "CV", "CV")
TUNE = Kind("tune", NamedTuneOptions.__optional_keys__, "Tune", "Tune")
EVALUATE = Kind("evaluate", NamedEvalOptions.__optional_keys__, "Evaluate", "Evaluate")

PLACEMENT = Placement.__optional_keys__
KEYWORDS = TRAIN.keywords | TUNE.keywords | EVALUATE.keywords | PLACEMENT
"""Those of any job."""
ROLES = tuple(Roles.__annotations__)
