"""Spark, as the driver sees an engine."""

import contextlib
import functools
import queue
from collections.abc import Generator, Sequence
from typing import Any

from pyspark.sql import SparkSession

from xgbrun._engine import Offer
from xgbrun._errors import Error, InputError, LostError
from xgbrun._job import Job, Task
from xgbrun._reports import POLL_SECONDS, News, answerable
from xgbrun.spark._link import Link, Switchboard
from xgbrun.spark._shares import Shares
from xgbrun.spark._slots import Slots
from xgbrun.spark._stage import Stage
from xgbrun.spark._task import Hello, Order, hold_rank


class SparkEngine:
    def __init__(self, session: SparkSession, job: Job, sets: Sequence[Any], workers: int) -> None:
        """Without `sets`, the ranks read their rows themselves."""
        if type(session).__module__.startswith("pyspark.sql.connect"):
            raise InputError("xgbrun needs a classic Spark session, not Spark Connect")
        self._session = session
        self._job = job
        self._sets = sets
        self._workers = workers
        self._slots = Slots(session.sparkContext, gpus=job.on_gpu)
        self._shares: Shares | None = None
        self._needed = job.recovery.min_workers or workers
        most = self._slots.most()
        if most is not None and most < self._needed:
            raise self.shortage(most, self._needed, 0)
        self._promised = min(workers, most or workers) if self._slots.dynamic else 0
        """Dynamic allocation adds executors only for tasks that wait. So count on them, until they fail to come."""

    def offer(self, needed: int, wanted: int | None) -> Offer:
        self._needed = needed
        count = min(max(self._slots.count(), self._promised), self._workers)
        return Offer([f"slot {number}" for number in range(count)])

    def shortage(self, ready: int, needed: int, seconds: float) -> Error:
        keyword = "min_workers" if needed == self._job.recovery.min_workers else "workers"
        asked = needed if keyword == "min_workers" else self._workers
        limit = "; see spark.dynamicAllocation.maxExecutors" if self._slots.dynamic else ""
        return InputError(f"{keyword} is {asked}, but the Spark cluster has {self._slots.name} for {ready}{limit}")

    def attempt(self, task: Task, workers: Sequence[str]) -> Generator[News]:
        """Run the stage once."""
        size, needed = len(workers), self._needed
        frame = self._frame(size)
        settings = self._session.sparkContext.getConf()
        host = settings.get("spark.driver.host", "")
        board = Switchboard(settings.get("spark.driver.bindAddress", host), host)
        stage = None
        try:
            sent = self._job.sets if self._sets else []
            function = functools.partial(hold_rank, board.address, self._job.recovery.slot_wait, size, sent)
            stage = Stage(frame, function, self._slots, size)
            for news in _relay(board, stage, task, size):
                yield news or self._watch_start(stage, size, needed)
        finally:
            with contextlib.closing(board):
                board.hang_up()
                if stage:
                    stage.stop()

    def _frame(self, size: int) -> Any:
        """Return a frame with a partition for each rank."""
        if not self._sets:
            return self._session.range(size, numPartitions=size)
        self._shares = self._shares or Shares(self._job, self._sets)
        return self._shares.divide(size)

    def _watch_start(self, stage: Stage, size: int, needed: int) -> News:
        """Under dynamic allocation, act if some tasks hold slots, and the cluster has stopped growing."""
        stalled = stage.stalled_for()
        if stalled is None or stalled < self._job.recovery.slot_wait:
            return []
        shortage = f"Spark has started only {stage.started} of {size} workers"
        if stage.started >= needed:
            self._promised = stage.started
            raise LostError(shortage)
        limit = self._job.recovery.host_wait(cluster_grows=True)
        if stalled >= self._job.recovery.slot_wait + limit:
            settings = "spark.dynamicAllocation.maxExecutors and executorAllocationRatio"
            raise Error(f"{shortage}; giving up after waiting {limit:g} s (`wait_for_hosts`); see {settings}")
        message = f"{shortage}; waiting up to {limit:g} s for workers (`wait_for_hosts`)"
        return [(0, {"event": "warning", "message": message})]  # The driver shows each message once.


def _relay(board: Switchboard, stage: Stage, task: Task, size: int) -> Generator[News]:
    """Give the tasks their orders once all have started, and yield what they report."""
    indexes: dict[Link, int] = {}
    env: Any = None
    while True:
        try:
            link, message = board.inbox.get(timeout=POLL_SECONDS)
        except queue.Empty:
            yield [(0, stage.explain())] if stage.ended and board.inbox.empty() else []
            continue
        index = indexes.get(link, 0)
        if message is None:
            yield [(index, LostError(f"rank {index}: its Spark task is gone"))]
        elif not isinstance(message, Hello):
            yield [(index, answerable(message, link.send))]
        elif message.index not in indexes.values():  # If Spark has copied a task, the copy waits unanswered.
            indexes[link] = message.index
            env = env or message.env
            stage.arrived()
            if len(indexes) == size:
                for each, index in indexes.items():
                    each.send(Order(task.of(index), env))
