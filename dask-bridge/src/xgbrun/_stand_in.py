"""What a callback gets in place of the booster, which lives in the workers."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import xgboost

from xgbrun._result import load_booster

_MAIN_NAMES = {"learning_rate": "eta", "min_split_loss": "gamma", "reg_alpha": "alpha", "reg_lambda": "lambda"}
_NOT_IN_CONFIG = ("base_score", "device", "eval_metric", "interaction_constraints", "missing", "monotone_constraints")
"""The model has the first. The others need the data or a worker's GPU, or have spellings that only xgbrun reads."""


class StandIn(xgboost.Booster):
    """A booster whose parameters and attributes are only noted, and which fetches its trees when they are read."""

    def __init__(self, params: Mapping[str, Any]) -> None:
        self._params = _by_main_name(params.items())
        self.changed_params: dict[str, str] = {}
        self.changed_attributes: dict[str, str | None] = {}
        self.move_to(0, bytes)

    def move_to(self, rounds: int, fetch: Callable[[], bytes]) -> None:
        """Stand for the model of so many rounds. `fetch` returns its file, which is empty if there is none yet."""
        self._rounds = rounds
        self._fetch = fetch
        self._copy: xgboost.Booster | None = None

    def _fetched(self) -> xgboost.Booster:
        if self._copy is None:
            model = self._fetch()
            self._copy = load_booster(model) if model else xgboost.Booster()
            self._copy.set_attr(**self.changed_attributes)
        return self._copy

    @property
    def handle(self) -> Any:  # type: ignore[override]
        """Every method of a Booster that is not replaced below reaches the library through this."""
        return self._fetched().handle

    def num_boosted_rounds(self) -> int:
        return self._rounds

    def set_param(self, params: Any, value: Any = None) -> None:
        if isinstance(params, str):
            params = {params: value}
        changes = _by_main_name(params.items() if isinstance(params, Mapping) else params)
        self._params |= changes
        self.changed_params |= {name: str(given) for name, given in changes.items()}

    def save_config(self) -> str:
        """A model's file has no parameters of training, so the fetched model alone would give the defaults."""
        booster = self._fetched().copy() if self._rounds else xgboost.Booster({"num_feature": 1})
        booster.set_param({name: value for name, value in self._params.items() if name not in _NOT_IN_CONFIG})
        return booster.save_config()

    def attr(self, key: str) -> str | None:
        return self.changed_attributes[key] if key in self.changed_attributes else super().attr(key)

    def set_attr(self, **kwargs: Any) -> None:
        self.changed_attributes |= {key: None if value is None else str(value) for key, value in kwargs.items()}
        if self._copy is not None:
            self._copy.set_attr(**kwargs)

    def __getstate__(self) -> dict[Any, Any]:
        return self._fetched().__getstate__()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles and copies are ordinary boosters."""
        return xgboost.Booster, (None, None, self.save_raw("ubj"))

    def __del__(self) -> None:
        """The handle is the copy's, which frees it."""

    def _refuse(self, *_: object, **__: object) -> Any:
        raise TypeError("a callback cannot change the trees of a job that is running; see init_model")

    update = boost = load_model = load_config = _refuse


def _by_main_name(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Of a parameter and its alias, the one that is set last counts."""
    return {_MAIN_NAMES.get(name, name): value for name, value in pairs if value is not None}
