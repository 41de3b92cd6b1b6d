"""A job of any kind as the caller's process holds it, and the task that the plugin gets."""

import dataclasses
import difflib
import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xgbrun._columns import expand_files, unused
from xgbrun._encode import check_count, encode, names, predicate
from xgbrun._errors import InputError
from xgbrun._options import CV, EVALUATE, PLACEMENT, ROLES, TRAIN, Event, Kind
from xgbrun._program import describe_model
from xgbrun._result import model_bytes

DEFAULT_ROUNDS = 100
DEFAULT_TRIALS = 50
DEFAULT_MAX_RESTARTS = 3
DEFAULT_SLOT_WAIT = 30.0

_COLUMN_KEYWORDS = (*ROLES, "categorical", "split_by", "time", "by", "codes")
_LIST_PARAMETERS = (
    "base_score",
    "eval_metric",
    "expectile_alpha",
    "interaction_constraints",
    "missing",
    "monotone_constraints",
    "quantile_alpha",
)


@dataclass(frozen=True)
class Task:
    """What a plugin is given: for a whole job, or for a rank of one attempt."""

    kind: Kind
    job: str
    model: bytes | None = None
    """The model to add rounds to, or to evaluate."""
    against: bytes | None = None
    checkpoint: bytes | None = None
    left_out: Sequence[str] = ()
    """The columns that the engine does not send."""

    def of(self, index: int) -> "Task":
        """Return the part of the task that the rank `index` needs. In training, the first hands on the model."""
        return self if index == 0 or self.kind == EVALUATE else dataclasses.replace(self, model=None, checkpoint=None)

    def within(self, seconds: float) -> "Task":
        """Return the task with another limit on its time. A limit of 0 would be none."""
        job = json.loads(self.job) | {"max_time": f"{max(seconds, 0.001):f}s"}
        return dataclasses.replace(self, job=json.dumps(job))


class Job:
    """A job, as the caller's process holds it."""

    def __init__(
        self,
        options: Mapping[str, Any],
        valid: Iterable[str],
        columns: Collection[str] = (),
        paths: Sequence[list[str]] = (),
        *,
        kind: Kind = TRAIN,
        model: Any = None,
        whole: bool = False,
    ) -> None:
        """`valid` names the validation sets. Give the `columns` of the training set, or the `paths` of each set.

        `model` is the one to evaluate. In a `whole` job, the plugin starts and restarts the workers, and no engine.
        """
        _check_keywords(options, kind, kind.keywords | PLACEMENT if whole else kind.keywords)
        given = {name: value for name, value in options.items() if value is not None}
        _check_input(given, bool(paths))
        if "search" in kind.keywords:
            _check_search(given, kind)
        self.progress: bool = given.pop("progress", True)
        self.on_event: Callable[[Event], object] | None = given.pop("on_event", None)
        self.rounds = 0 if kind == EVALUATE else check_count("rounds", given.get("rounds", DEFAULT_ROUNDS))
        self.max_time: float | None = given.get("max_time")
        self.trials: int | None = given.get("trials", None if self.max_time else DEFAULT_TRIALS)
        """The most trials of a search, if there is a limit."""
        self.slot_wait: float = given.get("join_timeout", DEFAULT_SLOT_WAIT)
        self.max_restarts = check_count("max_restarts", given.get("max_restarts", DEFAULT_MAX_RESTARTS), least=0)
        self.refills = "max_restarts" not in given
        """Whether only restarts in a row without progress count."""
        if not whole:
            given.pop("max_restarts", None)

        against = None
        if kind == EVALUATE:
            given["model"] = model
            model = _take_model(given, "model")
            against = _take_model(given, "against") if "against" in given else None
        elif "init_model" in given:
            model = _take_model(given, "init_model")

        self.group: str | None = given.get("group", given.get("split_by"))
        for name in given.keys() & {"features", "drop"}:
            given[name] = expand_files(names(given[name], name), columns)
        described = [describe_model(each) for each in (model, against) if each and kind == EVALUATE and len(columns)]
        if self.group is None and model and described:
            self.group = _stored_group(described[0], given, columns)
        self.dropped = _unscored(given, columns, described) if kind == EVALUATE else _unused(given, columns)
        """Columns for the engine to leave out, so that they are neither read nor converted."""
        self.sets = ["data" if kind == EVALUATE else "train", *valid]
        self.task = Task(kind, encode(given, self.sets[1:], paths), model, against, left_out=self.dropped)

    def check_group(self, columns: Collection[str], set_name: str) -> None:
        """Refuse a set that cannot be divided into queries, before an engine tries."""
        if self.group is not None and self.group not in columns:
            is_field = self.group.partition(".")[0] in columns
            hint = "; if it is a field of a struct, make it a column of its own" if is_field else ""
            raise InputError(f'group "{self.group}" is missing from the set "{set_name}"{hint}', column=self.group)


def _check_keywords(options: Iterable[str], kind: Kind, known: Collection[str]) -> None:
    for name in options:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = "; XGBoost's parameters go in params" if "params" in known else ""
            if close:
                hint = f"; did you mean {close[0]!r}?"
            raise TypeError(f"{kind.function}() has no option {name!r}{hint}")


def _check_input(given: Mapping[str, Any], has_paths: bool) -> None:
    if "features" in given and not names(given["features"], "features"):  # In a job, that would mean all.
        raise InputError("features names no column; leave it out to use all of them")
    for name in ("as_of", "table_versions"):
        if name in given and not has_paths:
            raise InputError(f"{name} applies to a table that is given by its path, not to a frame")


def _check_search(given: Mapping[str, Any], kind: Kind) -> None:
    """Refuse what is meant to be searched, but stands where libxgboost would get it as one value."""
    search = given.get("search", {})
    if not isinstance(search, Mapping):
        raise TypeError('search takes values for each parameter, such as {"max_depth": [4, 6, 8]}')
    params = dict(given.get("params", {}))
    for name, value in (params | dict(search)).items():
        if kind == CV and _is_range(value):
            raise InputError(f"cv tries every combination, so give {name} a list of values in `search`, or use tune")
    for name, value in params.items():
        if _is_range(value) or (isinstance(value, list | range) and name not in _LIST_PARAMETERS):
            raise InputError(f"`params` takes one value for {name}; to try several, put them in `search`")


def _is_range(value: Any) -> bool:
    return isinstance(value, str) and re.search(r"\d\.\.", value) is not None


def _take_model(given: dict[str, Any], keyword: str) -> bytes | None:
    """Take a model out of the keywords, as bytes. A URL stays there, for the plugin to read."""
    if isinstance(given[keyword], str) and "://" in given[keyword]:
        return None
    return model_bytes(given.pop(keyword))


def _unused(given: Mapping[str, Any], columns: Collection[str]) -> list[str]:
    return unused(
        columns,
        roles=[name for keyword in _COLUMN_KEYWORDS for name in names(given.get(keyword), keyword)],
        features=given.get("features", []),
        drop=given.get("drop", []),
        filters=" ".join(predicate(given[name], name) for name in ("where", "valid_where") if name in given),
    )


def _stored_group(model: dict[str, Any] | None, given: Mapping[str, Any], columns: Collection[str]) -> str | None:
    """Return the group that an evaluation will take from its model, since an engine must keep those queries whole."""
    group: str | None = (model or {}).get("group")
    return group if group in columns and group not in given.get("drop", []) else None


def _unscored(given: Mapping[str, Any], columns: Collection[str], models: Iterable[dict[str, Any] | None]) -> list[str]:
    """Return the columns that no model reads, and that have no role. If that is not known, all are sent."""
    at_urls = given.keys() & {"model", "against"}
    if len(columns) == 0 or at_urls or given.get("by_position"):
        return _unused(given, ())  # It still checks the names and the filter.
    read: list[str] = []
    for about in models:
        if about is None:
            return []
        read += [feature["name"] for feature in about["features"]] + about.get("base_margin", [])
        read += [about[role] for role in ("weight", "group", "label_lower", "label_upper") if role in about]
        if "label" not in given:
            read += about.get("labels", [])
    return _unused({**given, "features": read, "drop": []}, columns)  # Here `drop` only serves `by_position`.


def name_sets[Set](valid: Set | list[Set] | Mapping[str, Set] | None) -> dict[str, Set]:
    """Take one validation set, a list of them, or a mapping by name."""
    if isinstance(valid, Mapping):
        return dict(valid)
    if valid is None:
        return {}
    listed = valid if isinstance(valid, list) else [valid]
    return {f"valid{i + 1}" if i else "valid": data for i, data in enumerate(listed)}
