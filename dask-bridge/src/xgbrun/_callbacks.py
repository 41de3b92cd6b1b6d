"""XGBoost's TrainingCallbacks. They run in the caller's own process, which the first rank consults between rounds."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from xgbrun._errors import Error
from xgbrun._reports import Decision, Done, News, Question, Round
from xgbrun._result import History, load_booster


class _Interrupted(BaseException):
    """The attempt has ended while a callback waited for the model. It gets past a callback's own `except Exception`."""


class Callbacks:
    """Calls each callback once for each round, however many attempts go through that round."""

    def __init__(self, callbacks: Iterable[Any], params: Mapping[str, Any] | None = None) -> None:
        from xgboost.callback import TrainingCallback

        from xgbrun._stand_in import StandIn

        if not isinstance(callbacks, Iterable):
            raise TypeError(f"callbacks takes a list, not {type(callbacks).__name__}")
        self._callbacks = list(dict.fromkeys(callbacks))
        for callback in self._callbacks:
            if not isinstance(callback, TrainingCallback):
                raise TypeError(f"a callback must be an xgboost.callback.TrainingCallback, not {callback!r}")
        self._booster = StandIn(params or {})
        self._log: History = {}
        self._initial_rounds = 0
        self._decisions: list[Decision] = []
        """Those that are made, by round."""
        self._steps: collections.deque[Callable[[], bool]] | None = None
        """The calls that are left of the next decision, once it has been begun. Each tells whether to stop."""

    def answer(self, question: Question, attempt: Iterator[News]) -> News:
        """Reply to the question about a round. That may take more from the attempt, whose news it returns."""
        about = question.about
        meanwhile: News = []
        if not isinstance(about, Round):  # It is a model that came too late, after the attempt was lost.
            return meanwhile
        if about.number == len(self._decisions):
            fetch = functools.partial(_fetch_model, question, attempt, meanwhile)
            self._booster.move_to(about.initial_rounds + about.number, fetch)
            try:
                self._decisions.append(self._decide(about))
            except _Interrupted:  # The next attempt comes to this round again.
                return meanwhile
            finally:
                self._booster.move_to(about.initial_rounds + about.number, _too_late)
        question.reply(self._decisions[about.number])
        return meanwhile

    def _decide(self, about: Round) -> Decision:
        if self._steps is None:
            self._initial_rounds = about.initial_rounds
            for name, values in about.metrics.items():
                for metric, value in values.items():
                    self._log.setdefault(name, {}).setdefault(metric, []).append(value)
            self._steps = collections.deque(self._steps_after(about))
        stop = False
        while self._steps and not stop:  # As in XGBoost, no callback is called after one has stopped the job.
            stop = bool(self._steps[0]())
            self._steps.popleft()
        self._steps = None
        params, self._booster.changed_params = self._booster.changed_params, {}
        return Decision(stop=stop, params=params)

    def _steps_after(self, about: Round) -> Iterator[Callable[[], bool]]:
        """Yield XGBoost's calls between two rounds, in its order. Its epochs count from 0."""
        for callback in self._callbacks:
            if about.number == 0:
                yield functools.partial(self._begin, callback)
            else:
                yield functools.partial(callback.after_iteration, self._booster, about.number - 1, self._log)
        if not about.last:
            for callback in self._callbacks:
                yield functools.partial(callback.before_iteration, self._booster, about.number, self._log)

    def _begin(self, callback: Any) -> bool:
        if callback.before_training(model=self._booster) is not self._booster:
            raise TypeError("before_training must return the model that it gets; to start from another, use init_model")
        return False

    def finish(self, done: Done) -> Done:
        """Give the callbacks the finished model, as a real booster. What they return is the job's."""
        import xgboost

        booster = load_booster(done.model)
        attributes = self._booster.changed_attributes
        if int(attributes.get("best_iteration") or -1) >= booster.num_boosted_rounds():
            # The keyword early_stopping has cut the model before a callback's best round, so its own best one stands.
            attributes = {
                key: value for key, value in attributes.items() if key not in ("best_iteration", "best_score")
            }
        booster.set_attr(**attributes)
        for callback in self._callbacks:
            booster = callback.after_training(model=booster)
            if not isinstance(booster, xgboost.Booster):
                raise TypeError(f"after_training must return the model, not {booster!r}")
        summary = done.result["summary"]
        kept = booster.num_boosted_rounds() - self._initial_rounds
        if 0 < kept < summary["best_round"]:
            summary["best_round"] = kept
            summary["metrics"] = done.result["history"][kept - 1]
        return dataclasses.replace(done, model=bytes(booster.save_raw("ubj")))


def _fetch_model(question: Question, attempt: Iterator[News], meanwhile: News) -> bytes:
    """Ask for the model so far, and follow the attempt until it comes. All other news go to `meanwhile`."""
    question.reply(Decision(wants_model=True))
    model = None
    while model is None:
        try:
            news = next(attempt)
        except StopIteration:
            raise _Interrupted from None
        except Error as error:
            news = [(0, error)]
        for index, report in news:
            if isinstance(report, Question) and isinstance(report.about, bytes):
                model = report.about
            else:
                meanwhile.append((index, report))
        if any(isinstance(report, Error | Done) for _, report in meanwhile):
            raise _Interrupted
    return model


def _too_late() -> bytes:
    raise Error("the model that a callback gets can be read only during its call; keep model.copy() instead")
