"""A job of any kind as the caller's process holds it, and the task that the plugin gets."""

import dataclasses
import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xgbrun._callbacks import Callbacks
from xgbrun._columns import expand_files, has_names, unused
from xgbrun._custom import Custom
from xgbrun._encode import check_count, encode, names, predicate
from xgbrun._errors import InputError
from xgbrun._inspect import describe_model
from xgbrun._keywords import check_keywords
from xgbrun._options import CV, EVALUATE, PLACEMENT, ROLES, TRAIN, Event, Kind
from xgbrun._recovery import Recovery
from xgbrun._result import model_bytes

DEFAULT_ROUNDS = 100
DEFAULT_TRIALS = 50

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
    custom: Custom = dataclasses.field(default_factory=Custom)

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
        from_array: bool = False,
        workers: int | None = None,
    ) -> None:
        """`valid` names the validation sets. Give the `columns` of the training set, or the `paths` of each set.

        `model` is the one to evaluate. In a `whole` job, the plugin starts and restarts the workers, and no engine.
        `workers` is how many of an engine's workers the job wants, if not all that there are.
        """
        check_keywords(options, kind.function, kind.keywords | PLACEMENT if whole else kind.keywords)
        given = {name: value for name, value in options.items() if value is not None}
        if "params" in given:
            given["params"] = _params_by_name(given["params"])
        _check_input(given, bool(paths))
        if "search" in kind.keywords:
            _check_search(given, kind)
        self.progress: bool = given.pop("progress", True)
        self.on_event: Callable[[Event], object] | None = given.pop("on_event", None)
        self.rounds = 0 if kind == EVALUATE else check_count("rounds", given.get("rounds", DEFAULT_ROUNDS))
        self.on_gpu = needs_gpu(given)
        self.max_time: float | None = given.get("max_time")
        self.trials: int | None = given.get("trials", None if self.max_time else DEFAULT_TRIALS)
        """The most trials of a search, if there is a limit."""
        self.early_stopping: int = given.get("early_stopping", 0)
        self.recovery = Recovery.of(given, workers)
        if not whole:  # The driver in this process acts on them.
            for name in ("max_restarts", "min_workers", "wait_for_hosts"):
                given.pop(name, None)

        callbacks = given.pop("callbacks", ())
        self.callbacks = Callbacks(callbacks, given.get("params")) if callbacks else None
        custom = _take_custom(given, kind, has_callbacks=bool(callbacks))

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
        if from_array and model and described and described[0]:
            given.setdefault("by_position", has_names(feature["name"] for feature in described[0]["features"]))
        if self.group is None and model and described:
            self.group = _stored_group(described[0], given, columns)
        self.dropped = _unscored(given, columns, described) if kind == EVALUATE else _unused(given, columns)
        """Columns for the engine to leave out, so that they are neither read nor converted."""
        self.sets = ["data" if kind == EVALUATE else "train", *valid]
        self.task = Task(
            kind, encode(given, self.sets[1:], paths), model, against, left_out=self.dropped, custom=custom
        )

    def check_group(self, columns: Collection[str], set_name: str) -> None:
        """Refuse a set that cannot be divided into queries, before an engine tries."""
        if self.group is not None and self.group not in columns:
            is_field = self.group.partition(".")[0] in columns
            hint = "; if it is a field of a struct, make it a column of its own" if is_field else ""
            raise InputError(f'group "{self.group}" is missing from the set "{set_name}"{hint}', column=self.group)


def needs_gpu(options: Mapping[str, Any]) -> bool:
    """Tell whether each rank of a job needs a GPU."""
    return dict(options.get("params") or {}).get("device") not in (None, "", "cpu")


def _params_by_name(params: Any) -> dict[str, Any]:
    """XGBoost also takes a list of pairs, in which each eval_metric adds to the earlier ones."""
    pairs = list(params.items() if hasattr(params, "items") else params)
    by_name = dict(pairs)
    if len(metrics := [value for name, value in pairs if name == "eval_metric"]) > 1:
        by_name["eval_metric"] = metrics
    for name, keyword in (("objective", "obj"), ("eval_metric", "custom_metric")):
        if callable(by_name.get(name)):
            raise TypeError(f"{name} in params takes a name; give a function as `{keyword}`")
    return by_name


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


def _take_custom(given: dict[str, Any], kind: Kind, has_callbacks: bool) -> Custom:
    """Take the user's objective and metric out of the keywords."""
    params = dict(given.get("params", {}))
    if "obj" in given and "init_model" not in given and params.get("base_score") is None:
        given["params"] = params | {"base_score": 0.5}  # XGBoost estimates it only for its own objectives.
    return Custom(
        objective=given.pop("obj", None),
        metric=given.pop("custom_metric", None),
        maximize=given.pop("maximize", None),
        callback=has_callbacks,
        searches=kind != TRAIN,
        predicts_classes=params.get("objective") == "multi:softmax",
    )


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
