"""What training gives."""

import os
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xgbrun._errors import InputError

if TYPE_CHECKING:
    import xgboost

type Metrics = dict[str, dict[str, float]]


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
class Result:
    """A trained model, and how it came about."""

    model: bytes = field(repr=False)
    """A stock XGBoost model, in UBJSON."""
    rounds: int
    """The rounds that the job ran."""
    best_round: int
    """The last round that the model holds, counting from 1."""
    rows: int
    restarts: int
    metrics: Metrics
    """The model's metrics, by set and then by metric. An undefined one is NaN."""
    history: dict[str, dict[str, list[float]]] = field(repr=False)
    """By set and then by metric, a value for each round."""
    workers: list[Worker] = field(repr=False)
    """The workers of the last attempt, by rank."""
    seconds: dict[str, float] = field(repr=False)
    """The time of each phase of the last attempt, and the "total" of the job."""
    stopped_by: str | None = None
    """It is "max_time" if the job's time ran out before its rounds did."""
    lineage: dict[str, Any] = field(default_factory=dict, repr=False)
    """What it takes to run the job again, as in the summary's JSON: "run", "job", "versions", "inputs" and so on."""

    def booster(self) -> "xgboost.Booster":
        """Load the model into a new booster."""
        return load_booster(self.model)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file whose name ends in .ubj or .json. It appears whole or not at all."""
        path = Path(path)
        if path.suffix.lower() not in (".ubj", ".json"):
            raise InputError(f"{path}: the name must end in .ubj or .json")
        data = self.model if path.suffix.lower() == ".ubj" else self.booster().save_raw("json")
        draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


type Model = Result | xgboost.Booster | xgboost.XGBModel | bytes | bytearray | str | os.PathLike[str]


def model_bytes(model: Model) -> bytes:
    if isinstance(model, Result):
        return model.model
    if isinstance(model, bytes | bytearray):
        return bytes(model)
    if isinstance(model, str | os.PathLike):
        return Path(model).read_bytes()
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    if not hasattr(booster, "save_raw"):
        raise TypeError(
            f"a model is a Result, a Booster, a fitted estimator, bytes or a path, not {type(model).__name__}"
        )
    return bytes(booster.save_raw("ubj"))


def load_booster(model: bytes) -> "xgboost.Booster":
    import xgboost  # Engine workers import this module too, and have no use for the library in their own process.

    return xgboost.Booster(model_file=bytearray(model))


def parse_metrics(metrics: dict[str, dict[str, float | None]] | None) -> Metrics:
    return {
        name: {metric: float("nan" if value is None else value) for metric, value in values.items()}
        for name, values in (metrics or {}).items()
    }


def parse_result(model: bytes, summary: dict[str, Any], rounds: list[Any]) -> Result:
    history: dict[str, dict[str, list[float]]] = {}
    for metrics in rounds:
        for name, values in parse_metrics(metrics).items():
            for metric, value in values.items():
                history.setdefault(name, {}).setdefault(metric, []).append(value)
    return Result(
        model=model,
        history=history,
        stopped_by=summary.get("stopped_by"),
        lineage=summary["lineage"],
        metrics=parse_metrics(summary["metrics"]),
        workers=[
            Worker(**{name: worker.get(name) for name in Worker.__dataclass_fields__}) for worker in summary["workers"]
        ],
        **{name: summary[name] for name in ("rounds", "best_round", "rows", "restarts", "seconds")},
    )
