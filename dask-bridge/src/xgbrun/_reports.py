"""What passes between the driver and the ranks of one attempt, on any engine."""

from dataclasses import dataclass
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


type Report = Event | Checkpoint | Done | Error
type News = list[tuple[int, Report]]
"""Reports, each with the index of its rank."""

POLL_SECONDS = 0.1
"""The seconds between two checks for losses and cancellation, while waiting."""
