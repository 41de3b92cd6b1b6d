"""Whether starting again on more workers pays. All times are in seconds.

This is the Go driver's payoff.go. The tests of both read testdata/recovery-policy.json.
"""

import math
from dataclasses import dataclass

_PAYOFF_MARGIN = 2
"""How many times the saving must exceed the reload. Rounds seldom speed up in proportion to the workers."""
_SHORT_STAY = 6
"""In units of what a change of workers costs. A worker that leaves sooner than that has flapped."""
_LONGEST_HOLD_OFF = 30 * 60


@dataclass(frozen=True)
class Outlook:
    """The training that a job still has before it."""

    round: int
    last_round: int
    early_stopping: int = 0
    deadline: float = math.inf

    def rounds_left(self) -> int:
        """Guess that a job with early stopping goes on for as long again, or for its patience if that is more."""
        left = self.last_round - self.round
        return min(left, max(self.round, self.early_stopping)) if self.early_stopping else left


class Pace:
    """What one attempt has shown of the job's speed."""

    def __init__(self, began: float) -> None:
        self.rounds = 0
        self._began = self._first_round = self._last_round = began

    def finish_round(self, now: float) -> None:
        if self.rounds == 0:
            self._first_round = now
        self._last_round = now
        self.rounds += 1

    @property
    def reload(self) -> float:
        """What starting again costs. It counts the first round, which prepares much for the others."""
        return self._first_round - self._began

    def pays_to_grow(self, ahead: Outlook, workers: int, more: int) -> bool:
        if self.rounds < 2:  # The time of a round is not known yet.
            return False
        per_round = (self._last_round - self._first_round) / (self.rounds - 1)
        left = min(per_round * ahead.rounds_left(), ahead.deadline - self._last_round)
        saving = left * more / (workers + more)
        return saving > _PAYOFF_MARGIN * self.reload


@dataclass
class Flapping:
    """The record of workers that come and go. Each time that they let the job down, they wait twice as long."""

    joined: float = -math.inf
    """When one was last taken in."""
    hold_off: float = 0
    """How long one must have been back before the job starts again for its sake."""
    barred_until: float = -math.inf
    """It keeps one that could not be taken in from being tried at every restart."""

    def leave(self, now: float, cost: float) -> None:
        """Note that a worker is gone. `cost` is what a change of workers costs the job."""
        if now - self.joined >= _SHORT_STAY * cost:
            self.hold_off = 0
        else:
            self._back_off(cost)

    def fail_to_join(self, now: float, cost: float) -> None:
        """Note that a worker was back, but the job did not work with it."""
        self._back_off(cost)
        self.barred_until = now + self.hold_off

    def _back_off(self, cost: float) -> None:
        self.hold_off = max(cost, min(2 * self.hold_off, _LONGEST_HOLD_OFF))
