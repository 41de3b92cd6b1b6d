"""One rank of one attempt, as the engine worker beside it sees it."""

import dataclasses
from collections.abc import Mapping, Sequence

from xgbrun._job import Task
from xgbrun._reports import Seat
from xgbrun._session import Session


class Rank(Session):
    """Call `start_tracker` on the first rank, then `start` on all, then `upload` for each partition."""

    def start_tracker(self, host: str) -> dict[str, str]:
        return self._plugin.start_tracker(host)

    def start(self, task: Task, seat: Seat, env: Mapping[str, str], partitions: Sequence[tuple[int, str]]) -> None:
        """Join the group. `partitions` gives the set and the name of each upload to come."""
        self.begin(task, partitions, dataclasses.asdict(seat) | {"env": env})
