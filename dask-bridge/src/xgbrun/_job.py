"""The options of a training job, and their form for the plugin. The Go side checks their values."""

import dataclasses
import datetime
import difflib
import json
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from xgbrun._columns import expand_files, unused
from xgbrun._errors import InputError
from xgbrun._paths import absolute
from xgbrun._result import Model, model_bytes

type Event = dict[str, Any]
type Names = str | Sequence[str]
type Value = str | float | datetime.date
type Values = Value | Sequence[Value]
type Version = int | str | datetime.date

DEFAULT_ROUNDS = 100
DEFAULT_MAX_RESTARTS = 3
DEFAULT_SLOT_WAIT = 30.0


class Options(TypedDict, total=False):
    """The keywords that `train` takes on every engine. None selects the default. Times are in seconds."""

    params: Mapping[str, Any] | None
    rounds: int | None
    early_stopping: int | None
    min_delta: float | None
    train_metrics: bool | None
    eta_schedule: str | Sequence[float] | None
    class_weight: Literal["balanced"] | None
    feature_weights: Mapping[str, float] | None
    valid_fraction: float | None
    valid_where: str | None
    split_by: str | None
    where: str | None
    features: Names | None
    drop: Names | None
    categorical: Names | None
    positive: str | float | None
    missing: Values | None
    max_time: float | None
    init_model: Model | None
    sketch: Literal["global", "library"] | None
    checkpoint: str | os.PathLike[str] | None
    checkpoint_every: float | None

    as_of: Version | None
    table_versions: Mapping[Any, Version] | None
    allow_missing_columns: bool | None
    plain_files: bool | None
    text: Mapping[str, Any] | None

    threads: int | None
    max_restarts: int | None
    heartbeat_timeout: float | None
    join_timeout: float | None
    ring: Literal["tls", "plain"] | None
    interface: str | None
    ports: tuple[int, int] | None
    scratch: str | os.PathLike[str] | None
    memory: int | None
    storage: Literal["memory", "disk", "external"] | None

    progress: bool | None
    on_event: Callable[[Event], object] | None


class Roles(TypedDict, total=False):
    """The columns that are not features."""

    label: Names | None
    label_lower: str | None
    label_upper: str | None
    weight: str | None
    base_margin: Names | None
    group: str | None


class NamedOptions(Options, Roles, total=False):
    """The keywords of an engine whose sets hold all their columns."""


KEYWORDS = frozenset(NamedOptions.__optional_keys__)
ROLES = tuple(Roles.__annotations__)


@dataclass(frozen=True)
class Task:
    """What the ranks of one attempt are given. Only the first needs the model and the checkpoint."""

    job: str
    init_model: bytes | None = None
    checkpoint: bytes | None = None
    left_out: Sequence[str] = ()
    """The columns that the engine does not send."""

    def of(self, index: int) -> "Task":
        """Return the part of the task that the rank `index` needs."""
        return self if index == 0 else Task(self.job, left_out=self.left_out)

    def within(self, seconds: float) -> "Task":
        """Return the task with another limit on its time. A limit of 0 would be none."""
        job = json.loads(self.job) | {"max_time": f"{max(seconds, 0.001):f}s"}
        return dataclasses.replace(self, job=json.dumps(job))


class Job:
    """A training job, as the caller's process holds it."""

    def __init__(
        self,
        options: Mapping[str, Any],
        valid: Iterable[str],
        columns: Collection[str] = (),
        paths: Sequence[list[str]] = (),
    ) -> None:
        """`valid` names the validation sets. Give the `columns` of the training set, or the `paths` of each set."""
        given = {name: value for name, value in options.items() if value is not None}
        _check_keywords(options)
        for name in ("rounds", "threads"):  # In a job, 0 would mean the default.
            if name in given:
                check_count(name, given[name])
        self.rounds: int = given.get("rounds", DEFAULT_ROUNDS)
        self.max_restarts = check_count("max_restarts", given.get("max_restarts", DEFAULT_MAX_RESTARTS), least=0)
        self.refills = "max_restarts" not in given
        """Whether only restarts in a row without progress count."""
        self.max_time: float | None = given.get("max_time")
        self.slot_wait: float = given.get("join_timeout", DEFAULT_SLOT_WAIT)
        self.progress: bool = given.get("progress", True)
        self.on_event: Callable[[Event], object] | None = given.get("on_event")

        self.group: str | None = given.get("group", given.get("split_by"))
        if "features" in given and not names(given["features"], "features"):  # In a job, that would mean all.
            raise InputError("features names no column; leave it out to use all of them")
        for name in ("features", "drop"):
            given[name] = expand_files(names(given.get(name), name), columns)
        self.dropped = unused(
            columns,
            roles=[name for role in (*ROLES, "categorical", "split_by") for name in names(given.get(role), role)],
            features=given["features"],
            drop=given["drop"],
            filters=" ".join(predicate(given[name], name) for name in ("where", "valid_where") if name in given),
        )
        """Columns for the engine to leave out, so that they are neither read nor converted."""
        for name in ("as_of", "table_versions"):
            if name in given and not paths:
                raise InputError(f"{name} applies to a table that is given by its path, not to a frame")

        self.sets = ["train", *valid]
        init_model = model_bytes(given["init_model"]) if "init_model" in given else None
        self.task = Task(_encode(given, self.sets[1:], paths), init_model, left_out=self.dropped)

    def check_group(self, columns: Collection[str], set_name: str) -> None:
        """Refuse a set that cannot be divided into queries, before an engine tries."""
        if self.group is not None and self.group not in columns:
            is_field = self.group.partition(".")[0] in columns
            hint = "; if it is a field of a struct, make it a column of its own" if is_field else ""
            raise InputError(f'group "{self.group}" is missing from the set "{set_name}"{hint}', column=self.group)


def _check_keywords(options: Iterable[str]) -> None:
    for name in options:
        if name not in KEYWORDS:
            close = difflib.get_close_matches(name, KEYWORDS, n=1)
            hint = f"did you mean {close[0]!r}?" if close else "XGBoost's parameters go in params"
            raise TypeError(f"train() has no option {name!r}; {hint}")


def check_count(name: str, value: Any, least: int = 1) -> int:
    if not hasattr(value, "__index__") or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def names(given: Any, option: str) -> list[str]:
    """Take one column name or several."""
    if given is None:
        return []
    several = isinstance(given, Iterable) and not isinstance(given, str)
    listed = list(given) if several else [given]
    if not all(isinstance(name, str) for name in listed):
        raise TypeError(f"{option} takes column names, as text")
    return listed


def predicate(given: Any, option: str) -> str:
    """Take a filter. An engine's own expression is an easy mistake."""
    if not isinstance(given, str):
        raise TypeError(f"{option} takes a SQL predicate as text, such as \"day >= '2024-01-01'\"")
    return given


def missing_values(given: Any) -> list[str]:
    """Take one value that means missing, or several, and write them as a job does. NaN is missing anyway."""
    if given is None:
        return []
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [text for text in map(str, listed) if text != "nan"]


def name_sets[Set](valid: Set | list[Set] | Mapping[str, Set] | None) -> dict[str, Set]:
    """Take one validation set, a list of them, or a mapping by name."""
    if isinstance(valid, Mapping):
        return dict(valid)
    if valid is None:
        return {}
    listed = valid if isinstance(valid, list) else [valid]
    return {f"valid{i + 1}" if i else "valid": data for i, data in enumerate(listed)}


def _encode(given: Mapping[str, Any], valid: Sequence[str], paths: Sequence[list[str]]) -> str:
    """Return the job's JSON, as the plugin reads it."""

    def pick(*keys: str) -> dict[str, Any]:
        return {key: given[key] for key in keys if key in given}

    def durations(*keys: str) -> dict[str, str]:
        return {key: f"{seconds:f}s" for key, seconds in pick(*keys).items()}

    cluster = pick("threads", "ring", "interface", "scratch", "memory", "storage")
    cluster |= durations("heartbeat_timeout", "join_timeout")
    if "ports" in given:
        first, last = given["ports"]
        cluster["ports"] = {"first": first, "last": last}
    job = pick("rounds", "early_stopping", "sketch", "checkpoint", "label_lower", "label_upper", "weight", "group")
    job |= pick("valid_fraction", "split_by") | durations("max_time", "checkpoint_every")
    job |= {key: names(given.get(key), key) for key in ("base_margin", "features", "drop", "categorical")}
    job |= pick("where", "valid_where", "allow_missing_columns", "plain_files")
    job |= pick("min_delta", "train_metrics")
    job |= {key: _schedule(value) for key, value in pick("eta_schedule").items()}
    job |= {key: _class_weight(value) for key, value in pick("class_weight").items()}
    job |= {key: _feature_weights(value) for key, value in pick("feature_weights").items()}
    job |= {key: str(value) for key, value in pick("positive").items()}
    job |= {key: _version(value) for key, value in pick("as_of").items()}
    job |= {
        "missing": missing_values(given.get("missing")),
        "labels": names(given.get("label"), "label"),
        "params": {name: value for name, value in dict(given.get("params", {})).items() if not _is_unset(name, value)},
        "valid": [{"name": name} for name in valid],
        "text": dict(given.get("text", {})),
        "table_versions": {absolute(path): _version(each) for path, each in given.get("table_versions", {}).items()},
        "cluster": cluster,
    }
    if paths:
        job["data"] = {"paths": paths[0]}
        job["valid"] = [{"name": name, "paths": own} for name, own in zip(valid, paths[1:], strict=True)]
    try:
        return json.dumps(job, default=_plain, allow_nan=False)
    except ValueError as error:
        raise InputError(f"options and parameters must be finite: {error}") from None


def _schedule(given: Any) -> str:
    """Take a schedule as text, or as a factor for each round."""
    if isinstance(given, str):
        return given
    if not isinstance(given, Iterable) or isinstance(given, Mapping):
        raise TypeError('eta_schedule takes text such as "exponential:factor=0.99", or a list of factors of eta')
    return ",".join(repr(float(factor)) for factor in given)


def _class_weight(given: Any) -> str:
    if not isinstance(given, str):
        raise TypeError('class_weight takes only "balanced"; give other weights for each row')
    return given


def _feature_weights(given: Any) -> dict[str, float]:
    if not hasattr(given, "items"):  # A pandas Series has that too.
        raise TypeError('feature_weights takes a weight for each name, such as {"price": 3}')
    return {str(name): float(weight) for name, weight in given.items()}


def _version(version: Version) -> str:
    return version.isoformat() if isinstance(version, datetime.date) else str(version)


def _is_unset(name: str, value: Any) -> bool:
    """Tell whether a parameter has the value that XGBoost's estimators give it by default."""
    return value is None or (name == "missing" and not missing_values(value))


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    raise TypeError(f"{value!r} cannot be an option or a parameter; use text, numbers, and lists of those")
