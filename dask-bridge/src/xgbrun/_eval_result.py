"""What judging a model gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from xgbrun._errors import InputError
from xgbrun._reports import Done
from xgbrun._result import _Summary, parse_values, summary_fields

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True, kw_only=True)
class Segment:
    """The rows that have one value in a column."""

    value: str | bool | int | float | None
    """It is None for the rows without a value. Times are text."""
    rows: int
    metrics: dict[str, float]
    against: dict[str, float]
    """The metrics of the other model, if the job has one."""


@dataclass(frozen=True, kw_only=True)
class Difference:
    """The model's value of a metric less that of the other model, and its 95% confidence interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """How the other model did on the same rows."""

    metrics: dict[str, float]
    difference: dict[str, Difference]
    resamples: int = field(repr=False)
    """Those of the paired bootstrap that gave the intervals."""


@dataclass(frozen=True, kw_only=True)
class CalibrationBin:
    """The rows whose probabilities lie between `low` and `high`."""

    low: float
    high: float
    weight: float
    predicted: float
    """Their mean probability."""
    observed: float
    """The share of them for which the prediction came true."""


@dataclass(frozen=True, kw_only=True)
class EvalResult(_Summary):
    """How a model did on a set of rows. An undefined metric is NaN."""

    metrics: dict[str, float]
    against: Comparison | None
    by: dict[str, list[Segment]] = field(repr=False)
    """The segments of each column in `by`, in the order of their values."""
    objective: str = field(repr=False)
    labels: list[str] = field(repr=False)
    classes: list[str] = field(repr=False)
    """Those of a classifier with one label. Of two, the second is the positive one."""
    confusion: list[list[float]] = field(repr=False)
    """For each true class, the weight of the rows that were given each class."""
    calibration: list[CalibrationBin] = field(repr=False)
    details: dict[str, Any] | None = field(repr=False)
    """With `details=True`, the curves, residuals and SHAP importance, as in the command line's JSON."""

    def table(self, by: str) -> "pa.Table":
        """Return a row for each segment of a column: its "value", its "rows", and "auc", "against-auc" and the like."""
        import pyarrow as pa

        if by not in self.by:
            raise InputError(f'the job has no segments of "{by}"; name the column in `by`', column=by)
        segments = self.by[by]
        columns: dict[str, list[Any]] = {name: [getattr(each, name) for each in segments] for name in ("value", "rows")}
        columns |= {name: [each.metrics[name] for each in segments] for name in self.metrics}
        if self.against:
            columns |= {f"against-{name}": [each.against[name] for each in segments] for name in self.metrics}
        return pa.table(columns)


def parse_eval(done: Done) -> EvalResult:
    result = done.result

    def in_order(values: dict[str, float | None] | None) -> dict[str, float]:
        return parse_values({name: values.get(name) for name in result["metric_names"]}) if values else {}

    def segment(given: Mapping[str, Any]) -> Segment:
        metrics, against = in_order(given["metrics"]), in_order(given.get("against"))
        return Segment(value=given["value"], rows=given["rows"], metrics=metrics, against=against)

    def comparison(given: Mapping[str, Any]) -> Comparison:
        difference = {name: Difference(**parse_values(each)) for name, each in given["difference"].items()}
        return Comparison(metrics=in_order(given["metrics"]), difference=difference, resamples=given["resamples"])

    return EvalResult(
        metrics=in_order(result["metrics"]),
        against=comparison(result["against"]) if "against" in result else None,
        by={column: [segment(each) for each in segments] for column, segments in result.get("by", {}).items()},
        objective=result["objective"],
        labels=result["labels"] or [],
        classes=result.get("classes", []),
        confusion=result.get("confusion", []),
        calibration=[CalibrationBin(**parse_values(each)) for each in result.get("calibration", [])],
        details=result.get("details"),
        **summary_fields(done),
    )
