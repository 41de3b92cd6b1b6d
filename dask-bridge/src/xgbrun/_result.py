"""What training gives, and what the results of all jobs share."""

import json
import math
import numbers
import os
import re
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xgbrun._errors import InputError

if TYPE_CHECKING:
    import xgboost

    from xgbrun._reports import Done

type Metrics = dict[str, dict[str, float]]
type History = dict[str, dict[str, list[float]]]


@dataclass(frozen=True, kw_only=True)
class Worker:
    """A worker's place in the group, and its share of the training rows."""

    rank: int
    local_rank: int
    node_rank: int
    host: str
    threads: int
    rows: int
    storage: str | None
    """Where it kept them: "memory", "disk" or "external". It is None if the worker stood by."""


@dataclass(frozen=True, kw_only=True)
class _Summary:
    """What the result of every kind of job has."""

    rows: int
    restarts: int
    workers: list[Worker] = field(repr=False)
    """The workers of the last attempt, by rank."""
    seconds: dict[str, float] = field(repr=False)
    """The time of each phase of the last attempt, and the "total" of the job."""
    lineage: dict[str, Any] = field(default_factory=dict, repr=False)
    """What it takes to run the job again, as in the summary's JSON: "run", "job", "versions", "inputs" and so on."""


class _HasModel:
    """What every object that holds a model offers."""

    model: bytes

    def booster(self) -> "xgboost.Booster":
        """Load the model into a new booster."""
        return load_booster(self.model)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file whose name ends in .ubj or .json. It appears whole or not at all."""
        path = Path(path)
        if path.suffix.lower() not in (".ubj", ".json"):
            raise InputError(f"{path}: the name must end in .ubj or .json")
        wanted = path.suffix.lower()[1:]
        data = self.model if wanted == _format_of(self.model) else self.booster().save_raw(wanted)
        draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _format_of(model: bytes) -> str:
    """Both start with a brace. In JSON a quote follows, and in UBJSON the length of a key."""
    return "json" if re.match(rb'\s*{\s*"', model) else "ubj"


@dataclass(frozen=True, kw_only=True)
class _Trained(_Summary, _HasModel):
    """What the result of every job that makes a model has."""

    model: bytes = field(repr=False)
    """A stock XGBoost model, in UBJSON."""
    stopped_by: str | None = None
    """It is "max_time" if the job's time ran out before its rounds or its trials did."""


@dataclass(frozen=True, kw_only=True)
class Result(_Trained):
    """A trained model, and how it came about."""

    rounds: int
    """The rounds that the job ran."""
    best_round: int
    """The last round that the model holds, counting from 1."""
    metrics: Metrics
    """The model's metrics, by set and then by metric. An undefined one is NaN."""
    history: History = field(repr=False)
    """By set and then by metric, a value for each round."""


type Model = _HasModel | xgboost.Booster | xgboost.XGBModel | bytes | bytearray | str | os.PathLike[str]


def model_bytes(model: Model) -> bytes:
    if isinstance(model, _HasModel):
        return model.model
    if isinstance(model, bytes | bytearray):
        return bytes(model)
    if isinstance(model, str | os.PathLike):
        if "://" in os.fspath(model):
            raise InputError(f"{model}: this takes a model from a local file, not from a URL; fetch it first")
        return Path(model).read_bytes()
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    if not hasattr(booster, "save_raw"):
        raise TypeError(
            f"a model is a Result, a Booster, a fitted estimator, bytes or a path, not {type(model).__name__}"
        )
    missing = getattr(model, "missing", None)
    if isinstance(missing, numbers.Real) and not math.isnan(missing) and booster.attr("xgbrun") is None:
        # Only the estimator knows of that value. Noted as in xgbrun's own models, scoring without it gives a warning.
        booster = booster.copy()
        booster.set_attr(xgbrun=json.dumps({"missing": [str(missing)]}))
    return bytes(booster.save_raw("ubj"))


def load_booster(model: bytes) -> "xgboost.Booster":
    import xgboost  # Engine workers import this module too, and have no use for the library in their own process.

    return xgboost.Booster(model_file=bytearray(model))


def parse_values(values: dict[str, float | None] | None) -> dict[str, float]:
    """In JSON, an undefined value is null."""
    return {name: float("nan" if value is None else value) for name, value in (values or {}).items()}


def parse_metrics(metrics: dict[str, dict[str, float | None]] | None) -> Metrics:
    return {name: parse_values(values) for name, values in (metrics or {}).items()}


def parse_history(rounds: list[Any]) -> History:
    history: History = {}
    for metrics in rounds:
        for name, values in parse_metrics(metrics).items():
            for metric, value in values.items():
                history.setdefault(name, {}).setdefault(metric, []).append(value)
    return history


def summary_fields(done: "Done") -> dict[str, Any]:
    """Return the fields that all results have."""
    summary = done.result["summary"]
    workers = [Worker(**{name: each.get(name) for name in Worker.__dataclass_fields__}) for each in summary["workers"]]
    return {"workers": workers} | {name: summary[name] for name in ("rows", "restarts", "seconds", "lineage")}


def parse_result(done: "Done") -> Result:
    summary = done.result["summary"]
    return Result(
        model=done.model,
        stopped_by=summary.get("stopped_by"),
        rounds=summary["rounds"],
        best_round=summary["best_round"],
        metrics=parse_metrics(summary["metrics"]),
        history=parse_history(done.result.get("history", [])),
        **summary_fields(done),
    )
