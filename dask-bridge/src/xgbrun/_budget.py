"""Whether a loss is followed by a restart, and after what pause.

This is the Go driver's budget.go. The tests of both read testdata/recovery-policy.json.
"""

from xgbrun._errors import LostError

_FRUITLESS_RESTARTS = 3
# The pause before a restart doubles from the first of these to the second, for as long as the job makes no progress.
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 10.0


class Budget:
    """Progress is getting further than any attempt has before. A job can do that only so often, so it always ends."""

    def __init__(self, limit: int | None) -> None:
        """`limit` counts all restarts. Without one, only those in a row without progress count."""
        self.spent = 0
        self._limit = limit
        self._furthest = 0
        self._fruitless = 0
        self._pause = _FIRST_PAUSE_SECONDS

    def reach(self, position: int) -> None:
        """Note how far an attempt has come."""
        if position > self._furthest:
            self._furthest = position
            self._fruitless = 0
            self._pause = _FIRST_PAUSE_SECONDS

    def spend(self, loss: LostError) -> float:
        """Take one restart for a loss, and return the pause before it. If none is left, raise the job's error."""
        if self._limit is None and self._fruitless == _FRUITLESS_RESTARTS:
            raise LostError(
                f"{loss}; giving up after {self._fruitless} restarts in a row without progress (`max_restarts`)"
            )
        if self._limit == 0:
            raise loss
        if self._limit == self.spent:
            raise LostError(f"{loss}; giving up after restart {self.spent} of {self._limit} (`max_restarts`)")
        pause = self._pause
        self._pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        self.spent += 1
        self._fruitless += 1
        return pause
