"""What cross-validation and tuning give."""

import decimal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from xgbrun._reports import Done
from xgbrun._result import History, Metrics, _Summary, _Trained, parse_history, parse_metrics, summary_fields

if TYPE_CHECKING:
    import pyarrow as pa

type Params = dict[str, Any]

_LARGEST_EXACT = 2**53


@dataclass(frozen=True, kw_only=True)
class Stretch:
    """The rows from one time to another, both included. The times are text, such as "2024-03-01"."""

    first: str
    last: str
    rows: int


@dataclass(frozen=True, kw_only=True)
class Period:
    """The rows of one rolling fold."""

    train: Stretch
    valid: Stretch


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """The outcome of one combination of parameters."""

    params: Params
    """The values of the parameters that were searched, and no others."""
    best_round: int
    """The number of rounds with the best mean."""
    metrics: Metrics
    """At that round, the "mean" over the folds and their "std", by metric."""
    history: History = field(repr=False)
    """The same, with a value for each round."""


@dataclass(frozen=True, kw_only=True)
class CVResult(_Summary):
    """How each combination of parameters did in cross-validation."""

    metric: str
    """The metric that ranks the candidates."""
    folds: int
    best: Candidate
    candidates: list[Candidate] = field(repr=False)
    """All of them, the best first."""
    periods: list[Period] = field(repr=False)
    """That of each fold, if the job has a `time`."""

    def table(self) -> "pa.Table":
        """Return a row for each candidate, with a column for each parameter and each metric, such as "mean-auc"."""
        return _table(self.candidates, ["best_round"])


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One set of parameters, and how it did."""

    number: int
    """It counts from 1, in the order in which the trials were proposed."""
    params: Params
    """The values of the parameters that were searched, and no others."""
    state: Literal["complete", "pruned", "running"]
    rounds: int
    """The rounds that it was given."""
    best_round: int
    metrics: Metrics
    """Those of the best round, by set and then by metric. Under folds, the sets are "mean" and "std"."""


@dataclass(frozen=True, kw_only=True)
class TuneResult(_Trained):
    """The best model of a search, and all its trials."""

    params: Params
    """All parameters of the model, searched or given, as `train` takes them."""
    rounds: int
    """The rounds of the model, as `train` takes them."""
    metrics: Metrics
    """Those of the best trial."""
    best: Trial = field(repr=False)
    trials: list[Trial] = field(repr=False)
    set: str = field(repr=False)
    """With `metric`, it says which of their metrics the trials were judged by."""
    metric: str = field(repr=False)
    maximize: bool = field(repr=False)
    search: dict[str, list[Any]] = field(repr=False)
    """The space that was searched."""
    periods: list[Period] = field(repr=False)
    """That of each fold, if the job has a `time`."""
    job: dict[str, Any] = field(repr=False)
    """The training job that gives the model byte for byte, with the keys of a job file. It lacks any frames."""

    def table(self) -> "pa.Table":
        """Return a row for each trial, with a column for each parameter and each metric, such as "valid-auc"."""
        return _table(self.trials, ["number", "state", "rounds", "best_round"])


def _table(entries: Sequence[Candidate | Trial], fields: list[str]) -> "pa.Table":
    import pyarrow as pa

    columns = {name: [getattr(entry, name) for entry in entries] for name in fields}
    for name in dict.fromkeys(name for entry in entries for name in entry.params):
        values = [entry.params.get(name) for entry in entries]
        types = {type(value) for value in values if value is not None}
        has_one_type = len(types) == 1 or types == {int, float}
        columns[name] = values if has_one_type else [None if value is None else str(value) for value in values]
    measured = ((name, metric) for entry in entries for name, values in entry.metrics.items() for metric in values)
    for name, metric in dict.fromkeys(measured):
        columns[f"{name}-{metric}"] = [entry.metrics.get(name, {}).get(metric) for entry in entries]
    return pa.table(columns)


def parse_value(value: Any) -> Any:
    """Turn the text of a parameter into a number or a bool, if a job writes that as the same text.

    A model stores its parameters as text, so "0.10" must stay as it is to give the same bytes again.
    """
    if not isinstance(value, str):
        return value
    if value in ("true", "false"):
        return value == "true"
    try:
        number = float(value)
    except ValueError:
        return value
    if not abs(number) < _LARGEST_EXACT:  # This holds for NaN too.
        return value
    parsed = int(number) if number.is_integer() else number
    return parsed if f"{decimal.Decimal(repr(parsed)):f}" == value else value


def _parse_params(params: Mapping[str, Any] | None) -> Params:
    return {name: parse_value(value) for name, value in (params or {}).items()}


def _parse_periods(result: Mapping[str, Any]) -> list[Period]:
    def stretch(given: Mapping[str, Any]) -> Stretch:
        return Stretch(first=given["from"], last=given["to"], rows=given["rows"])

    return [Period(train=stretch(each["train"]), valid=stretch(each["valid"])) for each in result.get("periods", [])]


def parse_cv(done: Done) -> CVResult:
    result = done.result
    candidates = [
        Candidate(
            params=_parse_params(each["params"]),
            best_round=each["best_round"],
            metrics=parse_metrics(each["history"][each["best_round"] - 1]),
            history=parse_history(each["history"]),
        )
        for each in result["candidates"]
    ]
    return CVResult(
        metric=result["metric"],
        folds=result["folds"],
        best=candidates[0],
        candidates=candidates,
        periods=_parse_periods(result),
        **summary_fields(done),
    )


def parse_tune(done: Done) -> TuneResult:
    result = done.result
    trials = [
        Trial(
            params=_parse_params(each["params"]),
            metrics=parse_metrics(each["metrics"]),
            **{name: each[name] for name in ("number", "state", "rounds", "best_round")},
        )
        for each in result["trials"]
    ]
    return TuneResult(
        model=done.model,
        stopped_by=result["summary"].get("stopped_by"),
        params=_parse_params(result["train"].get("params")),
        rounds=result["best"]["rounds"],
        metrics=parse_metrics(result["best"]["metrics"]),
        best=next(trial for trial in trials if trial.number == result["best"]["number"]),
        trials=trials,
        search={name: [parse_value(value) for value in values] for name, values in result["search"].items()},
        periods=_parse_periods(result),
        job=result["train"],
        **{name: result[name] for name in ("set", "metric", "maximize")},
        **summary_fields(done),
    )
