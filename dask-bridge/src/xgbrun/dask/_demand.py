"""Tells a cluster that adapts how many workers a job wants, and which of them it must keep.

Dask sizes such a cluster by the time that its waiting tasks should take, and a job has no tasks until it has workers.
So a plugin on the scheduler raises `Scheduler.adaptive_target`, which is what every kind of cluster follows.
"""

import contextlib
import math
import time
import uuid
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import distributed

_QUESTION_SECONDS = 1
"""The least time between two questions to the scheduler, which logs each of them."""


@dataclass(frozen=True)
class _Wish:
    client: str
    workers: int
    kept: frozenset[str]
    """The addresses of the workers that must not be retired."""


class Demand:
    """One job's demand. It lasts until `withdraw`, or until the client is gone."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._token = uuid.uuid4().hex
        self._wish: _Wish | None = None
        self._is_heard = False
        self._next_question = 0.0

    def ask_for(self, workers: int, kept: Collection[str]) -> None:
        wish = _Wish(self._client.id, workers, frozenset(kept))
        if wish != self._wish:
            self._wish = wish
            self._client.run_on_scheduler(_set_wish, self._token, wish)

    def withdraw(self) -> None:
        if self._wish and self._client.status == "running":
            with contextlib.suppress(OSError):  # If the scheduler is gone, the job has an error that says so.
                self._client.run_on_scheduler(_set_wish, self._token, None)

    def is_heard(self) -> bool:
        """Tell whether something sizes the cluster by the scheduler's target, in this process or elsewhere."""
        if not self._is_heard and time.monotonic() >= self._next_question:
            self._is_heard = self._client.run_on_scheduler(_was_target_read, self._token)
            self._next_question = time.monotonic() + _QUESTION_SECONDS
        return self._is_heard


def adaptive_maximum(client: Any) -> float | None:
    """Return the `maximum` of `adapt`, if the client's own cluster object adapts. No other can be seen."""
    adaptive = getattr(client.cluster, "_adaptive", None)
    if getattr(adaptive, "state", None) not in ("starting", "running"):
        return None
    return float(getattr(adaptive, "maximum", math.inf))


class _Wishes(distributed.SchedulerPlugin):
    """The demands of all jobs on one scheduler. Jobs share workers, so the largest counts."""

    name = "xgbrun-demand"

    def __init__(self, scheduler: Any) -> None:
        self.by_token: dict[str, _Wish] = {}
        self.heard: set[str] = set()
        self._own_target = scheduler.adaptive_target
        scheduler.adaptive_target = scheduler.handlers["adaptive_target"] = self._target

    def _target(self, target_duration: Any = None) -> int:
        self.heard = set(self.by_token)
        return max([int(self._own_target(target_duration)), *(wish.workers for wish in self.by_token.values())])

    def valid_workers_downscaling(self, scheduler: Any, workers: list[Any]) -> list[Any]:
        kept = {address for wish in self.by_token.values() for address in wish.kept}
        return [worker for worker in workers if worker.address not in kept]

    def remove_client(self, scheduler: Any, client: str) -> None:
        self.by_token = {token: wish for token, wish in self.by_token.items() if wish.client != client}


def _set_wish(token: str, wish: _Wish | None, dask_scheduler: Any) -> None:
    if _Wishes.name not in dask_scheduler.plugins:
        dask_scheduler.add_plugin(_Wishes(dask_scheduler), name=_Wishes.name)
    wishes = dask_scheduler.plugins[_Wishes.name].by_token
    if wish:
        wishes[token] = wish
    else:
        wishes.pop(token, None)


def _was_target_read(token: str, dask_scheduler: Any) -> bool:
    return token in dask_scheduler.plugins[_Wishes.name].heard
