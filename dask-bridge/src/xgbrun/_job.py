"""The options of a training job, and their form for the plugin. The Go side checks their values."""

import dataclasses
import datetime
import difflib
import json
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from xgbrun._errors import InputError
from xgbrun._result import Model, model_bytes

type Event = dict[str, Any]
type Names = str | Sequence[str]
type Value = str | float | datetime.date
type Values = Value | Sequence[Value]

DEFAULT_ROUNDS = 100
DEFAULT_MAX_RESTARTS = 3
DEFAULT_SLOT_WAIT = 30.0


class Options(TypedDict, total=False):
    """The keywords that `train` takes on every engine. None selects the default. Times are in seconds."""

    params: Mapping[str, Any] | None
    rounds: int | None
    early_stopping: int | None
    valid_fraction: float | None
    split_by: str | None
    drop: Names | None
    categorical: Names | None
    positive: str | float | None
    missing: Values | None
    max_time: float | None
    init_model: Model | None
    sketch: Literal["global", "library"] | None
    checkpoint: str | os.PathLike[str] | None
    checkpoint_every: float | None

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

    def of(self, index: int) -> "Task":
        """Return the part of the task that the rank `index` needs."""
        return self if index == 0 else Task(self.job)

    def within(self, seconds: float) -> "Task":
        """Return the task with another limit on its time. A limit of 0 would be none."""
        job = json.loads(self.job) | {"max_time": f"{max(seconds, 0.001):f}s"}
        return dataclasses.replace(self, job=json.dumps(job))


class Job:
    """A training job, as the caller's process holds it."""

    def __init__(self, options: Mapping[str, Any], valid: Iterable[str], columns: Collection[str]) -> None:
        """`valid` names the validation sets, and `columns` are those of the training set."""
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

        needed = {name for role in (*ROLES, "categorical", "split_by") for name in names(given.get(role), role)}
        self.group: str | None = given.get("group", given.get("split_by"))
        drop = names(given.get("drop"), "drop")
        self.dropped = [name for name in drop if name in columns and name not in needed]
        """Columns for the engine to leave out, so that they are neither read nor converted."""
        given["drop"] = [name for name in drop if name not in self.dropped]

        self.sets = ["train", *valid]
        init_model = model_bytes(given["init_model"]) if "init_model" in given else None
        self.task = Task(_encode(given, self.sets[1:]), init_model)

    def check_group(self, columns: Collection[str], set_name: str) -> None:
        """Refuse a set that cannot be divided into queries, before an engine tries."""
        if self.group is not None and self.group not in columns:
            raise InputError(f'group "{self.group}" is missing from the set "{set_name}"', column=self.group)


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


def _encode(given: Mapping[str, Any], valid: Sequence[str]) -> str:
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
    job |= {key: names(given.get(key), key) for key in ("base_margin", "drop", "categorical")}
    job |= {key: str(value) for key, value in pick("positive").items()}
    job |= {
        "missing": missing_values(given.get("missing")),
        "labels": names(given.get("label"), "label"),
        "params": {name: value for name, value in dict(given.get("params", {})).items() if not _is_unset(name, value)},
        "valid": [{"name": name} for name in valid],
        "cluster": cluster,
    }
    try:
        return json.dumps(job, default=_plain, allow_nan=False)
    except ValueError as error:
        raise InputError(f"options and parameters must be finite: {error}") from None


def _is_unset(name: str, value: Any) -> bool:
    """Tell whether a parameter has the value that XGBoost's estimators give it by default."""
    return value is None or (name == "missing" and not missing_values(value))


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    raise TypeError(f"{value!r} cannot be an option or a parameter; use text, numbers, and lists of those")
