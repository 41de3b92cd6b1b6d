"""Turns keywords into the JSON of a job. The Go side checks their values."""

import datetime
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from xgbrun._errors import InputError
from xgbrun._options import PLACEMENT, Version
from xgbrun._paths import absolute

_CLUSTER = PLACEMENT | {
    "threads",
    "max_restarts",
    "heartbeat_timeout",
    "join_timeout",
    "min_workers",
    "wait_for_hosts",
    "ring",
    "interface",
    "ports",
    "scratch",
    "memory",
    "storage",
}
_COUNTS = ("threads", "workers", "min_workers", "folds", "rings", "trials")  # In a job, 0 would mean the default.
_DURATIONS = ("max_time", "checkpoint_every", "heartbeat_timeout", "join_timeout", "wait_for_hosts", "read_timeout")
_NAME_LISTS = ("label", "base_margin", "features", "drop", "categorical", "by", "codes")
_JOB_KEYS = {"label": "labels", "metric": "metrics"}


def encode(given: Mapping[str, Any], valid: Sequence[str], paths: Sequence[list[str]]) -> str:
    """Return the job for the plugin. `valid` names the validation sets, and `paths` may have those of each set."""
    job: dict[str, Any] = {"cluster": {}}
    for keyword, value in given.items():
        section = job["cluster"] if keyword in _CLUSTER else job
        section[_JOB_KEYS.get(keyword, keyword)] = _convert(keyword, value)
    sets: list[dict[str, Any]] = [{}, *({"name": name} for name in valid)]
    for each, own in zip(sets, paths, strict=False):
        each["paths"] = own
    job["data"] = sets[0]
    if valid:
        job["valid"] = sets[1:]
    try:
        return json.dumps(job, default=_plain, allow_nan=False)
    except ValueError as error:
        raise InputError(f"options and parameters must be finite: {error}") from None


def _convert(keyword: str, value: Any) -> Any:
    if keyword in _COUNTS:
        return check_count(keyword, value)
    if keyword in _DURATIONS:
        return f"{check_seconds(keyword, value):f}s"
    if keyword in _NAME_LISTS:
        return names(value, keyword)
    return _CONVERTERS[keyword](value) if keyword in _CONVERTERS else value


def check_count(name: str, value: Any, least: int = 1) -> int:
    if not hasattr(value, "__index__") or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def names(given: Any, option: str) -> list[str]:
    """Take one column name or several."""
    if given is None:
        return []
    listed = _one_or_several(given)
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
    return [text for text in map(str, _one_or_several(given)) if text != "nan"]


def _one_or_several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def check_seconds(keyword: str, seconds: Any) -> float:
    if not hasattr(seconds, "__float__"):
        raise TypeError(f"{keyword} takes a number of seconds, not {seconds!r}")
    if not float(seconds) >= 0:  # NaN is refused too.
        raise InputError(f"{keyword} must be 0 seconds or more, not {seconds!r}")
    return float(seconds)


def _params(given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in dict(given).items() if not _is_unset(name, value)}


def _search(given: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Take a range as text, or some values, for each parameter."""
    for name, values in given.items():
        if isinstance(values, tuple) and len(values) == 2:  # Other libraries write a range that way.
            low, high = values
            raise TypeError(f'search has a pair for {name}; write a range as "{low}..{high}", or values as a list')
        if isinstance(values, set | frozenset | Mapping):
            raise TypeError(f"search takes a list or a range for {name}, not a {type(values).__name__}")
    return {name: _one_or_several(values) for name, values in given.items()}


def _gap(given: str | float | datetime.timedelta) -> str:
    """A plain number is in the unit of the time column, and not in seconds."""
    return f"{given.total_seconds():f}s" if isinstance(given, datetime.timedelta) else str(given)


def _hosts(given: Any) -> str:
    """Take a file, or the entries of a worker list, and write them as --hosts takes them."""
    listed = _one_or_several(given)
    if not listed or not all(isinstance(host, str | os.PathLike) and host for host in listed):
        raise InputError('hosts takes a file, or a list such as ["node-a slots=2", "node-b"]')
    return ",".join(map(os.fspath, listed))


def _ports(given: tuple[int, int]) -> dict[str, int]:
    first, last = given
    return {"first": first, "last": last}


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


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "as_of": _version,
    "class_weight": _class_weight,
    "classes": lambda classes: [str(each) for each in _one_or_several(classes)],
    "eta_schedule": _schedule,
    "feature_weights": _feature_weights,
    "gap": _gap,
    "hosts": _hosts,
    "metric": _one_or_several,
    "missing": missing_values,
    "params": _params,
    "ports": _ports,
    "positive": str,
    "search": _search,
    "table_versions": lambda versions: {absolute(path): _version(each) for path, each in versions.items()},
    "text": dict,
}
