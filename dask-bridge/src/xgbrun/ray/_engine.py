"""Ray as the driver sees it: the slots that a job holds, and one attempt on some of them."""

import time
from collections.abc import Generator, Sequence
from typing import Any

import ray

from xgbrun._engine import Offer
from xgbrun._errors import Error, LostError
from xgbrun._job import Job, Task
from xgbrun._reports import POLL_SECONDS, News, Seat, answerable
from xgbrun.ray._cluster import Cluster, node_names
from xgbrun.ray._shares import Shares
from xgbrun.ray._slots import Reservations, Slot

_CLEANUP_SECONDS = 10
_BLOCK_CHECK_SECONDS = 1
_LOSSES = (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError, ray.exceptions.ActorUnschedulableError)


class RayEngine:
    """The engine of one job. Close it to give its resources back."""

    def __init__(self, job: Job, cluster: Cluster, shares: Shares) -> None:
        self._job = job
        self._cluster = cluster
        self._shares = shares
        self._reservations = Reservations(cluster.bundle)
        self._ready: dict[str, Slot] = {}
        self._in_use: list[Slot] = []
        self._has_run = False

    def offer(self, needed: int, wanted: int | None) -> Offer:
        if not self._in_use and self._shares.are_being_rebuilt():
            self._reservations.release()  # They may hold all the CPUs that Ray could compute the blocks on.
            return Offer([], grows=self._cluster.grows(), busy=ray.cluster_resources().get("CPU", 0) > 0)
        wanted = wanted or needed
        slots = self._reservations.update(needed, wanted, node_names(), self._in_use)
        for slot in slots:
            slot.prepare()
        self._ready = {slot.name: slot for slot in slots if slot.is_ready}
        unfit = {slot.name: slot.error for slot in slots if slot.error}
        placed = len(slots) - len(unfit)
        if placed < needed and not self._has_run:  # A Ray that has just started tells only now that it cannot grow.
            self._cluster.check_can_fit()
        if placed >= wanted:
            self._cluster.note_all_placed()
        return Offer(
            ready=list(self._ready),
            coming=placed - len(self._ready),
            grows=len(self._ready) < wanted and not self._in_use and self._cluster.grows(),
            busy=len(self._ready) < needed <= placed,  # An actor may first have to install its runtime environment.
            unfit=unfit,
        )

    def shortage(self, ready: int, needed: int, seconds: float) -> Error:
        return self._cluster.shortage(needed, seconds)

    def close(self) -> None:
        if ray.is_initialized():
            self._reservations.release()

    def attempt(self, task: Task, workers: Sequence[str]) -> Generator[News]:
        self._has_run = True
        self._in_use = slots = [self._ready[name] for name in workers]
        first = slots[0].actor
        try:
            env = _get(first.start_tracker.remote(), 0)
            running = {}
            for index, (slot, share) in enumerate(zip(slots, self._shares.among(len(slots)), strict=True)):
                seat = Seat(index, len(slots), slot.node, self._cluster.bundle["CPU"])
                running[slot.actor.run.remote(task.of(index), seat, env, share, self._job.dropped)] = index
            yield from self._watch_blocks(_follow(first, running))
        finally:
            self._in_use = []
            if ray.is_initialized():
                # The first rank must have let go of the checkpoint folder before the next attempt.
                ray.wait([first.close.remote()], timeout=_CLEANUP_SECONDS)
                for slot in slots:
                    slot.vacate()

    def _watch_blocks(self, attempt: Generator[News]) -> Generator[News]:
        """Until the ranks have their rows, a lost block is a loss: Ray may have no free CPU to compute it again."""
        next_check = time.monotonic() + _BLOCK_CHECK_SECONDS
        for news in attempt:
            yield news
            if any(isinstance(report, dict) and report["event"] == "worker" for _, report in news):
                break
            if time.monotonic() >= next_check:
                next_check = time.monotonic() + _BLOCK_CHECK_SECONDS
                if self._shares.are_being_rebuilt():
                    raise LostError("rows that the ranks were loading: their Ray node is gone")
        yield from attempt


def _follow(first: Any, running: dict[Any, int]) -> Generator[News]:
    """Yield the reports of the first actor as they come, and those of the others when their `run` returns."""
    collecting = first.collect.remote()
    while True:
        news: News = []
        ready, _ = ray.wait([collecting, *running], timeout=POLL_SECONDS)
        for reference in ready:
            index = running.pop(reference, 0)
            try:
                news += [(index, answerable(report, first.decide.remote)) for report in _get(reference, index)]
            except LostError as loss:
                news.append((index, loss))
            if reference == collecting:
                collecting = first.collect.remote()
        yield news


def _get(reference: Any, index: int) -> Any:
    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except _LOSSES as error:
        raise LostError(f"rank {index}: its Ray actor is gone: {str(error).splitlines()[0]}") from None
