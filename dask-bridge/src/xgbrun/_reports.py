"""What passes between the driver and the ranks of one attempt, on any engine."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from xgbrun._errors import Error
from xgbrun._options import Event


@dataclass(frozen=True)
class Seat:
    """A rank's place in its group. The index also gives the order of the ranks' rows."""

    index: int
    world_size: int
    node: str
    cores: int


@dataclass(frozen=True)
class Checkpoint:
    round: int
    data: bytes


@dataclass(frozen=True)
class Done:
    """The last report of a rank that succeeds. Only the first rank's has the model and all of the result."""

    model: bytes
    result: dict[str, Any]


@dataclass(frozen=True)
class Round:
    """How far a job has got. Every attempt starts with the number 0, before any round."""

    number: int
    initial_rounds: int
    last: bool
    metrics: dict[str, dict[str, float]]


@dataclass(frozen=True)
class Decision:
    """What the callbacks want of the rounds to come, unless they first want to see the model."""

    stop: bool = False
    params: dict[str, str] = field(default_factory=dict)
    wants_model: bool = False


def _unheard(_: Decision) -> None:
    raise Error("the engine has no way to answer the first rank")


@dataclass(frozen=True)
class Question:
    """The first rank waits for a Decision. The question is about a round, or has the model that was wanted."""

    about: Round | bytes
    reply: Callable[[Decision], object] = _unheard


def answerable(report: "Report", reply: Callable[[Decision], object]) -> "Report":
    """Give a report that is a question the engine's way back to `Session.decide` on the first rank."""
    return Question(report.about, reply) if isinstance(report, Question) else report


type Report = Event | Checkpoint | Question | Done | Error
type News = list[tuple[int, Report]]
"""Reports, each with the index of its rank."""

POLL_SECONDS = 0.1
"""The seconds between two checks for losses and cancellation, while waiting."""

BATCH_SECONDS = 0.2
"""How long events gather before they cross a cluster together."""


class Inbox:
    """Reports that wait to be taken, in their order. All but events are urgent."""

    def __init__(self) -> None:
        self._reports: list[Report] = []
        self._has_urgent = False
        self._changed = threading.Condition()

    def put(self, report: Report) -> None:
        with self._changed:
            self._reports.append(report)
            if not isinstance(report, dict):
                self._has_urgent = True
                self._changed.notify_all()

    def take(self, timeout: float) -> list[Report]:
        """Take all reports, as soon as one is urgent or else after `timeout`."""
        with self._changed:
            self._changed.wait_for(lambda: self._has_urgent, timeout)
            reports, self._reports = self._reports, []
            self._has_urgent = False
            return reports
