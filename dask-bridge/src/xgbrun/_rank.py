"""One rank of one attempt, as the engine worker beside it sees it."""

import dataclasses
from collections.abc import Mapping, Sequence

from xgbrun._job import Task
from xgbrun._reports import Seat
from xgbrun._session import Session


class Rank(Session):
    """Call `start_tracker` on the first rank, then `start` on all, then `upload` for each partition."""

    def __init__(self, gpus: Sequence[str] = ()) -> None:
        """`gpus` has the numbers or UUIDs of those that the engine has assigned, if it does not set the variable."""
        super().__init__(**({"CUDA_VISIBLE_DEVICES": ",".join(gpus)} if gpus else {}))

    def start_tracker(self, host: str) -> dict[str, str]:
        return self._plugin.start_tracker(host)

    def start(self, task: Task, seat: Seat, env: Mapping[str, str], partitions: Sequence[tuple[int, str]]) -> None:
        """Join the group. `partitions` gives the set and the name of each upload to come."""
        self.begin(task, partitions, dataclasses.asdict(seat) | {"env": env})
