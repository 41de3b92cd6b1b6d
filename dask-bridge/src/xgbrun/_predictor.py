"""A loaded model, which scores as `xgbrun predict` does."""

import os
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack

from xgbrun._errors import InputError
from xgbrun._inspect import inspect_model
from xgbrun._keywords import check_keywords
from xgbrun._options import Names, Rounds, Values, Version
from xgbrun._result import Model, _HasModel, model_bytes

if TYPE_CHECKING:
    from xgbrun._scorers import Scorers

type Output = Literal[
    "value", "margin", "class", "contribs", "approx_contribs", "interactions", "approx_interactions", "leaf"
]

_PACKAGE = os.path.dirname(__file__)


class PredictOptions(TypedDict, total=False):
    """The keywords that `predict` takes everywhere, besides `base_margin`. None selects the default."""

    output: Output | None
    keep: Names | None
    where: str | None
    rounds: Rounds | None
    iteration_range: tuple[int, int] | None
    missing: Values | None
    by_position: bool | None
    codes: Names | None
    threads: int | None


class _PathOptions(TypedDict, total=False):
    as_of: Version | None
    table_versions: Mapping[Any, Version] | None
    allow_missing_columns: bool | None
    plain_files: bool | None
    text: Mapping[str, Any] | None


class _LocalOptions(PredictOptions, _PathOptions, total=False):
    pass


def load(model: Model) -> "Predictor":
    """Load any XGBoost model: from a path or bytes, a result of `train` or `tune`, a Booster or a fitted estimator."""
    if isinstance(model, Predictor):
        return model
    raw = model_bytes(model)
    about = inspect_model(raw, os.fspath(model) if isinstance(model, str | os.PathLike) else None)
    features = [feature["name"] for feature in about["features"]]
    return Predictor(raw, features, about.get("classes"), about["rounds"], about.get("base_margin", []))


class Predictor(_HasModel):
    """A model that `load` has checked. It can be pickled, and used by several threads at once.

    The first call of `predict` starts a process that holds the model. It ends when this object is closed or
    collected, or when Python ends.
    """

    def __init__(
        self, model: bytes, features: list[str], classes: list[str] | None, rounds: int, base_margin: list[str]
    ) -> None:
        self.model = model
        """The model's file."""
        self.features = features
        """The names of its features. Those that had none are f0, f1 and so on."""
        self.classes = classes
        """The names of its classes, unless the label was their numbers. Of two, the second is the positive one."""
        self.rounds = rounds
        self._base_margin = base_margin
        """The columns that held its base margins in training."""
        self._scorers: Scorers | None = None

    def __repr__(self) -> str:
        return f"<xgbrun.Predictor of {self.rounds} rounds and {len(self.features)} features>"

    def __reduce__(self) -> tuple[Any, ...]:
        return load, (self.model,)  # So a pickle holds only the model, and any later release can open it.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the process that holds the model. A later `predict` starts another."""
        scorers, self._scorers = self._scorers, None  # A process that is busy in another thread ends with that call.
        if scorers:
            scorers.close_idle()

    def predict(self, data: Any, *, base_margin: Any = None, **options: Unpack[_LocalOptions]) -> Any:
        """Score a frame of pandas, polars or pyarrow, an array of NumPy or SciPy, or paths.

        A frame gives a frame of its own library, and paths a pyarrow Table. Those have the columns in `keep`, and then
        those of `xgbrun predict`, such as "prediction" and "class". An array gives a NumPy array, shaped as XGBoost's.

        `base_margin` is the names of columns, or a value for each row. `iteration_range` is as in XGBoost, and the
        other keywords are as the flags of `xgbrun predict`.
        """
        from xgbrun import _local_scoring  # `import xgbrun` stays quick without pyarrow.
        from xgbrun._paths import paths_of
        from xgbrun._scorers import Scorers

        check_keywords(options, "predict", _LocalOptions.__optional_keys__)
        reading = {name: value for name, value in options.items() if name in _PathOptions.__optional_keys__}
        reading = {name: value for name, value in reading.items() if value is not None}
        given = {**options, "base_margin": base_margin}
        if paths := paths_of([data]):
            return _local_scoring.score_paths(self, paths[0], given, reading, warn)
        if reading:
            raise InputError(f"{next(iter(reading))} applies to data that is given by its path, not to a frame")
        scorers = self._scorers = self._scorers or Scorers(self.model)
        return _local_scoring.score_in_memory(self, scorers, data, given, warn)


def check_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Check the keywords of an engine's `predict`. Each of its tasks has one thread, unless they say otherwise."""
    check_keywords(options, "predict", PredictOptions.__optional_keys__)
    return {"threads": 1} | {name: value for name, value in options.items() if value is not None}


def warn(message: str) -> None:
    warnings.warn(message, skip_file_prefixes=(_PACKAGE,), stacklevel=1)
