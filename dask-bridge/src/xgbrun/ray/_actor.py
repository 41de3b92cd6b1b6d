"""The Ray actor beside each rank."""

from collections.abc import Mapping, Sequence
from typing import Any

import ray

from xgbrun._job import Task
from xgbrun._rank import Rank
from xgbrun._reports import BATCH_SECONDS, Decision, Report, Seat
from xgbrun.ray._shares import Piece, as_table


class Actor:
    """Holds one rank. That ends with the actor's process, which Ray ends when the placement group or driver goes."""

    def __init__(self) -> None:
        self._rank: Any = None
        # Ray can be told to leave CUDA_VISIBLE_DEVICES alone, so the rank does not just inherit that.
        self._gpus = ray.get_runtime_context().get_accelerator_ids().get("GPU", [])

    def answer(self) -> None:
        """Show that the actor has started."""

    def start_tracker(self) -> Any:
        self._rank = Rank(self._gpus)
        return self._rank.start_tracker(ray.util.get_node_ip_address())

    def run(
        self, task: Task, seat: Seat, env: Mapping[str, str], share: Sequence[Piece], dropped: list[str]
    ) -> list[Report]:
        """Upload the share. On all ranks but the first, whose reports the driver collects, also wait for the end."""
        self._rank = self._rank or Rank(self._gpus)  # The first actor has one already, for the tracker.
        rank = self._rank
        rank.start(task, seat, env, [(piece.set, _upload_name(piece)) for piece in share])
        for piece in share:
            if rank.ended.is_set():
                break
            table = as_table(ray.get(piece.block), piece.name, dropped)
            rank.upload([table.slice(piece.rows.start, len(piece.rows))])
        if seat.index == 0:
            return []
        rank.ended.wait()
        return list(rank.collect())

    def collect(self) -> Any:
        return self._rank.collect(BATCH_SECONDS)

    def decide(self, decision: Decision) -> None:
        self._rank.decide(decision)

    def close(self) -> None:
        if self._rank:
            self._rank.close()


def _upload_name(piece: Piece) -> str:
    """Name a piece for messages, whose row numbers count from the piece's own start."""
    return f"{piece.name} after row {piece.rows.start}" if piece.rows.start else piece.name
