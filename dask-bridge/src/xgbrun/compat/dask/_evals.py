"""The sets of `evals`, and their metrics under the names that the script gave them."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from xgboost.callback import EarlyStopping, EvaluationMonitor, TrainingCallback

from xgbrun._options import Event
from xgbrun._result import History
from xgbrun._roles import free_names
from xgbrun.compat.dask._matrix import DaskDMatrix

_TRAINING = "train"


class Evals:
    """xgbrun calls the training set "train", and judges it without a second copy. A script has its own names."""

    def __init__(self, evals: Sequence[tuple[DaskDMatrix, str]], training: DaskDMatrix) -> None:
        self.valid: dict[str, DaskDMatrix] = {}
        """The sets other than the training set, by their names in the job."""
        self._names_in_job: dict[str, str] = {}
        for matrix, name in evals:
            if not isinstance(matrix, DaskDMatrix) or not isinstance(name, str):
                raise TypeError("evals takes pairs of a DaskDMatrix and a name")
            if matrix is training:
                self._names_in_job[name] = _TRAINING
            else:
                (own,) = free_names([name], {_TRAINING, *self.valid})
                self._names_in_job[name] = own
                self.valid[own] = matrix

    @property
    def has_training_set(self) -> bool:
        return _TRAINING in self._names_in_job.values()

    def rename[Values](self, by_set: Mapping[str, Values]) -> dict[str, Values]:
        """Give the job's sets the script's names, and its order: early stopping watches the last."""
        return {name: by_set[own] for name, own in self._names_in_job.items() if own in by_set}


class Renaming(TrainingCallback):
    """Calls a script's callbacks with its own names for the sets."""

    def __init__(self, callbacks: Sequence[TrainingCallback], evals: Evals) -> None:
        if not all(isinstance(callback, TrainingCallback) for callback in callbacks):
            raise TypeError("a callback must be an instance of xgboost.callback.TrainingCallback")
        # xgboost.dask trains with copies, so a script may use one EarlyStopping for several fits.
        self._callbacks = [copy.deepcopy(each) if isinstance(each, EarlyStopping) else each for each in callbacks]
        self._evals = evals

    def before_training(self, model: Any) -> Any:
        for callback in self._callbacks:
            model = callback.before_training(model)
        return model

    def before_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        log = self._evals.rename(evals_log)
        return any(callback.before_iteration(model, epoch, log) for callback in self._callbacks)

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        log = self._evals.rename(evals_log)
        return any(callback.after_iteration(model, epoch, log) for callback in self._callbacks)

    def after_training(self, model: Any) -> Any:
        for callback in self._callbacks:
            model = callback.after_training(model)
        return model


class Printer:
    """Prints XGBoost's lines for `verbose_eval` from the job's events, for which no round has to wait."""

    def __init__(self, period: int, evals: Evals) -> None:
        self._monitor = EvaluationMonitor(period=period, logger=lambda line: print(line, end="", flush=True))
        self._evals = evals

    def __call__(self, event: Event) -> None:
        if event["event"] == "round":
            metrics = self._evals.rename(event["metrics"])
            log: History = {name: {key: [value] for key, value in each.items()} for name, each in metrics.items()}
            self._monitor.after_iteration(None, event["round"] - 1, log)  # type: ignore[arg-type]
        elif event["event"] == "done":
            self._monitor.after_training(None)
